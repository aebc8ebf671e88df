"""Two real Schema Registries, each started on loopback with its data in memory."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.downloads import cached
from tests.support.go import build_with_go
from tests.support.maven import INSTALL_JAVA, fetch_archive
from tests.support.ports import LOOPBACK, free_port
from tests.support.servers import QUICK_JAVA, running_server
from tests.support.tools import need_program

_AXONOPS, _AXONOPS_VERSION = "github.com/axonops/axonops-schema-registry/cmd/schema-registry", "v0.2.1"
_APICURIO = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


@contextmanager
def axonops_registry(**settings: object) -> Iterator[str]:
    """Gives the URL of an empty AxonOps Schema Registry. It starts at once, and keeps rules, metadata and contexts."""
    program, port = cached(f"programs/axonops-{_AXONOPS_VERSION}", _build_axonops) / "registry", free_port()
    with tempfile.TemporaryDirectory(prefix="registry-") as folder:
        # Without a host, it would listen on every interface.
        config = {"server": {"host": LOOPBACK, "port": port}, "storage": {"type": "memory"}, **settings}
        (path := Path(folder, "config.yaml")).write_text(json.dumps(config))
        with running_server([program, "--config", path], port):
            yield f"http://{LOOPBACK}:{port}"


@contextmanager
def apicurio_registry() -> Iterator[str]:
    """Gives the address of an empty Apicurio Registry, which takes seconds to start.

    Confluent's API is under /apis/ccompat/v6, and Apicurio's own under /apis/registry/v2.
    """
    (jar,), port = fetch_archive(_APICURIO).glob("*runner.jar"), free_port()
    options = (f"-Dquarkus.http.host={LOOPBACK}", f"-Dquarkus.http.port={port}", "-Dquarkus.oidc.tenant-enabled=false")
    with running_server([need_program("java", INSTALL_JAVA), *QUICK_JAVA, *options, "-jar", jar], port):
        yield f"http://{LOOPBACK}:{port}"


def _build_axonops(folder: Path) -> None:
    # The registry builds faster without optimisation, and the tests do not need its speed.
    flags = ("-gcflags=all=-N -l", "-ldflags=-s -w", "-o", "registry")
    build_with_go("the AxonOps Schema Registry", folder, f"{_AXONOPS}@{_AXONOPS_VERSION}", *flags, _AXONOPS)
