# cython: language_level=3
# distutils: extra_compile_args = -g0
"""Orders timestamps without reading them, where that can be done. Plain Python, which Cython also compiles."""

from typing import Any

from validator.contract.timestamps import Instant
from validator.validation.cel.projection import exact_timestamp_order

# With nine digits of a second. Further ones are dropped, so they must not count.
_LONGEST_IN_UTC = len("2025-03-01T08:00:00.123456789Z")


def timestamp_order(left: Any, right: Any) -> Any:
    """Negative, zero or positive, for two values that are known to be valid timestamps."""
    if type(left) is str and type(right) is str:
        first: str = left
        second: str = right
        is_alike = len(first) == len(second) <= _LONGEST_IN_UTC and first[10] == second[10]
        # A leap second does not sort as text, since it equals the first second of the next minute.
        if is_alike and first[-1] == second[-1] == "Z" and first[17] != "6" and second[17] != "6":
            return 1 if first > second else 0 if first == second else -1
    elif type(left) is Instant and type(right) is Instant:
        return left.nanos - right.nanos
    return exact_timestamp_order(left, right)
