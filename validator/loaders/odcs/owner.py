"""The owner, from a document's `team` and `support`."""

from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode
from validator.loaders.native.section import peek
from validator.loaders.odcs.entry import Draft, Entry


def read_owner(document: Entry) -> Draft | None:
    channels = {tool: _channel(document, tool) for tool in ("email", "slack")}
    team = _team(document.node("team")) or channels["email"] or channels["slack"]
    return {"team": team, **channels} if team else None


def _team(team: Node | None) -> str | None:
    """Its name, else a member who has not left, by choice an owner. In ODCS 3.0 the team is only its members."""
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
