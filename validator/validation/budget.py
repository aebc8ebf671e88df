"""Limits the work that one record can cause in rules and patterns.

Work is counted in steps, never in time, so a record gets the same verdict on every machine. A step takes about a
microsecond. The budget is found through a context variable, because the JSON Schema engine calls back into Python
with nothing but the value to check.
"""

from contextvars import ContextVar

MAX_STEPS = 1_000_000

_OPEN: ContextVar["Budget | None"] = ContextVar("budget", default=None)


class OutOfSteps(Exception):
    pass


class Budget:
    """Within `with Budget():`, all rules and patterns draw on this one budget."""

    __slots__ = ("_token", "matches", "steps_left")

    def __init__(self) -> None:
        self.steps_left = MAX_STEPS
        # The answer and the cost for each pattern and text so far. The answer is None if it cost too much to find.
        self.matches: dict[tuple[str, str], tuple[bool | None, int]] = {}

    def __enter__(self) -> "Budget":
        self._token = _OPEN.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _OPEN.reset(self._token)

    def spend(self, steps: int, reserve: int = 0) -> None:
        """Pays for work before it is done. Raises `OutOfSteps`, and takes nothing, if `reserve` would not be left."""
        if steps > self.steps_left - reserve:
            raise OutOfSteps
        self.steps_left -= steps


def current_budget() -> Budget:
    """The budget of the record that is being checked. Outside a record, each call gives a new one."""
    return _OPEN.get() or Budget()
