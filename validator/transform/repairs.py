"""Repairs a record before it is validated again, with CEL expressions or with the user's Python function."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from validator.contract.model import Contract
from validator.contract.shape import Shape
from validator.errors import Place, Problem, UsageError
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.edits import DROP, Edit, EditPath, Unwritable, edits_between
from validator.formats.json.values import shape_at
from validator.formats.writer_schemas import SchemaId
from validator.records import Headers
from validator.transform.paths import ABSENT, FieldPath, value_at
from validator.transform.rewriting import Rewriter
from validator.validation.cel import ErrorValue, Expression, with_decimals
from validator.validation.checker import NO_EVENT


class RepairFailed(Exception):
    """The repair does not work on this record. The message says why, and holds no payload value."""


@dataclass(frozen=True)
class Function:
    """The user's `--repair` function, with the name that it was given by."""

    name: str
    call: Callable[[Any], Any]


class Repair:
    """One command's repairs. The function runs first, then every `--set`, and then every `--drop`.

    All expressions see the same event, so their order does not matter.
    """

    def __init__(
        self,
        sets: Sequence[str],
        drops: Sequence[str],
        function: Function | None,
        schema_id: SchemaId | None,
        options: ReadOptions,
    ) -> None:
        """Parses the paths and compiles the expressions. Raises `UsageError`."""
        self._sets = [_assignment(text) for text in sets]
        self._drops = [FieldPath.parse(text.strip(), "--drop") for text in drops]
        self._function = function
        self._schema_id = schema_id
        self._options = options
        self._rewriters: dict[tuple[str, str], Rewriter] = {}
        # These describe the repair. There are none if there is nothing to do.
        self.steps = (
            *([f"repair {function.name}"] if function else []),
            *(f"set {target.text}" for target, _ in self._sets),
            *(f"drop {target.text}" for target in self._drops),
            *([] if schema_id is None else [f"schema-id {schema_id}"]),
        )

    def apply(self, contract: Contract, value: bytes, headers: Headers) -> tuple[bytes, Headers]:
        """Returns the new value and headers. Raises `RepairFailed`, or `UsageError` if the schema id is unusable."""
        if (rewriter := self._rewriters.get((contract.name, contract.version))) is None:
            rewriter = Rewriter(contract, self._options, self._schema_id)
            self._rewriters[contract.name, contract.version] = rewriter
        written: tuple[bytes, Headers | None] = value, headers
        try:
            if self._function is not None:
                written = _call_function(self._function, rewriter, value, headers)
            if self._sets or self._drops or self._function is None:
                written = rewriter.rewrite_from(*written, lambda raw: self._edits(raw, contract.shape))
        except DecodeError as error:
            raise RepairFailed(f"it holds no event to repair: {error}") from None
        except Unwritable as error:
            raise RepairFailed(f"it cannot hold the repair: {error}") from None
        except RecursionError:
            raise RepairFailed("the repaired event nests too deeply") from None
        return written[0], written[1] or ()

    def _edits(self, raw: Any, shape: Shape) -> list[Edit]:
        raw, edits = with_decimals(raw, shape), []
        for target, expression in self._sets:
            for place in target.expand(raw):
                old = value_at(raw, place)
                new = expression.evaluate({"raw": raw, "value": None if old is ABSENT else old}, shape_at(shape, place))
                if isinstance(new, ErrorValue):
                    raise RepairFailed(f"--set {target.text}: {new.reason}")
                edits.append(Edit(place, new))
        dropped = {place for target in self._drops for place in target.expand(raw)}
        # Items are dropped from the back, since dropping one shifts those after it.
        return edits + [Edit(place, DROP) for place in sorted(dropped, key=_order, reverse=True)]


def _assignment(text: str) -> tuple[FieldPath, Expression]:
    path, _, expression = text.partition("=")
    if not expression.strip():
        hint = "Write PATH=EXPRESSION, such as 'total=decimal(raw.total)'."
        raise UsageError(Problem(Place("--set"), f"'{text}' has no expression", hint))
    return FieldPath.parse(path.strip(), "--set"), Expression(expression, ("raw", "value"), Place("--set"))


def _order(place: EditPath) -> list[tuple[int, str]]:
    return [(step, "") if isinstance(step, int) else (-1, step) for step in place]


def _call_function(
    function: Function, rewriter: Rewriter, value: bytes, headers: Headers
) -> tuple[bytes, Headers | None]:
    try:
        raw = rewriter.raw(value, headers)
    except DecodeError:
        raw = NO_EVENT
    given = value if raw is NO_EVENT else deepcopy(raw)
    try:
        new = function.call(given)
    except Exception as error:
        # The exception's message is left out, because it could quote the payload.
        raise RepairFailed(f"{function.name} raised {type(error).__name__}") from None
    if isinstance(new, bytes):
        return new, headers
    if not isinstance(new, Mapping | list):
        raise RepairFailed(f"{function.name} returned {'None' if new is None else 'neither an event nor bytes'}")
    if raw is NO_EVENT:
        return rewriter.write(new, headers)
    return rewriter.rewrite(value, headers, edits_between(raw, new))
