"""Numbers that lie so close to a bound that a constraint and a rule can disagree about them.

The solver works with exact numbers. A rule rounds a `number` field to a double, so 10000000000000001 can meet
`event.x <= 1e16` and still break `maximum: 1e16`. Such numbers are therefore tried on the real validator.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction

from validator.compatibility.prover.logic.numbers import written
from validator.compatibility.prover.translation.rules import RuleLogic
from validator.compatibility.prover.translation.shapes import BOUNDS, NUMBERS
from validator.contract.shape import FieldPath, FieldType, Shape

# Far less than the distance from one double to the next, relative to their size.
_TINY = Fraction(1, 10**20)


def near_bounds(
    writer: Shape, reader: Shape, kept: Sequence[RuleLogic], demanded: Sequence[RuleLogic]
) -> Iterator[tuple[FieldPath, int | Decimal]]:
    """Values to try, for each `number` that a rule reads. `kept` are the writer's rules, `demanded` the reader's."""
    newly_read = {path for logic in demanded if not any(own.implies(logic) for own in kept) for path in logic.reads}
    for path in sorted(newly_read.union(*(logic.reads for logic in kept))):
        shapes = [shape for side in (writer, reader) if (shape := side.at(path)) and shape.type in NUMBERS]
        is_changed = path in newly_read or len({(shape.type, shape.constraints) for shape in shapes}) > 1
        if not is_changed or all(shape.type is not FieldType.NUMBER for shape in shapes):
            continue
        bounds = (getattr(shape.constraints, name) for shape in shapes for name in BOUNDS)
        for bound in dict.fromkeys(Fraction(each) for each in bounds if isinstance(each, Decimal)):
            # A whole number keeps all its digits even where a fraction is read as a double.
            for step in (abs(bound) * _TINY, 1) if abs(bound) >= 2**53 else (abs(bound) * _TINY,):
                yield from ((path, written(bound + sign * step)) for sign in (-1, 1))
