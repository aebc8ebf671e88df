"""Every setting, with its type and default. A setting has one name: as a key, a flag and a variable."""

import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from itertools import chain
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, model_validator

from validator.contract.timestamps import Instant, parse_duration
from validator.contract.version import Version
from validator.errors import Problem, UsageError
from validator.formats.codec import MAX_RECORD_BYTES
from validator.quality.key_store import DEFAULT_KEYS_IN_MEMORY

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


FORMAT_VERSION = 1
MAX_TOPIC_NAME = 249

_BYTES_PER_UNIT = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_SERVER = re.compile(r"(?i:(?:sasl_)?(?:plaintext|ssl)://)?(?:[\w.-]+|\[[\w:.%]+\])(?::(?P<port>[0-9]{1,5}))?")
_SECRET_PROPERTY = re.compile(r"password|passphrase|secret|key\.pem")


class _Choice(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> "_Choice | None":
        return next((member for member in cls if member == str(value).lower()), None)


class Delivery(_Choice):
    EXACTLY_ONCE = "exactly-once"
    AT_LEAST_ONCE = "at-least-once"


class Mode(_Choice):
    ENFORCE = "enforce"
    OBSERVE = "observe"


class Tombstones(_Choice):
    PASS = "pass"
    QUARANTINE = "quarantine"


class Oversized(_Choice):
    PAUSE = "pause"
    OMIT = "omit"


class Partitioning(_Choice):
    SOURCE = "source"
    KEY = "key"


class Semantics(_Choice):
    EVENTS = "events"
    UPDATES = "updates"


class LogLevel(_Choice):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


# The text of each ValueError below is the hint that the user reads.


def _topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in {".", ".."}:
        raise ValueError("A topic's name is 1 to 249 letters, digits, dots, underscores and hyphens.")
    return name


def _name(text: str) -> str:
    if not text or text != text.strip() or re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError("Write one line of text, with no control characters and no space at either end.")
    return text


def _servers(text: str) -> str:
    servers = [server for server in re.split(r"[,\s]+", text) if server]
    matches = [_SERVER.fullmatch(server) for server in servers]
    if not servers or not all(match and int(match["port"] or 1) <= 65_535 for match in matches):
        raise ValueError("Write HOST:PORT, with commas between several. Credentials are librdkafka properties.")
    return ",".join(servers)


def _version(value: object) -> Version:
    if (version := Version.parse(str(value))) is None:
        raise ValueError("Write a version as 1, 1.2 or 1.2.0.")
    return version


def _duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if millis := re.fullmatch(r"([0-9]{1,8}) ?ms", str(value)):
        return timedelta(milliseconds=int(millis[1]))
    if (duration := parse_duration(str(value))) is None:
        raise ValueError("Write a whole number and a unit, such as 100ms, 30s or 5m.")
    return duration


def _between(least: str, most: str) -> AfterValidator:
    def check(duration: timedelta) -> timedelta:
        if not _duration(least) <= duration <= _duration(most):
            raise ValueError(f"Use a time from {least} to {most}.")
        return duration

    return AfterValidator(check)


def _size(value: object) -> int:
    match = re.fullmatch(r"([0-9]{1,12}) ?([a-z]*)", str(value).lower())
    if match is None or match[2] not in _BYTES_PER_UNIT:
        raise ValueError("Write a number of bytes, or a size such as 512KiB or 8MiB.")
    size = int(match[1]) * _BYTES_PER_UNIT[match[2]]
    if not 1 <= size <= 512 * 2**20:
        raise ValueError("Use a size from 1 byte to 512MiB.")
    return size


def _start(value: object) -> object:
    text = str(value).upper()
    if text in ("EARLIEST", "LATEST"):
        return text.lower()
    with suppress(ValueError):
        return Instant.of(datetime.combine(date.fromisoformat(text), datetime.min.time(), UTC))
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo is not None:
            return Instant.of(moment)
    raise ValueError("Use earliest, latest, a date, or a time with its zone (2026-03-01T09:00:00Z).")


def _rate(value: object) -> float:
    with suppress(ValueError):
        if 0 <= (rate := float(str(value))) < 1:
            return rate
    raise ValueError("Write a fraction from 0 to below 1, such as 0.2 for 20%. To have no breaker, leave it out.")


def _pairs(value: object) -> Mapping[str, str]:
    """Lines come from a file's mapping or a repeated flag, and may hold commas. `a` alone stands for `a=a`."""
    if isinstance(value, Mapping):
        return value
    text = str(value)
    entries = [entry.partition("=") for entry in text.split("\n" if "\n" in text else ",") if entry.strip()]
    pairs = {name.strip(): (meaning if sign else name).strip() for name, sign, meaning in entries}
    if not pairs or len(pairs) < len(entries) or not all(part and part.isprintable() for part in chain(*pairs.items())):
        raise ValueError("Write NAME=VALUE, with commas between several, and each name once.")
    return pairs


Pairs = Annotated[Mapping[str, str], PlainValidator(_pairs)]
Topic = Annotated[str, AfterValidator(_topic)]
Name = Annotated[str, AfterValidator(_name)]
Duration = Annotated[timedelta, PlainValidator(_duration)]
Size = Annotated[int, PlainValidator(_size)]
Start = Annotated[Literal["earliest", "latest"] | Instant, PlainValidator(_start)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, arbitrary_types_allowed=True)


class StreamSettings(_Frozen):
    """One source topic, where its records go, and how they are judged."""

    source: Topic
    name: Name = ""
    valid: Topic | None = None
    quarantine: Topic | None = None
    # None: the only contract that `Settings.contracts` holds.
    contract: Name | None = None
    # The contract for each type of event. `contract` then judges only the records that name no type.
    types: Pairs = Field(default_factory=dict)
    type_header: Name | None = None
    type_field: Name | None = None
    key_contract: Name | None = None
    # The path of a contract that is only tried.
    shadow: Name | None = None
    group: Name = ""
    delivery: Delivery = Delivery.EXACTLY_ONCE
    mode: Mode = Mode.ENFORCE

    version: Annotated[Version, PlainValidator(_version)] | None = None
    version_header: Name = "contract-version"
    # A dotted path. When set, it is read in place of the header.
    version_field: Name | None = None
    version_wait: Annotated[Duration, _between("0s", "1h")] = timedelta(seconds=30)

    # Only for a stream that has never run. None: the earliest, unless the valid topic holds records.
    start: Start | None = None
    skip_retention_gap: bool = False

    tombstones: Tombstones = Tombstones.PASS
    oversized: Oversized = Oversized.PAUSE
    stamp: bool = False
    partitioning: Partitioning = Partitioning.SOURCE
    max_record_bytes: Size = MAX_RECORD_BYTES
    reject_repeated_keys: bool = True

    # A file or `kafka:TOPIC` for each table that a referential check names.
    references: Pairs = Field(default_factory=dict)
    uniqueness_limit: Annotated[int, Field(ge=1000, le=1_000_000_000)] = DEFAULT_KEYS_IN_MEMORY
    # None: no breaker.
    breaker_rate: Annotated[float, PlainValidator(_rate)] | None = None
    breaker_min_records: Annotated[int, Field(ge=1)] = 100

    # These two are read by the quarantine commands. None: a replay takes the records for updates.
    semantics: Semantics | None = None
    producer_header: Name = "producer"

    batch_records: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000
    batch_bytes: Size = 16 * 2**20
    batch_time: Annotated[Duration, _between("1ms", "1m")] = timedelta(milliseconds=100)
    transaction_timeout: Annotated[Duration, _between("1s", "15m")] = timedelta(seconds=30)

    @model_validator(mode="before")
    @classmethod
    def _name_after_the_source(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or "source" not in given:
            return given
        name = given.get("name", given["source"])
        return {"name": name, "group": f"validator.{name}", **given}


class Connection(_Frozen):
    """How to reach a cluster."""

    bootstrap_servers: Annotated[str, AfterValidator(_servers)]
    # librdkafka's properties, which hold passwords and keys.
    kafka: Mapping[str, str] = Field(default_factory=dict, repr=False)
    consumer: Mapping[str, str] = Field(default_factory=dict, repr=False)
    producer: Mapping[str, str] = Field(default_factory=dict, repr=False)

    def secrets(self) -> set[str]:
        """The values to blank out of any text that a library wrote. Blanking very short ones would garble it."""
        properties = (*self.kafka.items(), *self.consumer.items(), *self.producer.items())
        whole = [value for name, value in properties if _SECRET_PROPERTY.search(name)]
        # librdkafka quotes this one from the first pair that it does not know.
        pairs = [pair for name, value in properties if name == "sasl.oauthbearer.config" for pair in value.split()]
        return {secret for secret in (*whole, *pairs) if len(secret) > 3}


class Settings(Connection, SchemaRegistrySettings):
    """A process: its cluster, its contracts and its streams."""

    contracts: Name
    # 0: never.
    reload_interval: Annotated[Duration, _between("0s", "1h")] = timedelta(seconds=1)
    streams: Annotated[tuple[StreamSettings, ...], Field(min_length=1)]

    instance: Name = Field(default_factory=socket.gethostname)
    metrics_host: Name = "127.0.0.1"
    # None: no server. 0: any free port, which the log then names.
    metrics_port: Annotated[int, Field(ge=0, le=65_535)] | None = None
    log_level: LogLevel = LogLevel.INFO
    create_topics: bool = False
    exit_at_end: bool = False

    def only_stream(self) -> StreamSettings:
        """For a command that works on one stream."""
        if len(self.streams) > 1:
            names = ", ".join(stream.name for stream in self.streams)
            raise UsageError(Problem(None, "the settings hold several streams", f"Give --stream with one of: {names}."))
        return self.streams[0]

    def transactional_id(self, stream: StreamSettings) -> str:
        return f"{stream.group}.{self.instance}"

    def secrets(self) -> set[str]:
        return super().secrets() | {secret for secret in self.schema_registry_secrets() if len(secret) > 3}
