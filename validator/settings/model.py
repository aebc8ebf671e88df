"""Declares every setting once, with its type, default and help.

A setting has one name: `metrics_port` is a key in the file, `--metrics-port` and `VALIDATOR_METRICS_PORT`.
The first line of its docstring is its `--help`. The manual shows the whole docstring, as Markdown.
After a change here, run `python -m deploy.generate` to update docs/reference/settings.md and the Helm chart's schema.
"""

import re
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, InstanceOf, PlainValidator, model_validator

from validator.contract.timestamps import Instant
from validator.contract.version import Version
from validator.errors import Problem, UsageError
from validator.formats.codec import MAX_RECORD_BYTES
from validator.quality.key_store import DEFAULT_KEYS_IN_MEMORY
from validator.settings import parsers
from validator.settings.declaration import Flag, Group, describe_settings

MAX_TOPIC_NAME = 249
# With a pattern, these settings and the contracts of `types` are templates.
TEMPLATES = ("valid", "quarantine", "contract", "key_contract")
_SECRET_PROPERTY = re.compile(r"password|passphrase|secret|key\.pem")


class _Choice(StrEnum):
    """A setting with a fixed list of values, which may be written in any case."""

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


class Ordering(_Choice):
    NONE = "none"
    KEY = "key"


class Semantics(_Choice):
    EVENTS = "events"
    UPDATES = "updates"


class LogLevel(_Choice):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


Pairs = Annotated[Mapping[str, str], PlainValidator(parsers.pairs)]
Topic = Annotated[str, AfterValidator(parsers.topic)]
TopicTemplate = Annotated[str, AfterValidator(parsers.topic_template)]
TopicPattern = Annotated[str, AfterValidator(parsers.topic_pattern)]
Name = Annotated[str, AfterValidator(parsers.one_line)]
Duration = Annotated[timedelta, PlainValidator(parsers.duration)]
Size = Annotated[int, PlainValidator(parsers.size)]
Start = Annotated[Literal["earliest", "latest"] | Instant, PlainValidator(parsers.start)]
ContractVersion = Annotated[Version, PlainValidator(parsers.version)]
UpgradeTo = Annotated[Version | Literal["newest"], PlainValidator(parsers.upgrade_to)]
Rate = Annotated[float, PlainValidator(parsers.breaker_rate)]
Urls = Annotated[str, AfterValidator(parsers.registry_urls)]
TokenUrl = Annotated[str, AfterValidator(parsers.token_url)]
HeaderValue = Annotated[str, AfterValidator(parsers.header_value)]
Token = Annotated[str, AfterValidator(parsers.bearer_token)]
Port = Annotated[int, Field(ge=0, le=65_535)]
_NOT_IN_REPR = Field(repr=False)


class _Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
    )


