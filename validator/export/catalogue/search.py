"""What the search box looks through."""

import json
from collections.abc import Iterable, Iterator

from validator.export.catalogue.index import Entry, Index
from validator.export.catalogue.teams import teams_of
from validator.export.catalogue.text import anchor, visible
from validator.validation.fields.constraints import shown


def search_script(index: Index) -> str:
    """A script, since a page opened from disk may not fetch JSON."""
    items = [item for entry in index.contracts for item in _items(entry)]
    for team in teams_of(index):
        summary = ", ".join(entry.name for entry in team.owns)
        target = f"owners.html#{anchor(team.name, 'team')}"
        items.append(_item("owner", team.name, "", summary and f"Owns {summary}", target, [*team.slack, *team.email]))
    # With no `<`, it stays harmless even if a bundler moves it into the page.
    data = json.dumps(items, separators=(",", ":")).replace("<", "\\u003c")
    return f"window.catalogueItems = {data};\n"


def _items(entry: Entry) -> Iterator[list[str]]:
    name, page = entry.name, f"{entry.page}.html"
    yield _item("contract", name, "", entry.description, page, [entry.grain, entry.owner and entry.owner.team])
    for field in entry.fields:
        marks = (field.pii and "pii personal data", field.deprecated and "deprecated")
        words = [field.type, field.unit, *marks, *map(shown, field.allowed_values or ())]
        if field.path != f"{field.parent}[]" or field.description or field.allowed_values or any(marks):
            yield _item("field", field.path, name, field.description, f"{page}#{anchor(field.path, 'field')}", words)
    for it in entry.guarantees:
        kind = "rule" if it.type == "rule" else "check"
        target = f"{page}#{anchor(it.name, kind)}"
        yield _item(kind, it.name, name, it.summary or it.source, target, [it.description, it.source])
    for reader in (it for it in entry.consumers if it.kind == "consumer"):
        words = [reader.owner, *(node.name for node in reader.dbt)]
        yield _item("consumer", reader.name, name, None, f"{page}#{anchor(reader.name, reader.kind)}", words)


def _item(kind: str, name: str, within: str, summary: str | None, target: str, words: Iterable[object]) -> list[str]:
    hidden = " ".join(str(word) for word in words if word)
    return [kind, *map(visible, (name, within, summary or "", hidden)), target]
