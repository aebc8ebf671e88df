"""The settings that say where writers' schemas come from."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, ValidationError

from validator.contract.durations import parse_duration
from validator.errors import Place, Problem, UsageError

# In a settings file these are relative to that file.
PATH_KEYS = ("schema_map", "schema_registry_ca", "schema_registry_certificate", "schema_registry_key")

# The text of each ValueError below is the hint that the user reads.


def _urls(text: str) -> str:
    urls = [url.strip() for url in text.split(",")]
    if not all(map(_is_url, urls)):
        raise ValueError(
            "Write http://HOST:PORT or https://HOST:PORT, with commas between several. Percent-encode a password in it."
        )
    return ",".join(urls)


def _is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        # An @ past the host is the sign of a password with a bare slash, part of which would pass for the host.
        plain = url.isascii() and url.isprintable() and not {" ", "?", "#"} & set(url) and "@" not in parts.path
        return plain and parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _token(text: str) -> str:
    if not (text.isascii() and text.isprintable()) or " " in text:
        raise ValueError("Give the token alone, on one line, without the word Bearer.")
    return text


def _timeout(value: object) -> timedelta:
    duration = value if isinstance(value, timedelta) else parse_duration(str(value))
    if duration is None or not timedelta(0) < duration <= timedelta(seconds=30):
        raise ValueError("Use a time from 1s to 30s.")
    return duration


class SchemaRegistrySettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    # It may hold a user and a password.
    schema_registry: Annotated[str, AfterValidator(_urls)] | None = Field(default=None, repr=False)
    schema_registry_user: str | None = None
    schema_registry_password: str | None = Field(default=None, repr=False)
    schema_registry_token: Annotated[str, AfterValidator(_token)] | None = Field(default=None, repr=False)
    schema_registry_ca: str | None = None
    schema_registry_certificate: str | None = None
    schema_registry_key: str | None = None
    schema_registry_key_password: str | None = Field(default=None, repr=False)
    schema_registry_timeout: Annotated[timedelta, PlainValidator(_timeout)] = timedelta(seconds=5)
    # A YAML or JSON file that gives a schema file for each id. It is asked before the registry.
    schema_map: str | None = None

    def schema_registry_secrets(self) -> set[str]:
        in_urls = [urlsplit(url).password or "" for url in (self.schema_registry or "").split(",")]
        stated = (self.schema_registry_password, self.schema_registry_token, self.schema_registry_key_password)
        return {secret for secret in (*in_urls, *map(unquote, in_urls), *stated) if secret}


def registry_settings(flags: Mapping[str, str], environment: Mapping[str, str]) -> SchemaRegistrySettings:
    """For a command that has no stream: its flags, by setting name, over the variables that `run` reads."""
    variables = {key: f"VALIDATOR_{key.upper()}" for key in SchemaRegistrySettings.model_fields}
    given = {key: text for key, name in variables.items() if (text := environment.get(name, "").rstrip("\r\n"))}
    try:
        return SchemaRegistrySettings.model_validate({**given, **flags})
    except ValidationError as failure:
        error = failure.errors()[0]
        key = str(error["loc"][0])
        place = Place(f"--{key.replace('_', '-')}" if key in flags else variables[key])
        hint = str(error.get("ctx", {}).get("error", "Use plain UTF-8 text."))
        raise UsageError(Problem(place, "this value cannot be used", hint)) from None
