"""Reads a whole contract. An invalid one is refused with all its problems at once."""

from dataclasses import replace
from functools import partial

from validator.contract.json_schema import Draft
from validator.contract.model import Compatibility, Contract, Envelope, Format, Framing
from validator.contract.subject import is_subject
from validator.contract.version import Version
from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import MapNode, Node, is_null
from validator.loaders.native import parties, values
from validator.loaders.native.event import EventDefinition, read_event
from validator.loaders.native.fields import ADDITIONAL_FIELDS, FIELDS
from validator.loaders.native.quality import CHECK, read_quality
from validator.loaders.native.rules import RULE, read_rules
from validator.loaders.native.section import STRING, Key, Section, SectionSpec, peek
from validator.loaders.native.upgrade import UPGRADE, read_upgrade
from validator.loaders.schema_files import SchemaFile
from validator.loaders.sources import SourceFile, in_reading_order

CONTRACT = SectionSpec(
    description="What a producer promises about its events.",
    keys={
        "name": Key("The contract's name.", values.contract_name),
        "dataset": Key("The same as name.", values.contract_name),
        "version": Key("1, 1.2 or 1.2.0.", values.version, required=True),
        "description": Key("What the events are.", values.prose),
        "grain": Key("What one event stands for.", values.prose),
        "owner": parties.OWNER,
        "effective_from": Key(
            "The date or time from which this version validates records that name no version.", values.timestamp
        ),
        "min_version": Key("The oldest version that may still validate a record.", values.version),
        "compatibility": Key(
            "What a revision must keep. Default: backward.",
            values.Choice(Compatibility),
            default=Compatibility.BACKWARD,
        ),
        "format": Key(
            "How events are serialised. A schema file implies it. Default: json.",
            values.Choice(
                Format, {"proto": "protobuf", "jsonschema": "json", "avsc": "avro", "messagepack": "msgpack"}
            ),
        ),
        "framing": Key(
            "confluent, if values start with a schema id. Default: none.",
            values.Choice(Framing, {"schemaregistry": "confluent", "raw": "none"}),
        ),
        "envelope": Key(
            "What is wrapped around each event. Default: none.", values.Choice(Envelope), default=Envelope.NONE
        ),
        "fields": FIELDS,
        "schema": Key(
            "The path of a JSON Schema, .avsc or .proto, or subject:NAME. A list means the same as fields.",
            {"anyOf": [STRING, FIELDS]},
        ),
        "additional_fields": ADDITIONAL_FIELDS,
        "primary_key": Key("The paths of the fields that identify an event. They are required.", STRING, many=True),
        "rules": Key("Conditions across fields, in CEL.", RULE, many=True),
        "quality": Key("Promises about many events together.", CHECK, many=True),
        "schedule": Key("", parties.SCHEDULE),
        "consumers": Key("Who reads the events.", {"anyOf": [STRING, parties.CONSUMER]}, many=True),
        "upstream": Key(
            "The contracts that this one is derived from.", {"anyOf": [STRING, parties.UPSTREAM]}, many=True
        ),
        "acknowledge": Key("Changes since the version before that are signed off.", parties.ACKNOWLEDGEMENT, many=True),
        "upgrade": Key("", UPGRADE),
        "refs": Key(
            "A local file or folder for each address in the schema file.",
            {"type": "object", "additionalProperties": STRING},
        ),
        "draft": Key("The draft of a JSON Schema that names none.", {"enum": [*map(str, Draft), 4, 6, 7]}),
    },
    example="{name: orders, version: 1, fields: [{name: order_id, type: string}]}",
    synonyms={
        **dict.fromkeys(("columns", "properties"), "fields"),
        **dict.fromkeys(("checks", "tests", "sla"), "quality"),
        **dict.fromkeys(("key", "keys", "pk"), "primary_key"),
        **dict.fromkeys(("additionalproperties", "strict"), "additional_fields"),
        "contract": "name",
        **dict.fromkeys(("migrate", "migration", "transform"), "upgrade"),
        "team": "owner",
        "doc": "description",
        "downstream": "consumers",
    },
    advice={
        "topic": "Topics belong in the gate's settings. Keep it as 'x-topic' if it helps readers.",
        "required": "Put 'required: true' on each field.",
    },
)
_REQUIRED_KEYS = ("name", "dataset", "version", "fields", "schema")


def resembles_contract(root: Node, *, keys: int = 1) -> bool:
    """Returns whether the document has at least `keys` of the keys that a contract needs."""
    return isinstance(root, MapNode) and sum(key.lower() in _REQUIRED_KEYS for key in root.entries) >= keys


