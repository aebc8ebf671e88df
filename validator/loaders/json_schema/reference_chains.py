"""Refuses references that would judge one value for ever, or nearly so, without going into any of its parts."""

from collections.abc import Callable, Iterator

from validator.contract.json_schema import IN_PLACE, JsonSchema, Subschema, subschemas
from validator.errors import ContractError, Place, Problem

MAX_CHAIN = 64
MAX_APPLIED = 100_000


def check_chains(schema: JsonSchema, place_of: Callable[[Subschema], Place]) -> None:
    # For each subschema: the longest chain that starts at it, and how many subschemas it applies to one value.
    measured: dict[int, tuple[int, int]] = {}
    chain: list[int] = []

    def refusal(at: Subschema, message: str, hint: str) -> ContractError:
        return ContractError(Problem(place_of(at), message, hint))

    def measure(at: Subschema) -> tuple[int, int]:
        if id(at) in chain:
            message = "this schema refers back to itself without going into a field or an item, so it has no meaning"
            raise refusal(at, message, "Break the loop of '$ref's.")
        if id(at) not in measured and len(chain) <= MAX_CHAIN:
            chain.append(id(at))
            parts = [measure(part) for part in _in_place(schema, at)]
            chain.pop()
            measured[id(at)] = 1 + max((length for length, _ in parts), default=0), 1 + sum(size for _, size in parts)
        length, size = measured.get(id(at), (1, 1))
        if len(chain) + length > MAX_CHAIN:
            message = f"references and combinations nest deeper than the limit of {MAX_CHAIN} for one value"
            raise refusal(at, message, "Flatten them.")
        if size > MAX_APPLIED:
            message = f"this schema applies more than the limit of {MAX_APPLIED:,} subschemas to one value"
            raise refusal(at, message, "Refer to each shared part once.")
        return length, size

    for subschema in schema.walk():
        measure(subschema)


def _in_place(schema: JsonSchema, at: Subschema) -> Iterator[Subschema]:
    if isinstance(at, dict):
        yield from (child for keyword, child in subschemas(at) if keyword in IN_PLACE)
        if "$ref" in at:
            yield schema.resolve(at["$ref"])
