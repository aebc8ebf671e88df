"""Who a contract concerns: its owner, its consumers, what it derives from, and who signed off a change."""

import re
from collections.abc import Iterator

from validator.contract.model import Acknowledgement, Consumer, DbtSource, Owner, Upstream
from validator.contract.quality import Schedule
from validator.contract.shape import Shape
from validator.files.documents.nodes import MapNode, Node, ScalarNode
from validator.loaders.native import values
from validator.loaders.native.field_types import path_in
from validator.loaders.native.section import Section, SectionSpec, UniqueNames, subject_of, with_shorthand
from validator.loaders.native.values import InvalidValue, quoted

_OWNER = SectionSpec(("team", "email", "slack"), '{team: checkout, slack: "#checkout"}', {"name": "team"})
_CONSUMER = SectionSpec(
    ("name", "owner", "reads", "sql", "dbt"),
    "{name: billing, reads: [total]}",
    {"team": "owner", **dict.fromkeys(("fields", "columns", "uses"), "reads")},
)
_DBT = SectionSpec(("manifest", "source"), "{manifest: target/manifest.json, source: shop.orders}")
_UPSTREAM = SectionSpec(
    ("contract", "fields"),
    "{contract: orders, fields: [total]}",
    {
        **dict.fromkeys(("name", "dataset", "source", "path", "file"), "contract"),
        **dict.fromkeys(("reads", "columns", "uses", "relieson", "requires", "needs"), "fields"),
    },
    advice={"version": "Leave it out: the newest version is the one that must offer the fields."},
)
_ACKNOWLEDGEMENT = SectionSpec(
    ("change", "field", "reason", "approved_by"),
    "{change: field_removed, field: coupon, reason: Nobody reads it}",
    {"approver": "approved_by"},
)


def read_owner(parent: Section) -> Owner | None:
    if not isinstance(parent.node("owner"), MapNode):
        team = parent.get("owner", values.label)
        return None if team is None else Owner(team)
    owner = parent.part("owner", _OWNER)
    team = owner.require("team", values.label)
    return Owner(team or "", owner.get("email", email_address), owner.get("slack", contact))


def read_consumers(contract: Section, shape: Shape) -> Iterator[Consumer]:
    """Files under `sql` and `dbt` are kept as written and not opened: a gate runs without them."""
    names = UniqueNames()
    read_path = path_in(shape)

    def read_field(node: Node) -> str:
        if isinstance(node, ScalarNode) and node.text == "*":
            raise values.InvalidValue("is '*'", "Leave out 'reads' for a consumer that may read any field.")
        return read_path(node)

    for item in contract.items("consumers"):
        node = with_shorthand(item, "name")
        consumer = Section(node, subject_of("consumer", node), _CONSUMER, contract.problems)
        name = consumer.require("name", values.label)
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
        raise values.InvalidValue("is a query", "Save it in a file, and give that file's path.")
    return path


def _read_dbt(consumer: Section) -> DbtSource | None:
    dbt = consumer.part("dbt", _DBT)
    if "dbt" not in consumer:
        return None
    return DbtSource(dbt.require("manifest", values.label) or "", dbt.require("source", _dbt_source) or "")


def _dbt_source(node: Node) -> str:
    if "." not in (source := values.text(node)).strip("."):
        raise values.expected("source.table", node, "Write it like shop.orders.")
    return source


def read_upstream(contract: Section, own_name: str | None) -> Iterator[Upstream]:
    for node in contract.items("upstream"):
        upstream = Section(with_shorthand(node, "contract"), "upstream", _UPSTREAM, contract.problems)
        name = upstream.require("contract", _upstream_name)
        if name is not None and name == own_name:
            upstream.report("contract", "a contract cannot derive from itself", "Name the contract that feeds it.")
        yield Upstream(name or "", upstream.each("fields", _upstream_field), upstream.place)


def _upstream_name(node: Node) -> str:
    name = values.label(node)
    if re.search(r"[/\\]|\.ya?ml$", name):
        raise values.InvalidValue("is a path", "Give the 'name' that the contract has in that file.")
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
            (entry.require("change", values.label) or "").lower(),
            entry.get("field", values.exact_text) or "",
            entry.require("reason", values.text) or "",
            entry.get("approved_by", values.label),
        )


_SCHEDULE = SectionSpec(("cron", "notify"), '{cron: "0 5 * * *", notify: {slack: "#data-alerts"}}')
_NOTIFY = SectionSpec(("slack", "email", "webhook"), '{slack: "#data-alerts"}')

# What a Kubernetes CronJob accepts.
_CRON_WORDS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_CRON_FIELDS: tuple[tuple[str, int, int, tuple[str, ...]], ...] = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day of the month", 1, 31, ()),
    ("month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")),
    ("day of the week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)
_CRON_TERM = re.compile(r"(?:[*?]|([0-9]{1,2}|[a-z]{3})(?:-([0-9]{1,2}|[a-z]{3}))?)(?:/0?[1-9][0-9]?)?")
_CREDENTIAL = re.compile(r"^xox[a-z]-|hooks\.slack\.com/|://[^/@]*@")


def read_schedule(contract: Section) -> Schedule | None:
    section = contract.part("schedule", _SCHEDULE)
    if "schedule" not in contract:
        return None
    notify = section.part("notify", _NOTIFY)
    return Schedule(
        section.require("cron", cron) or "",
        slack=notify.each("slack", contact),
        email=notify.each("email", email_address),
        webhook=notify.each("webhook", contact),
    )


def contact(node: Node) -> str:
    written = values.text(node)
    if _CREDENTIAL.search(written):
        raise InvalidValue(
            "holds a credential", "Name the channel or webhook here, and keep its secret in the settings."
        )
    return written


def email_address(node: Node) -> str:
    if "@" not in (written := values.label(node)).strip("@"):
        raise values.expected("an email address", node, "Write it like team@example.com.")
    return written


def cron(node: Node) -> str:
    written = values.text(node)
    if written.lower() in _CRON_WORDS:
        return written.lower()
    parts = written.split()
    if len(parts) != len(_CRON_FIELDS):
        raise values.expected("five cron fields", node, 'Write it like "0 5 * * *", or "@daily".')
    for part, (name, low, high, words) in zip(parts, _CRON_FIELDS, strict=True):
        if not all(_is_cron_term(term, low, high, words) for term in part.lower().split(",")):
            raise InvalidValue(
                f"cannot have {quoted(part)} as its {name}", f"Use {low} to {high}, a range, a step or *."
            )
    return " ".join(parts)


def _is_cron_term(term: str, low: int, high: int, words: tuple[str, ...]) -> bool:
    match = _CRON_TERM.fullmatch(term)
    if match is None or any(end.isalpha() and end not in words for end in match.groups("")):
        return False
    ends = [words.index(end) + low if end in words else int(end) for end in match.groups() if end]
    return [low, *ends, high] == sorted([low, *ends, high])
