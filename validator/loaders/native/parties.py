"""Reads the keys about people: the owner, consumers, upstream contracts, acknowledgements and whom to notify."""

import re
from collections.abc import Iterator

from validator.contract.model import Acknowledgement, Consumer, DbtSource, Owner, Upstream
from validator.contract.quality import Schedule
from validator.contract.shape import Shape
from validator.files.documents.nodes import MapNode, Node, ScalarNode
from validator.loaders.native import values
from validator.loaders.native.field_types import path_in
from validator.loaders.native.section import STRING, Key, Section, SectionSpec, UniqueNames, subject_of, with_shorthand
from validator.loaders.native.values import InvalidValue

_CREDENTIAL = re.compile(r"^xox[a-z]-|hooks\.slack\.com/|://[^/@]*@")


def _contact(node: Node) -> str:
    written = values.text(node)
    if _CREDENTIAL.search(written):
        raise InvalidValue(
            "holds a credential", "Name the channel or webhook here, and keep its secret in the settings."
        )
    return written


def _email_address(node: Node) -> str:
    if "@" not in (written := values.label(node)).strip("@"):
        raise values.expected("an email address", node, "Write it like team@example.com.")
    return written


_TEAM = SectionSpec(
    description="The team, and how to reach it.",
    keys={
        "team": Key("Its name.", values.label, required=True),
        "email": Key("Its email address.", _email_address),
        "slack": Key('Its channel, in quotes: "#checkout".', _contact),
    },
    example='{team: checkout, slack: "#checkout"}',
    synonyms={"name": "team"},
)
OWNER = Key("The team to ask.", {"anyOf": [STRING, _TEAM]})


def read_owner(parent: Section) -> Owner | None:
    if isinstance(parent.node("owner"), MapNode):
        return Owner(**parent.part("owner", _TEAM).read_all())
    team = parent.read("owner", values.label)
    return None if team is None else Owner(team)


_NOTIFY = SectionSpec(
    description="Who is told. Secrets belong in the settings.",
    keys={
        "slack": Key("Slack channels.", _contact, many=True),
        "email": Key("Email addresses.", _email_address, many=True),
        "webhook": Key("The names of webhooks.", _contact, many=True),
    },
    example='{slack: "#data-alerts"}',
)
SCHEDULE = SectionSpec(
    description="When the quality checks are audited, and who is told.",
    keys={
        "cron": Key("Five cron fields, or a word such as @daily.", values.cron, required=True),
        "notify": Key("", _NOTIFY),
    },
    example='{cron: "0 5 * * *", notify: {slack: "#data-alerts"}}',
)


def read_schedule(contract: Section) -> Schedule | None:
    section = contract.part("schedule", SCHEDULE)
    if "schedule" not in contract:
        return None
    notify = section.part("notify", _NOTIFY)
    return Schedule(section.read("cron"), **notify.read_all())


def _sql_file(node: Node) -> str:
    path = values.text(node)
    if re.match(r"(?:select|with)\s", path, re.IGNORECASE) and not path.lower().endswith(".sql"):
        raise InvalidValue("is a query", "Save it in a file, and give that file's path.")
    return path


def _dbt_source(node: Node) -> str:
    if "." not in (source := values.text(node)).strip("."):
        raise values.expected("source.table", node, "Write it like shop.orders.")
    return source


_DBT = SectionSpec(
    description="The dbt models that read it.",
    keys={
        "manifest": Key("The path of manifest.json.", values.label, required=True),
        "source": Key("The dbt source, as source.table.", _dbt_source, required=True),
    },
    example="{manifest: target/manifest.json, source: shop.orders}",
)
CONSUMER = SectionSpec(
    description="A reader of the events. With no reads, sql or dbt, it may read any field.",
    keys={
        "name": Key("Its name.", values.label, required=True),
        "owner": OWNER,
        "reads": Key("The paths of the fields that it reads.", STRING, many=True),
        "sql": Key("Files that query a table named like the contract.", _sql_file, many=True),
        "dbt": Key("", _DBT),
    },
    example="{name: billing, reads: [total]}",
    synonyms={"team": "owner", **dict.fromkeys(("fields", "columns", "uses"), "reads")},
)


def read_consumers(contract: Section, shape: Shape) -> Iterator[Consumer]:
    """Reads `consumers`. The files under `sql` and `dbt` are not opened, because a gate runs without them."""
    names = UniqueNames()
    read_path = path_in(shape)

    def read_field(node: Node) -> str:
        if isinstance(node, ScalarNode) and node.text == "*":
            raise InvalidValue("is '*'", "Leave out 'reads' for a consumer that may read any field.")
        return read_path(node)

    for item in contract.items("consumers"):
        node = with_shorthand(item, "name")
        consumer = Section(node, subject_of("consumer", node), CONSUMER, contract.problems)
        if name := consumer.read("name"):
            names.claim(name, consumer)
        owner = read_owner(consumer)
        reads = tuple(dict.fromkeys(consumer.read("reads", read_field)))
        sql, dbt = consumer.read("sql"), consumer.part("dbt", _DBT)
        yield Consumer(
            name,
            owner.team if owner else None,
            reads if "reads" in consumer else None,
            sql,
            DbtSource(**dbt.read_all()) if "dbt" in consumer else None,
            consumer.place,
        )


def _upstream_name(node: Node) -> str:
    name = values.label(node)
    if re.search(r"[/\\]|\.ya?ml$", name):
        raise InvalidValue("is a path", "Give the 'name' that the contract has in that file.")
    return name


def _upstream_field(node: Node) -> str:
    if isinstance(node, MapNode):
        hint = "List paths alone, as in [total]: each type is held against that of the same field here."
        raise values.expected("a field's path", node, hint)
    return values.text(node)


UPSTREAM = SectionSpec(
    description="A contract, and what is relied on.",
    keys={
        "contract": Key("Its name.", _upstream_name, required=True),
        "fields": Key("The paths of the fields that this one relies on.", _upstream_field, many=True),
    },
    example="{contract: orders, fields: [total]}",
    synonyms={
        **dict.fromkeys(("name", "dataset", "source", "path", "file"), "contract"),
        **dict.fromkeys(("reads", "columns", "uses", "relieson", "requires", "needs"), "fields"),
    },
    advice={"version": "Leave it out: the newest version is the one that must offer the fields."},
)


def read_upstream(contract: Section, own_name: str | None) -> Iterator[Upstream]:
    for node in contract.items("upstream"):
        upstream = Section(with_shorthand(node, "contract"), "upstream", UPSTREAM, contract.problems)
        name = upstream.read("contract")
        if name is not None and name == own_name:
            upstream.report("contract", "a contract cannot derive from itself", "Name the contract that feeds it.")
        yield Upstream(name, upstream.read("fields"), upstream.place)


ACKNOWLEDGEMENT = SectionSpec(
    description="Signs off one finding.",
    keys={
        "change": Key(
            "The change's id, such as field_removed.", lambda node: values.label(node).lower(), required=True
        ),
        # The path is not checked, because it may name the field that this version removed.
        "field": Key("The field's dotted path. Leave it out for the whole contract.", values.exact_text, default=""),
        "reason": Key("Why it is safe.", values.text, required=True),
        "approved_by": Key("Who agreed.", values.label),
    },
    example="{change: field_removed, field: coupon, reason: Nobody reads it}",
    synonyms={"approver": "approved_by"},
)


def read_acknowledgements(contract: Section) -> Iterator[Acknowledgement]:
    for node in contract.items("acknowledge"):
        yield Acknowledgement(**Section(node, "acknowledge", ACKNOWLEDGEMENT, contract.problems).read_all())
