"""Rewrites one table of a document as a draft in our own format."""

from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode
from validator.loaders.native import values
from validator.loaders.native.section import SectionSpec, peek, subject_of
from validator.loaders.native.values import InvalidValue, quoted
from validator.loaders.odcs.entry import DESCRIPTIVE, Draft, Entry, text_node
from validator.loaders.odcs.field_types import has_unenforced_size
from validator.loaders.odcs.links import read_relationships, read_service_levels
from validator.loaders.odcs.properties import CONTAINERS, Column, Properties
from validator.loaders.odcs.quality import Quality

_TABLE = SectionSpec(
    (
        *(*DESCRIPTIVE, "logicalType", "physicalType", "physicalName", "businessName", "synonyms", "deprecated"),
        *("dataGranularityDescription", "properties", "relationships", "quality", "context"),
    ),
    "{name: orders, properties: [{name: order_id, logicalType: string}]}",
)


def draft_table(document: Entry, node: Node, tables: list[Node]) -> Draft:
    table = document.child(node, _TABLE, subject_of("table", node))
    own = document.own_keys() | table.own_keys()
    # MessagePack has no framing to state, so a server's format says all there is to know.
    if (formats := _server_formats(document)) and set(formats) <= {"msgpack", "messagepack"}:
        own = {"format": "msgpack"} | own
    properties = Properties(
        dates_hold_times=document.text("apiVersion").lstrip("v").startswith("3.0"),
        is_avro=getattr(own.get("format"), "text", "").lower() == "avro" and "schema" not in own,
    )
    fields = properties.read(table)
    quality = Quality(table, properties)
    for column in properties.columns:
        if column.entry.get("unique", values.flag):
            quality.add(column.entry, {"type": "uniqueness", "column": column.name})
        quality.read(column.entry, column)
        read_relationships(quality, column.entry, column, tables)
    quality.read(table, None)
    read_relationships(quality, table, None, tables)
    read_service_levels(quality, document, tables)

    about = document.node("description")
    _note_unenforced(document, table, properties, own)
    return {
        "name": text_node(table.require("name", values.text) or "?", table.place),
        "description": table.text("description") or document.text("description") or (about and peek(about, "purpose")),
        "grain": table.text("dataGranularityDescription") or None,
        "owner": read_owner(document),
        "fields": fields or None,
        "primary_key": _primary_key(properties.columns) or None,
        "schedule": _schedule(quality.scheduled),
        "x-domain": document.node("domain"),
        "x-tags": [*document.items("tags"), *table.items("tags")] or None,
        **own,
        "quality": _completed(quality.checks, own.get("quality")),
    }


def _primary_key(columns: list[Column]) -> list[str]:
    keyed = [column for column in columns if column.entry.get("primaryKey", values.flag)]
    if odd := [column for column in keyed if column.type in CONTAINERS or not column.is_single]:
        for column in keyed:
            column.draft["required"] = True
        message = "it is not one value, so the key's properties are only required"
        odd[0].entry.skip("primaryKey", message, "Make the key of properties that hold one value an event.")
        return []
    positions = {column.name: column.entry.get("primaryKeyPosition", values.number) or -1 for column in keyed}
    return sorted(positions, key=lambda name: (positions[name] < 0, positions[name]))


def _schedule(rules: list[Entry]) -> Draft | None:
    """Returns the first rule's schedule, because a contract has one schedule for all its checks."""
    chosen = None
    for rule in rules:
        try:
            stated = values.cron(text_node(rule.text("schedule"), rule.place))
        except InvalidValue:
            stated = None
        chosen = chosen or stated
        if stated is None or stated != chosen:
            message = f"the schedule {quoted(rule.text('schedule'))} is not followed"
            rule.skip("schedule", message, "Give the table's rules one schedule, as five cron fields.")
    return {"cron": chosen} if chosen else None


def _completed(checks: list[Draft], own: Node | None) -> list[Draft | Node]:
    """Merges in the `quality` of our custom property. Each entry extends the check of its name, or is a new check."""
    completed: list[Draft | Node] = []
    for node in own.items if isinstance(own, ListNode) else [own] if own else []:
        name = peek(node, "name")
        check = next((it for it in checks if name and getattr(it.get("name"), "text", None) == name), None)
        checks = [other for other in checks if other is not check]
        if check and isinstance(node, MapNode):
            completed.append(check | node.entries)
        # An entry with only a name just fixes its check's position. If that rule was deleted, it is dropped.
        elif not (isinstance(node, MapNode) and node.entries.keys() == {"name"}):
            completed.append(node)
    return [*completed, *checks]


def _note_unenforced(document: Entry, table: Entry, properties: Properties, own: Draft) -> None:
    if sized := [column for column in properties.columns if has_unenforced_size(column.entry)]:
        names = ", ".join(column.name for column in sized[:5]) + (f" and {len(sized) - 5} more" * (len(sized) > 5))
        message = f"the size in 'physicalType' is not checked where there is a 'logicalType' ({names})"
        table.skip("properties", message, "State it in 'logicalTypeOptions', such as 'maxLength'.")
    if table.get("deprecated", values.flag):
        table.skip("deprecated", "a deprecated table is checked like any other", "Deprecate its properties.")
    if "format" in own or "schema" in own:
        return
    formats = _server_formats(document)
    if stated := next((it for it in formats if it != "json"), None):
        message = f"the server's format is {quoted(stated)}, but with no framing stated records are read as JSON"
        keys = f"format: {'protobuf' if 'proto' in stated else 'avro'}, framing: confluent"
        hint = f"Add the custom property {{property: validator, value: {{{keys}}}}}, or state 'format: json' there."
        document.skip("servers", message, hint)
        if "json" not in formats:
            document.findings.topic_problem = document.findings.unenforced[-1]


def _server_formats(document: Entry) -> list[str]:
    servers = [server for server in document.items("servers") if peek(server, "type") == "kafka"]
    return [(peek(server, "format") or "json").lower() for server in servers]


def read_owner(document: Entry) -> Draft | None:
    channels = {tool: _channel(document, tool) for tool in ("email", "slack")}
    team = _team(document.node("team")) or channels["email"] or channels["slack"]
    return {"team": team, **channels} if team else None


def _team(team: Node | None) -> str | None:
    """Returns the team's name, else a current member, preferably an owner. In ODCS 3.0 a team has only members."""
    if isinstance(team, ScalarNode):
        return team.text
    if isinstance(team, MapNode) and (name := peek(team, "name")):
        return name
    members = team.entries.get("members") if isinstance(team, MapNode) else team
    staying = [it for it in members.items if not peek(it, "dateOut")] if isinstance(members, ListNode) else []
    staying.sort(key=lambda member: "owner" not in (peek(member, "role") or "").lower())
    return next(filter(None, (peek(member, "username") or peek(member, "name") for member in staying)), None)


def _channel(document: Entry, tool: str) -> str | None:
    for node in document.items("support"):
        channel, url = peek(node, "channel") or "", peek(node, "url") or ""
        if tool == "email":
            address = url.removeprefix("mailto:") if url.startswith("mailto:") else channel
            if "@" in address.strip("@") and "/" not in address:
                return address
        elif channel and (peek(node, "tool") or "").lower() == tool:
            return channel
    return None
