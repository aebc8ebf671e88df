"""One version of one contract."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from validator.contract.quality import QualityCheck, Schedule
from validator.contract.schema_rules import SubjectRules
from validator.contract.schemas import SourceSchema
from validator.contract.shape import Shape
from validator.contract.subject import Subject
from validator.contract.timestamps import Instant
from validator.contract.upgrade import Upgrade
from validator.contract.version import Version
from validator.errors import Place, Problem
from validator.verdict import Severity


class Format(StrEnum):
    JSON = "json"
    AVRO = "avro"
    PROTOBUF = "protobuf"
    MSGPACK = "msgpack"

    @property
    def needs_schema(self) -> bool:
        """Whether a record can be decoded only with the schema that wrote it. Other formats name their own fields."""
        return self in (Format.AVRO, Format.PROTOBUF)

    @property
    def schema_format(self) -> "Format":
        """The format whose schema files describe this one. A JSON Schema describes any format that needs none."""
        return self if self.needs_schema else Format.JSON


class Framing(StrEnum):
    NONE = "none"
    CONFLUENT = "confluent"


class Envelope(StrEnum):
    NONE = "none"
    CONNECT = "connect"
    DEBEZIUM = "debezium"
    CLOUDEVENTS = "cloudevents"


class Compatibility(StrEnum):
    BACKWARD = "backward"
    BACKWARD_TRANSITIVE = "backward_transitive"
    FORWARD = "forward"
    FORWARD_TRANSITIVE = "forward_transitive"
    FULL = "full"
    FULL_TRANSITIVE = "full_transitive"
    NONE = "none"


@dataclass(frozen=True)
class Owner:
    team: str
    email: str | None = None
    slack: str | None = None


@dataclass(frozen=True)
class Rule:
    name: str
    check: str
    message: str | None = None
    severity: Severity = Severity.ERROR
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class DbtSource:
    manifest: str
    source: str


@dataclass(frozen=True)
class Consumer:
    """A reader of the events. With no `reads`, `sql` or `dbt`, it may read any field."""

    name: str
    owner: str | None = None
    reads: tuple[str, ...] | None = None
    sql: tuple[str, ...] = ()
    dbt: DbtSource | None = None
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Upstream:
    contract: str
    fields: tuple[str, ...] = ()
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Acknowledgement:
    change: str
    field: str
    reason: str
    approved_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class Contract:
    """What a producer promises about its events. Only `name`, `version` and `unenforced` are public."""

    name: str
    version: str
    number: Version

    # Everything known about the event: the source schema's shape merged with `declared`.
    shape: Shape
    # What the contract's own `fields` add to the source schema. Without a source schema, this is `shape`.
    declared: Shape | None
    schema: SourceSchema | None = None
    # The source schema's own shape. It is None if there is no source schema, or if the contract is `bare`.
    schema_shape: Shape | None = field(default=None, compare=False, repr=False)
    # Set if the source schema is a version of a Schema Registry subject.
    subject: Subject | None = None
    format: Format = Format.JSON
    framing: Framing = Framing.NONE
    envelope: Envelope = Envelope.NONE
    primary_key: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    # What the `ruleSet` and `metadata` of a subject add. Inline rules and annotations are a part of `schema`.
    subject_rules: SubjectRules | None = None
    # For the rows of a Debezium subject: the contract of the whole change event, which its `CEL` conditions read.
    whole_change: "Contract | None" = field(default=None, compare=False, repr=False)
    quality: tuple[QualityCheck, ...] = ()
    schedule: Schedule | None = None

    description: str | None = None
    grain: str | None = None
    owner: Owner | None = None
    consumers: tuple[Consumer, ...] = ()
    upstream: tuple[Upstream, ...] = ()

    effective_from: Instant | None = None
    min_version: Version | None = None
    compatibility: Compatibility = Compatibility.BACKWARD
    acknowledge: tuple[Acknowledgement, ...] = ()
    upgrade: Upgrade | None = None

    # One sentence for each thing that the file states and that validation cannot enforce.
    unenforced: tuple[str, ...] = ()
    extensions: Mapping[str, object] = field(default_factory=dict)
    # True for a schema file that was loaded by itself, and so states nothing but the schema.
    bare: bool = False
    # False for such a file unless it is named after its version, as orders/1.2.0.json is.
    has_version: bool = field(default=True, compare=False)
    # The ODCS document that the contract came from. It says more than this model holds.
    odcs_text: str | None = field(default=None, compare=False, repr=False)
    # Why the contract cannot read its Kafka topic, although it can check files and mappings.
    topic_problem: Problem | None = field(default=None, compare=False, repr=False)
    place: Place = field(compare=False)

    @property
    def is_subject(self) -> bool:
        """Whether this is a version of a subject, and not a contract file that takes its schema from one."""
        return self.bare and self.subject is not None
