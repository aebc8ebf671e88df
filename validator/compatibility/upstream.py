"""Checks that a contract's upstream contracts still have the fields that it relies on."""

from collections.abc import Iterator, Mapping

from validator.compatibility.diff.change import Change
from validator.compatibility.rulebook import ChangeId
from validator.contract.model import Contract
from validator.contract.shape import FieldType, Shape
from validator.errors import Problem, suggest

# For each type, the other types that can hold all its values.
_FITS_IN = {
    FieldType.INTEGER: {FieldType.NUMBER, FieldType.DECIMAL},
    FieldType.NUMBER: {FieldType.DECIMAL},
    FieldType.DECIMAL: {FieldType.NUMBER},
    FieldType.UUID: {FieldType.STRING},
    FieldType.DATE: {FieldType.STRING},
    FieldType.TIMESTAMP: {FieldType.STRING},
}


def upstream_changes(contract: Contract, others: Mapping[str, Contract]) -> Iterator[Change]:
    for field, problem in upstream_problems(contract, others):
        summary = f"{problem.message[0].upper()}{problem.message[1:]}."
        yield Change(ChangeId.UPSTREAM_BROKEN, field, summary, problem.place)


def upstream_problems(contract: Contract, others: Mapping[str, Contract]) -> Iterator[tuple[str, Problem]]:
    """Yields each upstream field that is gone, or whose values this contract's field of that name cannot hold."""
    for upstream in contract.upstream:
        if (source := others.get(upstream.contract)) is None:
            continue
        for field in upstream.fields:
            offered, own = _declared(source, field), _declared(contract, field)
            if offered is None:
                clause, hint = f"has no field '{field}'", suggest(field, source.shape.paths)
            elif own and (mismatch := _type_mismatch(offered, own)):
                clause = f"has '{field}' as {mismatch[0]}, and this contract as {mismatch[1]}"
                hint = "Give it a type here that holds the upstream's values."
            else:
                continue
            message = f"version {source.version} of upstream '{source.name}' {clause}"
            yield field, Problem(upstream.place, message, hint)


def _declared(contract: Contract, field: str) -> Shape | None:
    path = contract.shape.paths.get(field)
    return contract.shape.at(path) if path else None


def _type_mismatch(offered: Shape, own: Shape) -> tuple[str, str] | None:
    """Returns the names of the two types if `own` cannot hold every value of `offered`."""
    if own.type not in (offered.type, FieldType.ANY, *_FITS_IN.get(offered.type, ())):
        return offered.type, own.type
    inner = offered.element and own.element and _type_mismatch(offered.element, own.element)
    return (f"{offered.type} of {inner[0]}", f"{own.type} of {inner[1]}") if inner else None
