"""Tracks Avro and Protobuf values that break the schema while the rest of the event stays readable.

A decoder tracks no path, because that would slow down every valid record. It leaves a `Fault` where the bad value
belongs, and `raise_faults` then searches the event for the paths.
"""

import sys
from dataclasses import dataclass
from typing import Any

from validator.formats.codec import DecodeError, SchemaMismatch
from validator.verdict import MAX_VIOLATIONS, Code, Violation, pointer

# These limit the number of values. Nulls take no bytes, so a few bytes could otherwise take seconds to decode.
FREE_VALUES = 100_000
VALUES_PER_BYTE = 16
# This limit is for a Python mapping, which has no size in bytes.
MAX_VALUES = 2**22

_FAULT_BYTES = 64

ABSENT: Any = object()


@dataclass(slots=True, eq=False)
class Fault:
    code: Code
    message: str
    # The value that the event holds once the fault is reported. With `ABSENT` the field is removed.
    stand_in: object


class PastLimit(Exception):
    """The record has more values, or takes more memory, than its `DecodeState` allows."""


class DecodeState:
    """Counts the faults, values and memory while one event is decoded."""

    __slots__ = ("faults", "memory_left", "values_left")

    def __init__(self, values_left: int, memory_left: int = sys.maxsize) -> None:
        self.values_left = values_left
        self.memory_left = memory_left
        self.faults = 0

    def fault(self, code: Code, message: str, stand_in: object = ABSENT) -> Fault:
        self.faults += 1
        self.memory_left -= _FAULT_BYTES
        if self.memory_left < 0:
            raise PastLimit
        # The message is interned, so that a million faults do not each hold a copy of it.
        return Fault(code, sys.intern(message), stand_in)


def too_many_values(limit: str = f"{MAX_VALUES:,} values") -> DecodeError:
    return DecodeError(Code.TOO_LARGE, f"expected at most {limit}, found more")


def raise_faults(event: Any) -> Any:
    """Replaces each fault in the event with its stand-in, and raises `SchemaMismatch` if there was one."""
    violations: list[Violation] = []
    total = 0

    def visit(container: Any, path: tuple[str | int, ...]) -> None:
        nonlocal total
        absent = []
        for key, value in container.items() if type(container) is dict else enumerate(container):
            while type(value) is Fault:
                total += 1
                if total <= MAX_VIOLATIONS:
                    violations.append(Violation(value.code, pointer((*path, key)[1:]), value.message))
                value = container[key] = value.stand_in
            if value is ABSENT:
                absent.append(key)
            elif type(value) in (dict, list):
                visit(value, (*path, key))
        for key in absent:
            del container[key]

    root = [event]
    visit(root, ())
    if violations:
        raise SchemaMismatch(root[0], violations, total)
    # No fault was left: its map key came again later, with a valid value.
    return root[0]
