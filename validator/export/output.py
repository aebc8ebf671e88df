"""What an exporter gives, and the parts of a contract that no schema language has words for."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from validator.contract.model import Contract, Envelope, Framing
from validator.contract.shape import FieldPath, dotted

_JSON = msgspec.json.Encoder(decimal_format="number")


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