class StreamSettings(_Frozen):
    """One source topic, how its records are validated, and where they go.

    With a `pattern` and no `source` it describes many topics, and `for_topic` gives the stream of each.
    """

    source: Annotated[Topic, Flag(Group.STREAM, "TOPIC")] = ""
    """The topic to read."""

    pattern: Annotated[TopicPattern | None, Flag(Group.STREAM, "REGEX")] = None
    """Read every topic whose whole name matches this regular expression."""

    exclude: Annotated[TopicPattern | None, Flag(Group.STREAM, "REGEX")] = None
    """Leave out the topics of `pattern` whose whole name matches this one."""

    name: Annotated[Name, Flag(Group.MONITORING, "NAME", default="the source topic")] = ""
    """The stream's name in logs, metrics and `--stream`."""

    valid: Annotated[TopicTemplate | None, Flag(Group.STREAM, "TOPIC")] = None
    """Where valid records go."""

    quarantine: Annotated[TopicTemplate | None, Flag(Group.STREAM, "TOPIC")] = None
    """Where invalid records go, with the reasons."""

    contract: Annotated[Name | None, Flag(Group.STREAM, "NAME")] = None
    """Which contract to use, if there are several, or `subject:NAME`."""

    types: Annotated[Pairs, Flag(Group.VERSIONS, "TYPE=NAME,...")] = Field(default_factory=dict)
    """The contract for each type of event, if the topic holds several."""

    type_header: Annotated[Name | None, Flag(Group.VERSIONS, "NAME")] = None
    """The header in which a record names its type."""

    type_field: Annotated[Name | None, Flag(Group.VERSIONS, "PATH")] = None
    """The dotted path of a field that names the type, in place of a header."""

    key_contract: Annotated[Name | None, Flag(Group.VERSIONS, "NAME")] = None
    """A contract for the record's key: its name, or `subject:NAME`."""

    shadow: Annotated[Name | None, Flag(Group.ROLLOUT, "PATH", is_path=True)] = None
    """A contract to try beside the enforced one. It shows only in metrics.
    See [rollout](rollout.md#the-shadow)."""

    group: Annotated[Name, Flag(Group.DELIVERY, "GROUP", default="validator.NAME")] = ""
    """The consumer group, which holds the stream's position.
    A stream without `valid` adds `.observe` to it."""

    delivery: Annotated[Delivery, Flag(Group.DELIVERY, "KIND")] = Delivery.EXACTLY_ONCE
    """`exactly-once`, or `at-least-once` for brokers without transactions."""

    mode: Annotated[Mode, Flag(Group.ROLLOUT, "MODE")] = Mode.ENFORCE
    """`enforce`, or `observe` to forward everything and count what would fail.
    Without `valid`, `observe` writes no records."""

    version: Annotated[
        ContractVersion | None, Flag(Group.VERSIONS, "VERSION", default="the newest in effect at the record's time")
    ] = None
    """The contract version for records that name none."""

    version_header: Annotated[Name, Flag(Group.VERSIONS, "NAME")] = "contract-version"
    """The header in which a record names its version."""

    version_field: Annotated[Name | None, Flag(Group.VERSIONS, "PATH")] = None
    """The dotted path of a field that names the version, in place of the header.
    It may hold a schema's address, such as `/shop/orders/1.1.0`."""

    upgrade_to: Annotated[UpgradeTo | None, Flag(Group.VERSIONS, "VERSION")] = None
    """Forward every record in the shape of this version, or of the `newest`.
    See [upgrading events](contract.md#upgrades)."""

    version_wait: Annotated[Duration, parsers.between("0s", "1h"), Flag(Group.ROLLOUT, "TIME")] = timedelta(seconds=30)
    """How long to wait for a version above the newest.
    After that its records are quarantined. Up to `1h`."""

    start: Annotated[Start | None, Flag(Group.DELIVERY, "WHEN")] = None
    """Where a new stream starts: `earliest`, `latest`, a date (UTC) or a time such as 2026-03-01T09:00:00Z.
    The default is the earliest, [if that is safe](delivery.md#the-position-in-the-source)."""

    skip_retention_gap: Annotated[bool, Flag(Group.DELIVERY)] = False
    """Go on when retention has removed records that were never read.
    Otherwise the stream stops."""

    tombstones: Annotated[Tombstones, Flag(Group.VALIDATION, "ACTION")] = Tombstones.PASS
    """What to do with a record that has a key and a null value: `pass` or `quarantine`."""

    oversized: Annotated[Oversized, Flag(Group.DELIVERY, "ACTION")] = Oversized.PAUSE
    """For a record too large for any output topic: `pause`, or `omit` its largest part.
    `omit` quarantines the rest of that record."""

    stamp: Annotated[bool, Flag(Group.DELIVERY)] = False
    """Add headers to valid records that name the contract and version.
    They are `validator.contract` and `validator.version`."""

    partitioning: Annotated[Partitioning, Flag(Group.DELIVERY, "BY")] = Partitioning.SOURCE
    """`source` keeps the partition number; `key` hashes the key as the Java client does (murmur2).
    A key's order then holds within each source partition."""

    ordering: Annotated[Ordering, Flag(Group.DELIVERY, "BY")] = Ordering.NONE
    """`key` holds a key's later records while it has an open quarantined one; with `none` they overtake it.
    See [delivery](delivery.md#keeping-a-key-in-order)."""

    ordering_limit: Annotated[int, Field(ge=1), Flag(Group.DELIVERY, "COUNT")] = 100_000
    """Under `ordering: key`, a partition pauses at this many open records.
    Each takes about 400 bytes of memory."""

    max_record_bytes: Annotated[Size, Flag(Group.VALIDATION, "SIZE")] = MAX_RECORD_BYTES
    """A larger value is quarantined unread, as `too_large`.
    It also sets a [memory limit](codes.md#limits)."""

    reject_repeated_keys: Annotated[bool, Flag(Group.VALIDATION)] = True
    """Quarantine a record in which a JSON object or an Avro map repeats a key.
    With `false`, or `--no-reject-repeated-keys`, only the last value is checked."""

    references: Annotated[Pairs, Flag(Group.VALIDATION, "TABLE=SOURCE,...", is_path=True)] = Field(default_factory=dict)
    """A file or `kafka:TOPIC` for each table that a check refers to."""

    uniqueness_limit: Annotated[int, Field(ge=1000, le=1_000_000_000), Flag(Group.VALIDATION, "COUNT")] = (
        DEFAULT_KEYS_IN_MEMORY
    )
    """The most keys that the stream's uniqueness checks hold in memory.
    The rest go to a [temporary file](quality.md#uniqueness)."""

    breaker_rate: Annotated[Rate | None, Flag(Group.ROLLOUT, "FRACTION")] = None
    """Pause when more than this share of records fails, such as 0.2.
    See [the breaker](rollout.md#the-breaker)."""

    breaker_min_records: Annotated[int, Field(ge=1), Flag(Group.ROLLOUT, "COUNT")] = 100
    """The fewest records on which the breaker acts."""

    semantics: Annotated[Semantics | None, Flag(Group.QUARANTINE, "KIND")] = None
    """Write `updates` if a later record replaces an earlier one with the same key, else `events`.
    Without it, a [replay](quarantine.md#updates) assumes updates."""

    producer_header: Annotated[Name, Flag(Group.QUARANTINE, "NAME")] = "producer"
    """The header in which a record names its producer."""

    batch_records: Annotated[int, Field(ge=1, le=1_000_000), Flag(Group.BATCHES, "COUNT")] = 10_000
    """The most records in a batch, which is one commit.

    A batch of several topics closes at half of this."""

    batch_bytes: Annotated[Size, Flag(Group.BATCHES, "SIZE")] = 16 * 2**20
    """A batch closes at this size.
    Keys and headers count too."""

    batch_time: Annotated[Annotated[Duration, parsers.between("1ms", "1m")] | None, Flag(Group.BATCHES, "TIME")] = None
    """A batch closes after this time; by default after 100 ms, or 10 ms in light traffic.
    Up to `1m`. Light traffic has no backlog, and under 5,000 records and 5 MiB a second. A pattern, and a stream
    without `valid`, always default to 100 ms."""

    transaction_timeout: Annotated[Duration, parsers.between("1s", "15m"), Flag(Group.BATCHES, "TIME")] = timedelta(
        seconds=30
    )
    """How long a crashed process's open transaction can hold up readers.
    From `1s` to `15m`."""

    @model_validator(mode="before")
    @classmethod
    def _default_name_and_group(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or not (given.get("source") or given.get("pattern")):
            return given
        name = given.get("name") or given.get("source") or parsers.default_name(given["pattern"])
        return {"name": name, "group": f"validator.{name}", **given}

    @property
    def keeps_key_order(self) -> bool:
        """A stream that only observes forwards its invalid records too, so it has nothing to hold."""
        return self.ordering is Ordering.KEY and self.mode is Mode.ENFORCE

    def without_exclude(self) -> "StreamSettings":
        return self.model_copy(update={"exclude": None})

    def for_topic(self, topic: str) -> "StreamSettings | None":
        """Returns the stream of one topic of this pattern, or None if the topic does not match.

        The stream is named after the topic, and keeps the pattern's `group` and `pattern`.
        """
        match = re.fullmatch(self.pattern, topic) if self.pattern else None
        if match is None or (self.exclude and re.fullmatch(self.exclude, topic)):
            return None
        values = {"topic": topic, **match.groupdict("")}
        filled = {key: parsers.fill(template, values) for key in TEMPLATES if (template := getattr(self, key))}
        types = {kind: parsers.fill(template, values) for kind, template in self.types.items()}
        return self.model_copy(update={"source": topic, "name": topic, "types": types, **filled})


class SchemaRegistrySettings(_Frozen):
    """Where the writer schemas of framed records come from."""

    # The URL is kept out of the repr because it may hold a user and a password.
    schema_registry: Annotated[Urls | None, _NOT_IN_REPR, Flag(Group.SCHEMA_REGISTRY, "URL", is_list=True)] = None
    """A Confluent-compatible Schema Registry; several with commas."""

    schema_registry_user: Annotated[str | None, Flag(Group.SCHEMA_REGISTRY, "NAME")] = None
    """The user for basic authentication."""

    schema_registry_password: Annotated[str | None, _NOT_IN_REPR, Flag(Group.SCHEMA_REGISTRY, "SECRET")] = None
    """That user's password. Safer as a variable."""

    schema_registry_token: Annotated[Token | None, _NOT_IN_REPR, Flag(Group.SCHEMA_REGISTRY, "SECRET")] = None
    """A bearer token, in place of a user. Safer as a variable."""

    schema_registry_oauth_url: Annotated[TokenUrl | None, Flag(Group.SCHEMA_REGISTRY, "URL")] = None
    """An OAuth token endpoint, in place of a user or a token.
    It must offer the client credentials grant."""

    schema_registry_oauth_client_id: Annotated[str | None, Flag(Group.SCHEMA_REGISTRY, "ID")] = None
    """The OAuth client."""

    schema_registry_oauth_client_secret: Annotated[str | None, _NOT_IN_REPR, Flag(Group.SCHEMA_REGISTRY, "SECRET")] = (
        None
    )
    """That client's secret. Safer as a variable."""

    schema_registry_oauth_scope: Annotated[str | None, Flag(Group.SCHEMA_REGISTRY, "SCOPE")] = None
    """The scopes to ask for, with spaces between several."""

    schema_registry_cluster: Annotated[HeaderValue | None, Flag(Group.SCHEMA_REGISTRY, "ID")] = None
    """The registry's id in Confluent Cloud, such as `lsrc-a1b2c3`.
    A token there needs it."""

    schema_registry_identity_pool: Annotated[HeaderValue | None, Flag(Group.SCHEMA_REGISTRY, "ID")] = None
    """The identity pool in Confluent Cloud, such as `pool-a1b2`."""

    schema_registry_ca: Annotated[str | None, Flag(Group.SCHEMA_REGISTRY, "FILE", is_path=True)] = None
    """PEM certificates to trust in place of the system's."""

    schema_registry_certificate: Annotated[str | None, Flag(Group.SCHEMA_REGISTRY, "FILE", is_path=True)] = None
    """A PEM certificate, for mutual TLS."""

    schema_registry_key: Annotated[str | None, Flag(Group.SCHEMA_REGISTRY, "FILE", is_path=True)] = None
    """That certificate's private key."""

    schema_registry_key_password: Annotated[str | None, _NOT_IN_REPR, Flag(Group.SCHEMA_REGISTRY, "SECRET")] = None
    """That key's password. Safer as a variable."""

    schema_registry_timeout: Annotated[
        timedelta, PlainValidator(parsers.registry_timeout), Flag(Group.SCHEMA_REGISTRY, "TIME")
    ] = timedelta(seconds=5)
    """The time limit for one request.
    Up to `30s`."""

    schema_map: Annotated[str | None, Flag(Group.SCHEMA_REGISTRY, "FILE", is_path=True)] = None
    """A YAML or JSON file that gives a schema file for each id. It is read before the registry is asked."""

    def schema_registry_secrets(self) -> set[str]:
        in_urls = [urlsplit(url).password or "" for url in (self.schema_registry or "").split(",")]
        stated = (
            self.schema_registry_password,
            self.schema_registry_token,
            self.schema_registry_key_password,
            self.schema_registry_oauth_client_secret,
        )
        return {secret for secret in (*in_urls, *map(unquote, in_urls), *stated) if secret}


class Connection(_Frozen):
    """How to reach a cluster."""

    bootstrap_servers: Annotated[
        str, AfterValidator(parsers.bootstrap_servers), Flag(Group.STREAM, "HOST:PORT", is_list=True)
    ]
    """Kafka brokers; several with commas."""

    # These three hold librdkafka properties, which include passwords and keys.
    kafka: Mapping[str, str] = Field(default_factory=dict, repr=False)
    consumer: Mapping[str, str] = Field(default_factory=dict, repr=False)
    producer: Mapping[str, str] = Field(default_factory=dict, repr=False)

    def secrets(self) -> set[str]:
        """Returns the values to hide in any text that a library wrote. Hiding very short ones would garble it."""
        properties = (*self.kafka.items(), *self.consumer.items(), *self.producer.items())
        whole = [value for name, value in properties if _SECRET_PROPERTY.search(name)]
        # librdkafka quotes only a part of this property: from the first pair that it does not know.
        pairs = [pair for name, value in properties if name == "sasl.oauthbearer.config" for pair in value.split()]
        return {secret for secret in (*whole, *pairs) if len(secret) > 3}


@dataclass(frozen=True)
class Origin:
    """Where the settings came from, so that a running gate can load them again. Equal settings can differ in this."""

    # The settings file, or empty.
    path: str = field(default="", compare=False)
    load: "Callable[[], Settings] | None" = field(default=None, compare=False, repr=False)


class Settings(Connection, SchemaRegistrySettings):
    """The settings of one process: its cluster, its contracts and its streams."""

    contracts: Annotated[Name | None, Flag(Group.STREAM, "PATH", is_path=True)] = None
    """A contract file, a folder of them, `subject:NAME`, or a registry: a folder or `kafka:TOPIC`."""

    reload_interval: Annotated[Duration, parsers.between("0s", "1h"), Flag(Group.ROLLOUT, "TIME")] = timedelta(
        seconds=1
    )
    """How often to look for changed contracts; `0s` for never."""

    # These three come from the file's `streams`, and have no flag. The first two are the entries that `--stream` chose:
    # those with a source topic, and those with only a pattern. `patterns.expand` turns the latter into streams.
    streams: tuple[StreamSettings, ...] = ()
    patterns: tuple[StreamSettings, ...] = ()
    # All entries, also those that `--stream` left to other processes.
    declared: tuple[StreamSettings, ...] = ()

    origin: InstanceOf[Origin] = Origin()

    instance: Annotated[Name, Flag(Group.DELIVERY, "ID", default="the host name")] = Field(
        default_factory=socket.gethostname
    )
    """This process's lasting name. The transactional id is `GROUP.INSTANCE`.
    It must differ between live processes. The default gets a random suffix if another process on the host has it."""

    metrics_host: Annotated[Name, Flag(Group.MONITORING, "ADDRESS")] = "127.0.0.1"
    """The address on which metrics and probes are served.
    [The image](image.md) defaults to `0.0.0.0`."""

    metrics_port: Annotated[Port | None, Flag(Group.MONITORING, "PORT")] = None
    """Serve /metrics, /healthz and /readyz on this port, such as 9464.
    `0` takes a free port."""

    log_level: Annotated[LogLevel, Flag(Group.MONITORING, "LEVEL")] = LogLevel.INFO
    """`debug`, `info`, `warning` or `error`."""

    create_topics: Annotated[bool, Flag(Group.DELIVERY)] = False
    """Create the valid and quarantine topics, and add partitions when the source grows.
    It also [registers schemas](connect.md#the-valid-topics-subjects) for the valid topic."""

    exit_at_end: Annotated[bool, Flag(Group.DELIVERY)] = False
    """Exit with 0 once the records that were there at the start are committed."""

    @property
    def has_patterns(self) -> bool:
        return any(stream.pattern for stream in (*self.streams, *self.patterns))

    def only_stream(self) -> StreamSettings:
        """Returns the stream for a command that works on exactly one."""
        if self.patterns or not self.streams:
            raise UsageError(Problem(None, "the settings hold a pattern", "Give --stream with one of its topics."))
        if len(self.streams) > 1:
            names = ", ".join(stream.name for stream in self.streams)
            raise UsageError(Problem(None, "the settings hold several streams", f"Give --stream with one of: {names}."))
        return self.streams[0]

    def transactional_id(self, stream: StreamSettings) -> str:
        return f"{stream.group}.{self.instance}"

    def secrets(self) -> set[str]:
        return super().secrets() | {secret for secret in self.schema_registry_secrets() if len(secret) > 3}


# The settings that have a flag and a variable, by name.
PROCESS_SETTINGS = describe_settings(Settings)
STREAM_SETTINGS = describe_settings(StreamSettings)
SETTINGS = PROCESS_SETTINGS | STREAM_SETTINGS
