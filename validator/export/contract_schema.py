"""The JSON Schema of the contract format, for editors. Tests hold its keys and words equal to the loader's."""

from collections.abc import Iterable
from typing import Any

from validator.contract.json_schema import Draft
from validator.contract.model import Compatibility, Envelope, Format, Framing
from validator.contract.shape import AdditionalFields, FieldType
from validator.contract.timestamps import Encoding
from validator.export.output import json_text
from validator.validation.string_formats import KNOWN_FORMATS
from validator.verdict import Severity

Schema = dict[str, Any]


def _of(kind: str | list[str], description: str, **keywords: object) -> Schema:
    return {"description": description, "type": kind, **keywords}


def _text(description: str) -> Schema:
    return _of("string", description)


def _count(description: str) -> Schema:
    return _of("integer", description, minimum=0)


def _word(description: str, words: Iterable[str]) -> Schema:
    return {"description": description, "enum": [str(word) for word in words]}


def _version(description: str) -> Schema:
    return _of(["string", "number"], description, pattern=r"^[0-9]+(\.[0-9]+){0,2}$")


def _duration(description: str) -> Schema:
    return _of("string", f"{description} Like 90s, 15m, 24h or 7d.", pattern="^[0-9]+ ?[smhd]$")


def _fraction(description: str) -> Schema:
    return _of(["number", "string"], f"{description} Like 0.95 or 95%.", minimum=0, maximum=1, pattern="^[0-9.]+%$")


def _bound(description: str) -> Schema:
    return _of(["number", "string"], f"{description} A number, a date or a time.")


def _mapping(description: str, required: str = "", /, **properties: Schema) -> Schema:
    closed = {"patternProperties": {"^x-": {"description": "A key of your own."}}, "additionalProperties": False}
    return _of("object", description, properties=properties, **closed) | (
        {"required": required.split()} if required else {}
    )


def _either(description: str, *choices: Schema) -> Schema:
    return {"description": description, "anyOf": list(choices)}


def _several(description: str, item: Schema) -> Schema:
    """One value stands for a list of one."""
    return _either(description, {"type": "array", "items": item}, item)


