"""What the exporters share: their result, the wording of what an export loses, and JSON output."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from validator.contract.model import Contract, Envelope, Framing
from validator.contract.schema_rules import RuleKind, label_of
from validator.contract.shape import FieldPath, dotted
from validator.validation.schema_rules import graph_of, may_have_rules

_JSON = msgspec.json.Encoder(decimal_format="number")


@dataclass(frozen=True)
class Export:
    text: str
    # Each thing that the contract says and the text cannot.
    losses: tuple[str, ...] = ()


def field_loss(path: FieldPath, what: str) -> str:
    return f"field '{dotted(path)}': {what}" if path else f"the event: {what}"


def non_schema_losses(contract: Contract, *, keeps_source: bool = False) -> Iterator[str]:
    yield from (f"rule '{rule.name}'" for rule in contract.rules)
    conditions = contract.subject_rules.conditions if contract.subject_rules else ()
    yield from (f"the subject's rule '{rule.name}'" for rule in conditions)
    if contract.schema is not None and may_have_rules(contract.schema):
        # An export that is the source schema itself keeps the rules in it.
        rules = graph_of(contract.schema).rules()
        lost = (label_of(it.name, path) for path, it in rules if not (keeps_source and it.kind is RuleKind.INLINE))
        yield from (f"rule '{name}'" for name in dict.fromkeys(lost))
    yield from (f"quality check '{check.name}'" for check in contract.quality)
    if contract.envelope is not Envelope.NONE:
        yield f"the {contract.envelope} envelope: the schema is for the event inside it"
    if contract.framing is not Framing.NONE:
        yield f"the {contract.framing} framing"


def json_text(document: object) -> str:
    """Writes indented JSON, in which a Decimal keeps its digits."""
    return msgspec.json.format(_JSON.encode(document), indent=2).decode() + "\n"
