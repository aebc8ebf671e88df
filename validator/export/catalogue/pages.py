"""Renders the index as the files of a site."""

import re
from collections.abc import Callable
from datetime import date
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from validator.export.catalogue import layout, text, wording
from validator.export.catalogue.index import Entry, Field, Index
from validator.export.catalogue.pictures import around, overview
from validator.export.catalogue.search import search_script
from validator.export.catalogue.teams import teams_of
from validator.export.output import json_text
from validator.validation.fields.constraints import counted, shown

INDEX_FILE = "index.json"
PAGE_SUFFIXES = (".html", ".md", ".svg")
_ASSETS = ("catalogue.css", "catalogue.js", "icon.svg")


def site_files(index: Index) -> dict[str, str]:
    """By path in the output folder."""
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
    """Every contract, with no links to other files."""
    template = _environment(index, text.markdown).get_template("contract.md")
    return "\n".join(template.render(entry=entry, linked=False) for entry in index.contracts)


def _environment(index: Index, spell: Callable[[str], str]) -> Environment:
    """Every value that a template prints goes through `spell`, so none can be forgotten."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else spell(shown(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    deprecations = [(entry, field) for entry in index.contracts for field in entry.deprecations]
    shared: dict[str, Any] = {
        "index": index,
        "entries": {entry.name: entry for entry in index.contracts},
        "paths": {entry.name: {field.path for field in entry.fields} for entry in index.contracts},
        "teams": teams_of(index),
        "deprecations": sorted(deprecations, key=lambda it: _deadline(it[1])),
        "sentences": wording.SENTENCES,
        "layout": layout,
    }
    environment.globals.update(shared)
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


def _deadline(field: Field) -> date:
    return (field.deprecated and field.deprecated.remove_after) or date.max


def _rows(entry: Entry) -> list[tuple[Field, str]]:
    """Each field with its type in words. An array's items get a row only if there is more to say than their type."""
    by_path = {field.path: field for field in entry.fields}

    def type_of(field: Field) -> str:
        items = by_path.get(f"{field.path}[]")
        return f"{field.type} of {type_of(items)}" if items else field.type

    def is_told(it: Field) -> bool:
        said = (it.description, it.unit, it.pii, it.allowed_values, it.constraints, it.deprecated, it.nullable)
        return it.path != f"{it.parent}[]" or any(said) or it.encoding is not None

    return [(field, type_of(field)) for field in entry.fields if is_told(field)]