def _defined(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


_STRING: Schema = {"type": "string"}
_SEVERITY = _word("error quarantines the record; warning and info forward it and count the violation.", Severity)
_ADDITIONAL = _word("What an undeclared field does. Nested objects inherit it. Default: allow.", AdditionalFields)
_FIELDS = _of("array", "The fields.", items=_defined("field"))
_TYPE = _word("The type. It may be left out over a schema file.", FieldType)
_COLUMN = _text("The dotted path of a field.")

_CONSTRAINTS = _mapping(
    "Limits on the value.",
    minimum=_bound("The least value."),
    exclusive_minimum=_bound("Values must be above this."),
    maximum=_bound("The greatest value."),
    exclusive_maximum=_bound("Values must be below this."),
    multiple_of=_of("number", "The step. The arithmetic is exact.", exclusiveMinimum=0),
    min_length=_count("The fewest characters or bytes."),
    max_length=_count("The most characters or bytes."),
    pattern=_text("An ECMA-262 regular expression. It matches anywhere unless anchored."),
    format=_either(
        "A named format, or the layout of a date or time, such as dd.MM.yyyy.",
        {"enum": list(KNOWN_FORMATS)},
        {"type": "string", "pattern": "yy|uu|YY|HH|hh|mm"},
    ),
    min_items=_count("The fewest items or keys."),
    max_items=_count("The most items or keys."),
    unique_items=_of("boolean", "No item of the array may repeat."),
    precision=_of("integer", "The most digits in all.", minimum=1),
    scale=_count("The most digits after the point."),
)
_OF_A_VALUE = {
    "type": _TYPE,
    "required": _of("boolean", "Present and not null. Default: false."),
    "nullable": _of("boolean", "May be null. Default: true for a field that is not required."),
    "allowed_values": _several("The only values that pass.", {"type": ["string", "number", "boolean"]}),
    "constraints": _defined("constraints"),
    "encoding": _word("How a timestamp or a decimal is written. Default: rfc3339, or number.", Encoding),
    "severity": _SEVERITY,
    "fields": _FIELDS,
    "items": _either("Each item of an array: a type, or a field with no name.", _TYPE, _defined("element")),
    "values": _either("Each value of a map: a type, or a field with no name.", _TYPE, _defined("element")),
    "additional_fields": _ADDITIONAL,
    "description": _text("What the value means."),
    "unit": _text("Its unit, such as cents. A change to it is breaking."),
    "pii": _of("boolean", "True masks the field in reports. False shows free text, which is otherwise masked."),
    "deprecated": _either(
        "On its way out.",
        {"type": "boolean"},
        _mapping(
            "What follows it, and when it goes.",
            replaced_by=_text("The field to use in its place."),
            remove_after=_text("The last day on which it must still be there, like 2026-01-31."),
        ),
    ),
}

_BASELINE = _duration("The trailing time to compare with.")
_THRESHOLD = _fraction("The least share of events that must pass. Default: 1.")
_SHARE = _mapping("The range of this value's share.", min=_fraction("The least."), max=_fraction("The most."))
# Each check: what it promises, the keys that it needs, and all its own keys.
_CHECKS: dict[str, tuple[str, str, dict[str, Schema]]] = {
    "freshness": (
        "The newest event is recent.",
        "column max_age",
        {"column": _COLUMN, "max_age": _duration("The greatest age.")},
    ),
    "row_count": (
        "The number of events is as expected.",
        "",
        {
            "min": _count("The fewest events."),
            "max": _count("The most events."),
            "tolerance": _fraction("How far the count may stray from the baseline's."),
            "baseline": _BASELINE,
        },
    ),
    "completeness": ("A field has a value often enough.", "column", {"column": _COLUMN, "threshold": _THRESHOLD}),
    "distribution": (
        "A field's values are spread as expected.",
        "column",
        {
            "column": _COLUMN,
            "z_score": _of("number", "The most standard deviations from the mean.", exclusiveMinimum=0),
            "baseline": _BASELINE,
            "shares": _of("object", "The share of each value.", additionalProperties=_SHARE),
        },
    ),
    "uniqueness": (
        "Values do not repeat.",
        "",
        {"column": _several("One field or several. Default: the primary key.", _STRING), "threshold": _THRESHOLD},
    ),
    "referential_integrity": (
        "Each value is found in another table.",
        "column ref",
        {"column": _COLUMN, "ref": _text("Where, as table.column.")},
    ),
    "custom_sql": (
        "A query passes.",
        "query",
        {"query": _text("SQL that gives one boolean column, passed. The table is named like the contract.")},
    ),
    "quarantine_rate": ("Few records are quarantined.", "max", {"max": _fraction("The greatest share.")}),
}
_OF_A_CHECK = {
    "name": _text("Its name in reports and metrics. Default: made from its type and column."),
    "description": _text("Why it matters."),
    "severity": _word("How much a failure matters. Default: error.", Severity),
    "window": _duration("The span of time that is judged at once."),
    "time_column": _text("The field that holds an event's time."),
}
_CHECK = _of("object", "A promise about many events together.", required=["type"]) | {
    "properties": {"type": _word("The kind of check.", _CHECKS)},
    "allOf": [
        {
            "if": {"properties": {"type": {"const": kind}}, "required": ["type"]},
            "then": _mapping(promise, required, type={"description": promise}, **_OF_A_CHECK, **keys),
        }
        for kind, (promise, required, keys) in _CHECKS.items()
    ],
}

_OWNER = _either(
    "The team to ask.",
    _STRING,
    _mapping(
        "The team, and how to reach it.",
        "team",
        team=_text("Its name."),
        email=_text("Its email address."),
        slack=_text('Its channel, in quotes: "#checkout".'),
    ),
)
_RULE = _mapping(
    "A condition across fields.",
    "name check",
    name=_text("Its name in verdicts and metrics."),
    check=_text("CEL over event, such as event.discount <= event.total."),
    message=_text("What a violation says."),
    severity=_SEVERITY,
)
_CONSUMER = _mapping(
    "A reader of the events. With no reads, sql or dbt, it may read any field.",
    "name",
    name=_text("Its name."),
    owner=_OWNER,
    reads=_several("The paths of the fields that it reads.", _STRING),
    sql=_several("Files that query a table named like the contract.", _STRING),
    dbt=_mapping(
        "The dbt models that read it.",
        "manifest source",
        manifest=_text("The path of manifest.json."),
        source=_text("The dbt source, as source.table."),
    ),
)
_UPSTREAM = _mapping(
    "A contract, and what is relied on.",
    "contract",
    contract=_text("Its name."),
    fields=_several("The paths of the fields that this one relies on.", _STRING),
)
_ACKNOWLEDGEMENT = _mapping(
    "Signs off one finding.",
    "change reason",
    change=_text("The change's id, such as field_removed."),
    field=_text("The field's dotted path. Leave it out for the whole contract."),
    reason=_text("Why it is safe."),
    approved_by=_text("Who agreed."),
)
_SCHEDULE = _mapping(
    "When the quality checks are audited, and who is told.",
    "cron",
    cron=_text("Five cron fields, or a word such as @daily."),
    notify=_mapping(
        "Who is told. Secrets belong in the settings.",
        slack=_several("Slack channels.", _STRING),
        email=_several("Email addresses.", _STRING),
        webhook=_several("The names of webhooks.", _STRING),
    ),
)
_CONTRACT = _mapping(
    "What a producer promises about its events.",
    "version",
    name=_text("The contract's name."),
    dataset=_text("The same as name."),
    version=_version("1, 1.2 or 1.2.0."),
    description=_text("What the events are."),
    grain=_text("What one event stands for."),
    owner=_OWNER,
    effective_from=_text("The date or time from which this version judges records that name no version."),
    min_version=_version("The oldest version that may still judge a record."),
    compatibility=_word("What a revision must keep. Default: backward.", Compatibility),
    format=_word("How events are serialised. A schema file implies it. Default: json.", Format),
    framing=_word("confluent, if values start with a schema id. Default: none.", Framing),
    envelope=_word("What is wrapped around each event. Default: none.", Envelope),
    fields=_FIELDS,
    schema=_either("The path of a JSON Schema, .avsc or .proto. A list means the same as fields.", _STRING, _FIELDS),
    refs=_of("object", "A local file or folder for each address in the schema file.", additionalProperties=_STRING),
    draft={"description": "The draft of a JSON Schema that names none.", "enum": [*map(str, Draft), 4, 6, 7]},
    additional_fields=_ADDITIONAL,
    primary_key=_several("The paths of the fields that identify an event. They are required.", _STRING),
    rules=_several("Conditions across fields, in CEL.", _defined("rule")),
    quality=_several("Promises about many events together.", _defined("check")),
    schedule=_SCHEDULE,
    consumers=_several("Who reads the events.", {"anyOf": [_STRING, _defined("consumer")]}),
    upstream=_several("The contracts that this one is derived from.", {"anyOf": [_STRING, _defined("upstream")]}),
    acknowledge=_several("Changes since the version before that are signed off.", _defined("acknowledgement")),
)


def contract_schema_text() -> str:
    """Draft 7, which every editor reads."""
    definitions = {
        "field": _mapping("One field of an object.", "name", name=_text("Its key in the event."), **_OF_A_VALUE),
        "element": _mapping("A field with no name.", **_OF_A_VALUE),
        "constraints": _CONSTRAINTS,
        "rule": _RULE,
        "check": _CHECK,
        "consumer": _CONSUMER,
        "upstream": _UPSTREAM,
        "acknowledgement": _ACKNOWLEDGEMENT,
    }
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Kafka Contract Validator contract"}
    named = {"anyOf": [{"required": ["name"]}, {"required": ["dataset"]}]}
    return json_text(heading | _CONTRACT | named | {"definitions": definitions})