def read_native(file: SourceFile, root: Node | None = None) -> Contract:
    """Reads a contract in our own format. The ODCS reader passes `root`, a table that it has rewritten in it."""
    root = root or file.root
    if not resembles_contract(root):
        what = "is empty" if is_null(root) else "is not a contract"
        hint = "A contract has 'name', 'version' and 'fields' at its top level."
        raise ContractError(Problem(Place(file.path, root.place.line), f"the file {what}", hint))
    if isinstance(root, MapNode) and is_subject(name := peek(root, "schema") or ""):
        # Subjects are slow to import, and few contracts name one.
        from validator.loaders.subjects.contracts import read_over_subject

        # A mistake in `envelope` is reported with the others, when the whole file is read.
        envelope = Section(root, "", CONTRACT, []).read("envelope") if peek(root, "envelope") else None
        return read_over_subject(name, root.key_places["schema"], partial(_read_whole, root, file), envelope)
    return _read_whole(root, file, None)


def _read_whole(root: Node, file: SourceFile, registered: SchemaFile | None) -> Contract:
    section = Section(root, "", CONTRACT, [])
    contract = _read(section, file, registered)
    if section.problems:
        raise ContractError(*in_reading_order(section.problems, file.path))
    return contract


def _read(section: Section, file: SourceFile, registered: SchemaFile | None) -> Contract:
    name = _read_name(section)
    number = section.read("version", if_missing="Add 'version: 1'.")
    event = read_event(section, file, registered)
    contract = Contract(
        name=name or "",
        version=section.text("version"),
        number=number or Version(0),
        shape=event.shape,
        declared=event.declared,
        schema_shape=event.schema.shape if event.schema else None,
        schema=event.schema.source if event.schema else None,
        format=event.format,
        framing=_read_framing(section, event),
        envelope=_read_envelope(section, event),
        primary_key=event.primary_key,
        rules=read_rules(section, event.shape),
        quality=read_quality(section, event.shape, event.primary_key),
        schedule=parties.read_schedule(section),
        description=section.read("description"),
        grain=section.read("grain"),
        owner=parties.read_owner(section),
        consumers=tuple(parties.read_consumers(section, event.shape)),
        upstream=tuple(parties.read_upstream(section, name)),
        effective_from=section.read("effective_from"),
        min_version=_read_min_version(section, number),
        compatibility=section.read("compatibility"),
        acknowledge=tuple(parties.read_acknowledgements(section)),
        upgrade=read_upgrade(section, event.shape, number),
        extensions=section.extensions(),
        place=section.place,
    )
    return replace(contract, unenforced=event.unenforced(contract))


def _read_name(section: Section) -> str | None:
    dataset: str | None = section.read("dataset")
    if section.mentions("dataset") and not section.mentions("name"):
        return dataset
    name = section.require("name", values.contract_name, "Add one, such as 'name: orders'.")
    if name and dataset and name != dataset:
        section.report("dataset", "'name' and 'dataset' mean the same, but differ", "Keep one of them.")
    return name


def _read_min_version(section: Section, number: Version | None) -> Version | None:
    oldest: Version | None = section.read("min_version")
    if oldest is not None and number is not None and oldest > number:
        message = f"'min_version' {oldest} is above this contract's version, {number}"
        section.report("min_version", message, "Name the oldest version that may still validate a record.")
    return oldest


def _read_framing(section: Section, event: EventDefinition) -> Framing:
    framing = section.read("framing")
    unframed = framing is Framing.NONE or not section.mentions("framing")
    if unframed and event.format.needs_schema and not section.mentions("schema"):
        message = f"unframed {event.format} cannot be read without the schema that wrote it"
        section.report("format", message, "Add 'schema' with the path of that file.")
    if framing is Framing.CONFLUENT and event.format is Format.MSGPACK:
        section.report("framing", "a Schema Registry has no schemas for MessagePack", "Remove 'framing'.")
    return framing or Framing.NONE


def _read_envelope(section: Section, event: EventDefinition) -> Envelope:
    envelope: Envelope = section.read("envelope")
    if envelope in (Envelope.CONNECT, Envelope.DEBEZIUM) and event.format is Format.MSGPACK:
        message = f"'envelope: {envelope}' is for the converters of JSON, Avro and Protobuf, not for MessagePack"
        section.report("envelope", message, "Remove 'envelope', and describe the whole value.")
    return envelope
