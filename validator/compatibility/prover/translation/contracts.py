"""Translates the fields of a whole contract, in any dialect, into a formula."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic import vocabulary as v
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, holds
from validator.compatibility.prover.translation.json_schemas import schema_formula
from validator.compatibility.prover.translation.shapes import shape_formula
from validator.compatibility.wire import filled_fields
from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract
from validator.contract.shape import EACH, FieldPath, Shape


def fields_formula(contract: Contract, *, warnings: bool = False) -> Formula:
    """Returns a formula that is true of every event whose fields are valid. For JSON, it is true of no other event."""
    if contract.format.needs_schema:
        return shape_formula(decoded(contract), warnings=warnings)
    source = schema_formula(contract.schema) if isinstance(contract.schema, JsonSchema) else TRUE
    return source & (TRUE if contract.declared is None else shape_formula(contract.declared, warnings=warnings))


def decoded(contract: Contract) -> Shape:
    """Returns the shape of an Avro or Protobuf contract's events after the decoder has filled in unset fields."""
    filled = set(filled_fields(contract))

    def with_filled(shape: Shape, path: FieldPath) -> Shape:
        return replace(
            shape,
            required=shape.required or path in filled,
            fields={name: with_filled(field, (*path, name)) for name, field in shape.fields.items()},
            element=shape.element and with_filled(shape.element, (*path, EACH)),
        )

    return with_filled(contract.shape, ())


def declared_formula(contract: Contract) -> Formula:
    """Returns the formula for the contract's own `fields`, which apply on top of its Avro or Protobuf schema."""
    return TRUE if contract.declared is None else shape_formula(contract.declared)


def only_declared(*formulas: Formula) -> Formula:
    """Returns the default assumption: where a contract names an object's fields, producers send no others.

    A field counts as declared if any branch of any of the formulas names it.
    """
    atoms = [each for each in _atoms(formulas) if each.kind in (f.Kind.OBJECT, f.Kind.ARRAY)]
    if not atoms:
        return TRUE
    return f.Deferred(f"declared {sorted(each.key for each in atoms)}", partial(_closed, atoms))


def _closed(atoms: list[f.Atom]) -> Formula:
    named: dict[str, list[Formula]] = {}
    for atom in atoms:
        if isinstance(atom, f.Has | f.Member):
            named.setdefault(atom.name, []).extend([atom.value] if isinstance(atom, f.Member) else [])
    general = [each for each in atoms if isinstance(each, f.Members) and each.value != FALSE]
    names = v.one_of_values(named)
    parts: list[Formula] = [
        f.Member(name, only_declared(*own, *(each.value for each in general if holds(each.keys, name))))
        for name, own in named.items()
    ]
    parts.append(f.Members(~names, only_declared(*(each.value for each in general))))
    items = (each.value for each in atoms if isinstance(each, f.Item | f.Items | f.Contains))
    parts.append(f.Items(only_declared(*items)))
    # An object with no declared field may hold any key, because it would be useless otherwise.
    if named:
        parts.append(v.only_keys(f.any_of((names, *(each.keys for each in general)))))
    return f.all_of(part for part in parts if getattr(part, "value", None) != TRUE)


def _atoms(formulas: Iterable[Formula]) -> list[f.Atom]:
    pending = list(dict.fromkeys(formulas))
    seen = set(pending)
    for formula in pending:
        match formula:
            case f.All(parts) | f.Some(parts) | f.Mention(parts):
                inner = parts
            case f.Not(atom):
                inner = (atom,)
            case f.Deferred():
                inner = (formula.target,)
            case _:
                continue
        pending += [each for each in inner if each not in seen]
        seen.update(inner)
    return [each for each in pending if isinstance(each, f.Atom)]
