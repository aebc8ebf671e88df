"""Reads a contract's `upgrade`. What depends on the version before is checked later, by `transform/upgrades.py`."""

from itertools import combinations

from validator.contract.shape import EACH, FieldPath, Shape, dotted, overlap
from validator.contract.upgrade import Assignment, Removal, Upgrade
from validator.contract.version import Version
from validator.errors import UsageError
from validator.files.documents.nodes import MapNode, Node, ScalarNode
from validator.formats.writer_schemas import SchemaId, parse_schema_id
from validator.loaders.native import values
from validator.loaders.native.section import STRING, Key, Section, SectionSpec


def _schema_id(node: Node) -> SchemaId:
    if (schema_id := parse_schema_id(values.text(node))) is None:
        raise values.expected("a schema id", node, "Write the number or the GUID that the Schema Registry gave it.")
    return schema_id


UPGRADE = SectionSpec(
    description="How the gate turns an event of the version before into one of this version.",
    keys={
        "set": Key(
            "The new value of each field, as CEL over the old event, such as customer_id: event.cust.",
            {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}},
        ),
        "drop": Key("The paths of the old fields to remove.", STRING, many=True),
        "from": Key("The version that it upgrades. Default: the one before.", values.version),
        "schema_id": Key(
            "For framed records, the id of this version's schema. Default: that of its subject's version.",
            {"type": ["string", "integer"]},
        ),
    },
    example="{set: {customer_id: event.cust}, drop: [cust]}",
    synonyms={"add": "set", "remove": "drop", "delete": "drop"},
    advice={"rename": "Set the new name and drop the old one: {set: {new: event.old}, drop: [old]}."},
)


def read_upgrade(contract: Section, shape: Shape, number: Version | None) -> Upgrade | None:
    if not contract.mentions("upgrade"):
        return None
    section = contract.part("upgrade", UPGRADE)
    earlier: Version | None = section.read("from")
    if earlier is not None and number is not None and earlier >= number:
        section.report("from", f"'from' {earlier} is not below this version", "Name an earlier version.")
    sets = _read_sets(section, shape)
    drops = [
        Removal(path, node.place) for node in section.items("drop") if (path := _path(section, "drop", node, shape))
    ]
    edits: list[Assignment | Removal] = [*sets, *drops]
    for one, other in combinations(edits, 2):
        if overlap(one.path, other.path):
            message = f"'{dotted(other.path)}' overlaps '{dotted(one.path)}', which is already set or dropped"
            section.report(None, message, "Keep one of them. Setting a field replaces its old value.", other.place)
    return Upgrade(tuple(sets), tuple(drops), earlier, section.read("schema_id", _schema_id), section.place)


def _read_sets(section: Section, shape: Shape) -> list[Assignment]:
    # The CEL library is slow to import, and a contract with no upgrade does not need it.
    from validator.validation.cel.formula import problems_alone

    entries = section.get("set", _mapping) or MapNode(section.place)
    sets = []
    for name, node in entries.entries.items():
        place = entries.key_places[name]
        if not (isinstance(node, ScalarNode) and node.text.strip()):
            hint = "Write CEL, such as event.cust. Put it in quotes if it holds a comma, a colon or brackets."
            section.report(None, f"'{name}' is set to no expression", hint, place)
        elif path := _path(section, "set", ScalarNode(place, name, plain=False), shape):
            sets.append(Assignment(path, node.text.strip(), place))
            section.problems += problems_alone(sets[-1], shape)
    return sets


def _mapping(node: Node) -> MapNode:
    if not isinstance(node, MapNode):
        raise values.expected("a mapping", node, "Write it like {customer_id: event.cust}.")
    return node


def _path(section: Section, key: str, node: Node, shape: Shape) -> FieldPath | None:
    from validator.transform.paths import FieldPath as WrittenPath

    text = node.text.strip() if isinstance(node, ScalarNode) else ""
    try:
        steps = shape.paths.get(text) or WrittenPath.parse(text, key).steps
    except UsageError:
        steps = ()
    if not steps or steps[0] == EACH or not all(isinstance(step, str) for step in steps):
        hint = "Write total, address.zip or items[].qty."
        section.report(key, f"{values.quoted(text)} under '{key}' is not a field's path", hint, node.place)
        return None
    return tuple(map(str, steps))
