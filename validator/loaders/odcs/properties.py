"""Turns the properties of a table into fields."""

from dataclasses import dataclass, field

from validator.contract.odcs import AVRO_TYPES, DEFAULT_TIMEZONE, OPTION_CONSTRAINTS
from validator.contract.shape import EACH, FieldPath, dotted
from validator.files.documents.nodes import ListNode, MapNode, Node, is_null
from validator.loaders.native import values
from validator.loaders.native.section import SectionSpec, peek
from validator.loaders.native.values import quoted
from validator.loaders.odcs.entry import DESCRIPTIVE, Draft, Entry, text_node
from validator.loaders.odcs.field_types import avro_kind, avro_types, read_kind, typed

CONTAINERS = ("object", "array", "map")

_ENUMS = ("enum", "validValues", "allowedValues")
_OPTION_KEYS = (*OPTION_CONSTRAINTS, "format", "timezone", "defaultTimezone", *_ENUMS)
_VECTOR_KEYS = ("dimensions", "elementType", "normalized", "distanceMetric", "embeddingModel", "embeddingModelVersion")
_OPTIONS = SectionSpec((*_OPTION_KEYS, "required", *_VECTOR_KEYS), "{minimum: 0}")
# The standard has neither `nullable` and `pii` nor options outside `logicalTypeOptions`, but people write them.
_PROPERTY = SectionSpec(
    (
        *DESCRIPTIVE,
        *("logicalType", "logicalTypeOptions", "physicalType", "physicalName", "required", "unique", "primaryKey"),
        *("primaryKeyPosition", "classification", "deprecated", "properties", "items", "map", "quality"),
        *("relationships", "businessName", "synonyms", "semanticType", "partitioned", "partitionKeyPosition"),
        *("encryptedName", "transformSourceObjects", "transformLogic", "transformDescription", "examples"),
        *("criticalDataElement", "nullable", "pii", *_OPTION_KEYS),
    ),
    "{name: order_id, logicalType: string}",
)
_MAP = SectionSpec(("key", "value"), "{key: {logicalType: string}, value: {logicalType: integer}}")
_OPEN_CLASSES = ("public", "open", "nonpii", "nonsensitive")
# These classes do not say whether a field holds personal data.
_NEUTRAL_CLASSES = ("", "internal", "general", "none", "unclassified")
_SMALL_INTEGERS = {"int8": {"minimum": -128, "maximum": 127}, "uint8": {"minimum": 0, "maximum": 255}}


@dataclass(frozen=True)
class Column:
    """A property at any depth. Quality rules may still add constraints to its `draft`."""

    entry: Entry
    path: FieldPath
    draft: Draft
    # The names that a reference may use: the property's `name`, `physicalName` or `id`.
    aliases: frozenset[str]

    @property
    def name(self) -> str:
        return dotted(self.path)

    @property
    def type(self) -> str:
        return str(getattr(self.draft["type"], "text", self.draft["type"]))

    @property
    def is_single(self) -> bool:
        """Whether an event holds at most one value for it."""
        return EACH not in self.path


