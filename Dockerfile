# Any Debian-like image with Python 3.11 to 3.14, its venv module and CA certificates will do.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
# The optional parts to install, with commas. Empty gives the gate alone.
ARG EXTRAS=all
# For the compiled modules. Without them the image works too, and takes more CPU.
# Debian's own Python keeps its headers in another package.
RUN apt-get update --quiet \
    && apt-get install --quiet --yes --no-install-recommends gcc libc6-dev \
        $(test "$(command -v python3)" = /usr/bin/python3 && echo python3-dev) \
    || echo "No C compiler was installed. The base's own is used, if it has one."
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY contracts contracts
COPY validator validator
COPY deploy/build_hook.py deploy/
# A private index goes into a pip.conf that stays out of every layer: --secret id=pip,src=pip.conf
RUN --mount=type=secret,id=pip,target=/etc/pip.conf \
    python3 -m venv /opt/validator \
    && /opt/validator/bin/pip install --quiet --no-cache-dir --disable-pip-version-check \
        --constraint requirements.lock ".${EXTRAS:+[$EXTRAS]}" \
    && /opt/validator/bin/pip uninstall --quiet --yes pip
COPY deploy/supervisor.py /opt/validator/
# The checkout's own permissions may shut other users out.
RUN chmod -R a+rX /opt/validator

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="kafka-contract-validator" \
      org.opencontainers.image.description="Checks each Kafka event against its data contract" \
      org.opencontainers.image.licenses="Apache-2.0"
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp --shell /usr/sbin/nologin validator
COPY --from=build /opt/validator /opt/validator
# Metrics must be reachable from outside the container. A flag, a variable or the settings file overrides this default.
ENV PATH=/opt/validator/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONDONTWRITEBYTECODE=1 \
    VALIDATOR_DEFAULT_METRICS_HOST=0.0.0.0
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["validator"]
CMD ["--help"]
