"""Renders the index as the files of a site."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from importlib.resources import files
from typing import Any

from jinja2 import BaseLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from validator.errors import counted
from validator.export.catalogue import layout, text, wording
from validator.export.catalogue.index import Entry, Field, Index, teams_of
from validator.export.catalogue.layout import around, overview
from validator.export.catalogue.text import anchor, visible
from validator.export.output import json_text
from validator.validation.fields.constraints import shown

INDEX_FILE = "index.json"
PAGE_SUFFIXES = (".html", ".md", ".svg")
_ASSETS = ("catalogue.css", "catalogue.js", "icon.svg")


def site_files(index: Index) -> dict[str, str]:
    """Returns the text of each file by its path in the output folder."""
    html, markdown = _environment(index, text.visible), _environment(index, text.markdown)
    entries = {entry.name: entry for entry in index.contracts}
    made = {INDEX_FILE: json_text(index), "assets/search.js": search_script(index)}
    made |= {f"assets/{name}": files(__package__).joinpath("assets", name).read_text("utf-8") for name in _ASSETS}
    for name in ("index.html", "owners.html", "deprecations.html"):
        made[name] = html.get_template(name).render(root="", picture=overview(entries))
    made["README.md"] = markdown.get_template("index.md").render()
    for entry in index.contracts:
        known = {"entry": entry, "picture": around(entry, entries), "root": "../"}
        made[f"{entry.page}.html"] = html.get_template("contract.html").render(known)
        made[f"{entry.page}.svg"] = html.get_template("picture.svg").render(known, standalone=True)
        made[f"{entry.page}.md"] = markdown.get_template("contract.md").render(known, linked=True)
    return made


def markdown_document(index: Index) -> str:
    """Renders every contract in one document, with no links to other files."""
    template = _environment(index, text.markdown).get_template("contract.md")
    return "\n".join(template.render(entry=entry, linked=False) for entry in index.contracts)


def template_environment(loader: BaseLoader, escape: Callable[[str], str] = text.visible) -> Environment:
    """Sets up Jinja to pass every printed value through `escape`, so that no template can forget it."""
    environment = Environment(
        loader=loader,
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else escape(shown(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(sentences=wording.SENTENCES)
    environment.filters.update(
        anchor=text.anchor,
        code=lambda value: text.markdown_code(shown(value)),
        counted=counted,
        limits=lambda field: list(wording.limits(field)),
        presence=wording.presence,
        rows=_rows,
    )
    environment.tests["address"] = re.compile(r"[\w.+-]+@[\w.-]+", re.ASCII).fullmatch
    return environment


def _environment(index: Index, escape: Callable[[str], str]) -> Environment:
    environment = template_environment(PackageLoader(__package__), escape)
    deprecations = [(entry, field) for entry in index.contracts for field in entry.deprecations]
    shared: dict[str, Any] = {
        "index": index,
        "entries": {entry.name: entry for entry in index.contracts},
        "teams": teams_of(index),
        "deprecations": sorted(deprecations, key=lambda it: _deadline(it[1])),
        "layout": layout,
    }
    environment.globals.update(shared)
    return environment


def _deadline(field: Field) -> date:
    return (field.deprecated and field.deprecated.remove_after) or date.max


def _rows(entry: Entry) -> list[tuple[Field, str]]:
    """Pairs each field with its type in words. An array's items get a row only if they have more than a type."""
    by_path = {field.path: field for field in entry.fields}

    def type_of(field: Field) -> str:
        items = by_path.get(f"{field.path}[]")
        return f"{field.type} of {type_of(items)}" if items else field.type

    def has_row(it: Field) -> bool:
        said = (it.description, it.unit, it.pii, it.allowed_values, it.constraints, it.deprecated, it.nullable)
        return it.path != f"{it.parent}[]" or any(said) or it.encoding is not None

    return [(field, type_of(field)) for field in entry.fields if has_row(field)]


def search_script(index: Index) -> str:
    """Writes the data for the search box as a script, since a page opened from disk may not fetch JSON."""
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
