"""Who a contract concerns: its owner, its consumers, what it derives from, and who signed off a change."""

import re
from collections.abc import Iterator

from validator.contract.model import Acknowledgement, Consumer, DbtSource, Owner, Upstream
from validator.contract.shape import Shape
from validator.files.documents.nodes import MapNode, Node, ScalarNode
from validator.loaders.native import values
from validator.loaders.native.paths import path_in
from validator.loaders.native.schedule import contact, email_address
from validator.loaders.native.section import Section, UniqueNames, Vocabulary, subject_of, with_shorthand

_OWNER = Vocabulary(("team", "email", "slack"), '{team: checkout, slack: "#checkout"}', {"name": "team"})
_CONSUMER = Vocabulary(
    ("name", "owner", "reads", "sql", "dbt"),
    "{name: billing, reads: [total]}",
    {"team": "owner", **dict.fromkeys(("fields", "columns", "uses"), "reads")},
)
_DBT = Vocabulary(("manifest", "source"), "{manifest: target/manifest.json, source: shop.orders}")
_UPSTREAM = Vocabulary(
    ("contract", "fields"),
    "{contract: orders, fields: [total]}",
    {
        **dict.fromkeys(("name", "dataset", "source", "path", "file"), "contract"),
        **dict.fromkeys(("reads", "columns", "uses", "relieson", "requires", "needs"), "fields"),
    },
    advice={"version": "Leave it out: the newest version is the one that must offer the fields."},
)
_ACKNOWLEDGEMENT = Vocabulary(
    ("change", "field", "reason", "approved_by"),
    "{change: field_removed, field: coupon, reason: Nobody reads it}",
    {"approver": "approved_by"},
)


def read_owner(parent: Section) -> Owner | None:
    if not isinstance(parent.node("owner"), MapNode):
        team = parent.get("owner", values.label)
        return None if team is None else Owner(team)
    owner = parent.part("owner", _OWNER)
    team = owner.need("team", values.label)
    return Owner(team or "", owner.get("email", email_address), owner.get("slack", contact))


def read_consumers(contract: Section, shape: Shape) -> Iterator[Consumer]:
    """Files under `sql` and `dbt` are kept as written and not opened: a gate runs without them."""
    names = UniqueNames()
    read_path = path_in(shape)

    def read_field(node: Node) -> str:
        if isinstance(node, ScalarNode) and node.text == "*":
            raise values.Mistake("is '*'", "Leave out 'reads' for a consumer that may read any field.")
        return read_path(node)

    for item in contract.items("consumers"):
        node = with_shorthand(item, "name")
        consumer = Section(node, subject_of("consumer", node), _CONSUMER, contract.problems)
        name = consumer.need("name", values.label)
        if name is not None:
            names.claim(name, consumer)
        owner = read_owner(consumer)
        reads = tuple(dict.fromkeys(consumer.each("reads", read_field)))
        yield Consumer(
            name or "",
            owner.team if owner else None,
            reads if "reads" in consumer else None,
            consumer.each("sql", _sql_file),
            _read_dbt(consumer),
            consumer.place,
        )


def _sql_file(node: Node) -> str:
    path = values.text(node)
    if re.match(r"(?:select|with)\s", path, re.IGNORECASE) and not path.lower().endswith(".sql"):
        raise values.Mistake("is a query", "Save it in a file, and give that file's path.")
    return path


def _read_dbt(consumer: Section) -> DbtSource | None:
    dbt = consumer.part("dbt", _DBT)
    if "dbt" not in consumer:
        return None
    return DbtSource(dbt.need("manifest", values.label) or "", dbt.need("source", _dbt_source) or "")


def _dbt_source(node: Node) -> str:
    if "." not in (source := values.text(node)).strip("."):
        raise values.expected("source.table", node, "Write it like shop.orders.")
    return source


def read_upstream(contract: Section, own_name: str | None) -> Iterator[Upstream]:
    for node in contract.items("upstream"):
        upstream = Section(with_shorthand(node, "contract"), "upstream", _UPSTREAM, contract.problems)
        name = upstream.need("contract", _upstream_name)
        if name is not None and name == own_name:
            upstream.report("contract", "a contract cannot derive from itself", "Name the contract that feeds it.")
        yield Upstream(name or "", upstream.each("fields", _upstream_field), upstream.place)


def _upstream_name(node: Node) -> str:
    name = values.label(node)
    if re.search(r"[/\\]|\.ya?ml$", name):
        raise values.Mistake("is a path", "Give the 'name' that the contract has in that file.")
    return name


def _upstream_field(node: Node) -> str:
    if isinstance(node, MapNode):
        hint = "List paths alone, as in [total]: each type is held against that of the same field here."
        raise values.expected("a field's path", node, hint)
    return values.text(node)


def read_acknowledgements(contract: Section) -> Iterator[Acknowledgement]:
    """A `field` is not checked: it may be the very one that this version removed."""
    for node in contract.items("acknowledge"):
        entry = Section(node, "acknowledge", _ACKNOWLEDGEMENT, contract.problems)
        yield Acknowledgement(
            (entry.need("change", values.label) or "").lower(),
            entry.get("field", values.exact_text) or "",
            entry.need("reason", values.text) or "",
            entry.get("approved_by", values.label),
        )
