"""Limits the work that one record can cause in rules and patterns.

Work is counted in steps, never in time, so a record gets the same verdict on every machine. A step takes about a
microsecond. The budget is found through a context variable, because the JSON Schema engine calls back into Python
with nothing but the value to check.
"""

from contextvars import ContextVar

MAX_STEPS = 1_000_000

_CURRENT: ContextVar["Budget | None"] = ContextVar("budget", default=None)


class OutOfSteps(Exception):
    pass


class Budget:
    """The steps that one record has left. Inside `with Budget():`, all rules and patterns draw on them."""

    __slots__ = ("_token", "matches", "steps_left")

    def __init__(self) -> None:
        self.steps_left = MAX_STEPS
        # This caches the result and the cost of each pattern on each text. The result is None if it cost too much.
        self.matches: dict[tuple[str, str], tuple[bool | None, int]] = {}

    def __enter__(self) -> "Budget":
        self._token = _CURRENT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._token)

    def spend(self, steps: int, reserve: int = 0) -> None:
        """Charges for work in advance. Raises `OutOfSteps`, and charges nothing, if `reserve` would not be left."""
        if steps > self.steps_left - reserve:
            raise OutOfSteps
        self.steps_left -= steps


def current_budget() -> Budget:
    """Returns the budget of the record that is being checked. Outside a check, each call returns a new one."""
    return _CURRENT.get() or Budget()
