"""A contract on its way to being written down."""

from dataclasses import dataclass, field

from validator.contract.model import Rule
from validator.contract.shape import FieldPath, Shape


@dataclass(frozen=True)
class Request:
    name: str
    # Where the contract will be saved. None is standard output, beside which no schema can be saved.
    output: str | None
    limit: int | None


@dataclass
class Draft:
    # Where it came from, to end the sentence "Drafted from ...".
    origin: str
    # The fields to list.
    shape: Shape
    # Top-level keys other than the name, version, fields and rules.
    settings: dict[str, str | dict[str, str]] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    # Values that may be all that a field allows. Only its owner can know, so they go in a comment.
    seen_values: dict[FieldPath, list[str]] = field(default_factory=dict)
    # What the user has to know or look into.
    notes: list[str] = field(default_factory=list)
    # Schemas to save beside the contract, by relative path.
    files: dict[str, str] = field(default_factory=dict)