@dataclass
class Properties:
    # In ODCS 3.0 `date` is the only type for a point in time.
    dates_hold_times: bool
    is_avro: bool
    columns: list[Column] = field(default_factory=list)

    def find(self, reference: str) -> Column | None:
        by_key = (column for column in self.columns if column.name == reference)
        return next(by_key, None) or next((column for column in self.columns if reference in column.aliases), None)

    def read(self, parent: Entry, above: Column | None = None) -> list[Draft]:
        drafts = []
        for node in parent.get("properties", _named_nodes) or []:
            key = peek(node, "physicalName") or peek(node, "name") or "?"
            path = (*(above.path if above else ()), key)
            entry = parent.child(node, _PROPERTY, f"property {quoted(dotted(path))}")
            entry.require("name", values.exact_text)
            if entry.text("semanticType") == "measure":
                entry.skip(
                    "semanticType", "a measure is computed, so events are not checked for it", "Check it with SQL."
                )
                continue
            names = {entry.text("name"), entry.text("id"), key} - {""}
            aliases = {f"{start}.{name}" for start in above.aliases for name in names} if above else names
            column = Column(entry, path, {"name": text_node(key, entry.place)}, _few(aliases))
            drafts.append(self._fill(column))
        return drafts

    def _fill(self, column: Column) -> Draft:
        self.columns.append(column)
        entry, draft = column.entry, column.draft
        options = entry.child(_options_of(entry), _OPTIONS)
        kind = read_kind(entry)
        # `export` states the exact type in our own property.
        own = entry.own_keys()
        if self.is_avro and "type" not in own:
            stated, kind = kind, avro_kind(entry, kind, is_item=column.path[-1] == EACH)
            draft[AVRO_TYPES] = avro_types(entry) if kind == "any" != stated else None
        draft |= typed(entry, options, kind, dates_hold_times=self.dates_hold_times)
        required, nullable = entry.get("required", values.flag), entry.get("nullable", values.flag)
        draft["required"] = required or nullable is False or None
        draft["nullable"] = nullable or (column.path[-1] == EACH and not draft["required"]) or None
        draft["description"] = entry.text("description") or None
        draft["deprecated"] = entry.get("deprecated", values.flag) or None
        draft[DEFAULT_TIMEZONE] = options.text("defaultTimezone") or None
        draft["pii"] = _is_personal(entry)
        self._add_contents(column, options, kind)
        if key := next((key for key in _ENUMS if key in options), None):
            _add_enum(column, options, key)
        if isinstance(constraints := own.pop("constraints", MapNode(entry.place)), MapNode):
            draft["constraints"] |= constraints.entries
        else:
            entry.report(None, "'constraints' must be a mapping", "Write it like {scale: 2}.", constraints.place)
        draft |= own
        return draft

    def _add_contents(self, column: Column, options: Entry, kind: str) -> None:
        entry, draft = column.entry, column.draft
        for key, owner in (("properties", "object"), ("items", "array"), ("map", "map")):
            if key in entry and kind != owner:
                entry.skip(key, f"'{key}' does not apply to type {kind}", f"Change the type to {owner}.")
        if kind == "object":
            draft["fields"] = _with_required(self.read(entry, column), options) or None
        elif kind == "array" and "items" in entry:
            draft["items"] = self._element(column, entry.node("items"))
        elif kind == "map":
            parts = entry.child(entry.node("map"), _MAP)
            draft["values"] = self._element(column, parts.node("value"))
            keys = parts.child(parts.node("key"), _PROPERTY)
            if read_kind(keys) not in ("string", "any") or keys.mentions("logicalTypeOptions", "quality", "enum"):
                parts.skip("key", "the keys of a map are not checked", "Say it with a rule.")
        elif kind == "vector":
            _add_vector(draft, options)
        if "required" in options and kind != "object":
            options.skip("required", "the option 'required' applies to objects", "Put it beside 'logicalType'.")

    def _element(self, above: Column, node: Node | None) -> Draft:
        path = (*above.path, EACH)
        entry = above.entry.child(node, _PROPERTY, f"property {quoted(dotted(path))}")
        return self._fill(Column(entry, path, {}, frozenset()))


def _few(aliases: set[str]) -> frozenset[str]:
    """Limits the aliases, because three names at each level would multiply without bound."""
    return frozenset(sorted(aliases)[:81])


def _named_nodes(node: Node) -> list[Node]:
    if isinstance(node, ListNode):
        return node.items
    raise values.expected("a list", node, "Start each property with a dash: - {name: order_id, logicalType: string}.")


def _options_of(entry: Entry) -> Node:
    options = entry.node("logicalTypeOptions") or MapNode(entry.place)
    if not isinstance(options, MapNode):
        return options
    strays = {key: node for key in _OPTION_KEYS if (node := entry.node(key))}
    places = {key: node.place for key, node in strays.items()}
    return MapNode(options.place, strays | options.entries, places | options.key_places)


def _is_personal(entry: Entry) -> bool | None:
    """Returns the field's `pii`. An unknown classification counts as sensitive, because masking too much is safer."""
    tagged = any(getattr(tag, "text", "").lower() in ("pii", "pii:true") for tag in entry.items("tags"))
    classification, stated = values.normalized(entry.text("classification")), entry.get("pii", values.flag)
    if tagged or classification not in (*_OPEN_CLASSES, *_NEUTRAL_CLASSES):
        return True
    return False if stated is None and classification in _OPEN_CLASSES else stated


def _add_enum(column: Column, options: Entry, key: str) -> None:
    if column.type in CONTAINERS:
        options.skip(key, f"'{key}' does not apply to type {column.type}", "Put it on the items that it is meant for.")
        return
    listed = (node.entries.get("value", node) if isinstance(node, MapNode) else node for node in options.items(key))
    column.draft["allowed_values"] = [node for node in listed if not is_null(node)]


def _with_required(fields: list[Draft], options: Entry) -> list[Draft]:
    for name in options.each("required", values.exact_text):
        draft = next((draft for draft in fields if draft["name"].text == name), None)
        if draft is None:
            fields.append(draft := {"name": text_node(name, options.place), "type": "any"})
        draft["required"] = True
    return fields


def _add_vector(draft: Draft, options: Entry) -> None:
    element = options.text("elementType")
    if element == "binary":
        options.skip("elementType", "the items and length of a binary vector are not checked", "Say it with a rule.")
        return
    draft["constraints"] |= dict.fromkeys(("min_items", "max_items"), options.get("dimensions", values.count))
    limits = _SMALL_INTEGERS.get(element)
    draft["items"] = {"type": "integer" if limits else "number", "constraints": limits}
    if options.get("normalized", values.flag):
        options.skip("normalized", "the vector's norm is not checked", "Check it with SQL.")
