"""What an exporter gives, and the parts of a contract that no schema language has words for."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from io import StringIO

import msgspec
from ruamel.yaml import YAML, events
from ruamel.yaml.tag import Tag

from validator.contract.model import Contract, Envelope, Framing
from validator.contract.shape import FieldPath, dotted
from validator.files.documents.nodes import ListNode, MapNode, ScalarNode
from validator.validation.fields.constraints import shown

_JSON = msgspec.json.Encoder(decimal_format="number")
_SURELY_TEXT = re.compile(r"[A-Za-z_][\w./ ,()-]*", re.ASCII)
# YAML 1.1, which many tools still read, takes each of these for a boolean or null.
_WORDS = ("true", "false", "null", "yes", "no", "on", "off", "y", "n")


@dataclass(frozen=True)
class Export:
    text: str
    # A phrase for each thing that the contract says and the text does not.
    losses: tuple[str, ...] = ()


def field_loss(path: FieldPath, what: str) -> str:
    return f"field '{dotted(path)}': {what}" if path else f"the event: {what}"


def beyond_a_schema(contract: Contract) -> Iterator[str]:
    yield from (f"rule '{rule.name}'" for rule in contract.rules)
    yield from (f"quality check '{check.name}'" for check in contract.quality)
    if contract.envelope is not Envelope.NONE:
        yield f"the {contract.envelope} envelope: the schema is for the event inside it"
    if contract.framing is not Framing.NONE:
        yield f"the {contract.framing} framing"


def json_text(document: object) -> str:
    """A Decimal keeps its digits."""
    return msgspec.json.format(_JSON.encode(document), indent=2).decode() + "\n"


def yaml_text(document: object) -> str:
    """Plain data, in which a node of another document stands for itself as it was written."""
    yaml, output = YAML(typ="safe", pure=True), StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    start = (events.StreamStartEvent(), events.DocumentStartEvent())
    yaml.emit([*start, *_events(document), events.DocumentEndEvent(), events.StreamEndEvent()], output)
    return output.getvalue()


def _events(value: object) -> Iterator[events.Event]:
    if isinstance(value, MapNode | ListNode):
        value = value.entries if isinstance(value, MapNode) else value.items
    if isinstance(value, Mapping):
        yield events.MappingStartEvent(None, None, implicit=True, flow_style=False)
        for key, held in value.items():
            yield _scalar(key)
            yield from _events(held)
        yield events.MappingEndEvent()
    elif isinstance(value, list | tuple):
        flat = not any(isinstance(item, Mapping | MapNode | ListNode | list | tuple) for item in value)
        yield events.SequenceStartEvent(None, None, implicit=True, flow_style=flat)
        for item in value:
            yield from _events(item)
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
        elif not _SURELY_TEXT.fullmatch(text) or text.lower() in _WORDS:
            style = "'"
    return events.ScalarEvent(None, Tag(), (True, True, True), text, style=style)
