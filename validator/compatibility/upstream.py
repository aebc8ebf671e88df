"""Whether the contracts that one derives from still offer what it relies on."""

from collections.abc import Iterator, Mapping

from validator.compatibility.diff.change import Change, ChangeId
from validator.contract.model import Contract
from validator.contract.shape import FieldType, Shape
from validator.errors import Problem, suggest

# For each type, the others that can hold all its values.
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
        yield Change(
            ChangeId.UPSTREAM_BROKEN, field, f"{problem.message[0].upper()}{problem.message[1:]}.", problem.place
        )


def upstream_problems(contract: Contract, others: Mapping[str, Contract]) -> Iterator[tuple[str, Problem]]:
    """By field. Its type is held against that of its namesake here, where there is one."""
    for upstream in contract.upstream:
        if (source := others.get(upstream.contract)) is None:
            continue
        for field in upstream.fields:
            offered, own = _declared(source, field), _declared(contract, field)
            if offered is None:
                clause, hint = f"has no field '{field}'", suggest(field, source.shape.paths)
            elif own and (misfit := _misfit(offered, own)):
                clause = f"has '{field}' as {misfit[0]}, and this contract as {misfit[1]}"
                hint = "Give it a type here that holds the upstream's values."
            else:
                continue
            message = f"version {source.version} of upstream '{source.name}' {clause}"
            yield field, Problem(upstream.place, message, hint)


def _declared(contract: Contract, field: str) -> Shape | None:
    path = contract.shape.paths.get(field)
    return contract.shape.at(path) if path else None


def _misfit(offered: Shape, own: Shape) -> tuple[str, str] | None:
    if own.type not in (offered.type, FieldType.ANY, *_FITS_IN.get(offered.type, ())):
        return offered.type, own.type
    inner = offered.element and own.element and _misfit(offered.element, own.element)
    return (f"{offered.type} of {inner[0]}", f"{own.type} of {inner[1]}") if inner else None
