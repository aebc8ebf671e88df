"""Limits what one request can cost, since many users share the console. The command line has none of these limits."""

from collections.abc import Iterable, Sequence

from validator.errors import Place, Problem, UsageError
from validator.validation.cel.syntax import DYN, Loop, Node, walk
from validator.validation.cel.type_check import check

MAX_BODY_BYTES = 1024 * 1024
MAX_LENGTH = 1000
MAX_VALUES = 20
MAX_LOOPS = 3

_USE_THE_COMMAND = "Simplify it, or use `validator quarantine`, which has no such limit."


def require_short(flag: str, texts: Sequence[str]) -> None:
    if len(texts) > MAX_VALUES or any(len(text) > MAX_LENGTH for text in texts):
        message = f"the console takes at most {MAX_VALUES} of these, of {MAX_LENGTH:,} characters each"
        raise UsageError(Problem(Place(flag), message, _USE_THE_COMMAND))


def require_cheap(flag: str, expressions: Iterable[str]) -> None:
    """Refuses expressions that could use up the whole budget of steps on every record."""
    for text in expressions:
        # An expression with a mistake is reported later, by the code that runs it.
        tree, _ = check(text, dict.fromkeys(("raw", "event", "value", "key", "headers"), DYN))
        loops = _loops(tree)
        if len(loops) > MAX_LOOPS or any(_loops(it.condition) or _loops(it.result) for it in loops):
            message = f"the console runs at most {MAX_LOOPS} loops in an expression, and none inside another"
            raise UsageError(Problem(Place(flag), message, _USE_THE_COMMAND))


def _loops(node: Node | None) -> list[Loop]:
    return [] if node is None else [it for it in walk(node) if isinstance(it, Loop)]
