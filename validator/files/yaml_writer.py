"""Writes YAML for people to read, which loads back the same under YAML 1.1 and 1.2."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from io import StringIO
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.emitter import Emitter
from ruamel.yaml.error import CommentMark
from ruamel.yaml.tag import Tag
from ruamel.yaml.tokens import CommentToken

from validator.files.documents.nodes import ListNode, MapNode, ScalarNode
from validator.validation.fields.constraints import shown

# Text that can go without quotes: a name, a path or a phrase.
_PLAIN = re.compile(r"(?:[A-Za-z_/]|\.\.?/)[\w./ ,()-]*", re.ASCII)
# YAML 1.1, which many tools still read, takes each of these for a boolean or null.
_WORDS = ("true", "false", "null", "yes", "no", "on", "off", "y", "n")


@dataclass(frozen=True)
class Inline:
    """A mapping to write on one line, as `{a: 1}`, with any comment lines below it."""

    entries: Mapping[str, object]
    comment: Sequence[str] = ()


class _Emitter(Emitter):
    def write_double_quoted(self, text: Any, split: bool = True) -> None:
        # ruamel.yaml would write invisible characters, such as a change of writing direction, as they are.
        self.allow_unicode = text.replace("\n", "").isprintable()
        super().write_double_quoted(text, split)
        self.allow_unicode = True


def yaml_text(document: object) -> str:
    """Writes plain data. It may contain `Inline` mappings, and parsed nodes, whose numbers keep their digits."""
    yaml, output = YAML(typ="safe", pure=True), StringIO()
    yaml.Emitter, yaml.width = _Emitter, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    start = (events.StreamStartEvent(), events.DocumentStartEvent())
    yaml.emit([*start, *_events(document, ""), events.DocumentEndEvent(), events.StreamEndEvent()], output)
    return output.getvalue()


def _events(value: object, indent: str) -> Iterator[events.Event]:
    inline = value if isinstance(value, Inline) else None
    if isinstance(value, Inline | MapNode | ListNode):
        value = value.items if isinstance(value, ListNode) else value.entries
    if isinstance(value, Mapping):
        yield events.MappingStartEvent(None, None, implicit=True, flow_style=bool(inline))
        for key, item in value.items():
            yield _scalar(key)
            yield from _events(item, indent + "  ")
        below = "".join(f"\n{indent}{line}" for line in inline.comment) if inline else ""
        yield events.MappingEndEvent(comment=[CommentToken(below, CommentMark(0)), None] if below else None)
    elif isinstance(value, list | tuple):
        flat = not any(isinstance(item, Mapping | Inline | MapNode | ListNode | list | tuple) for item in value)
        yield events.SequenceStartEvent(None, None, implicit=True, flow_style=flat)
        for item in value:
            yield from _events(item, indent + "  ")
        yield events.SequenceEndEvent()
    else:
        yield _scalar(value)


def _scalar(value: object) -> events.ScalarEvent:
    style = None
    if isinstance(value, ScalarNode) and not isinstance(value.value, str):
        text = value.text or "null"
    elif value is None or isinstance(value, int | float | Decimal):
        text = "null" if value is None else shown(value)
    else:
        text = value.text if isinstance(value, ScalarNode) else str(value)
        if not text.replace("\n", "").isprintable():
            style = '"'
        elif "\n" in text:
            style = '"' if text[0].isspace() or text.endswith("\n\n") else "|"
        elif not _PLAIN.fullmatch(text) or text.lower() in _WORDS:
            style = "'"
    return events.ScalarEvent(None, Tag(), (True, True, True), text, style=style)
