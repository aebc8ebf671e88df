"""Runs the same input through the compiled code and through plain Python, and asserts that they agree."""

import ctypes
import os
from contextlib import contextmanager

import pytest

from tests.support.tools import Missing
from validator import _speedups
from validator.formats.faults import ABSENT
from validator.validation.checker import Checker
from validator.verdict import CLEAN

_PROCESS = ctypes.CDLL(None) if os.name == "posix" else None
# This is true under `make test-asan`.
UNDER_SANITIZER = hasattr(_PROCESS, "__asan_poison_memory_region")


def need_compiled_code():
    if not _speedups.load("checks"):
        hint = "unset VALIDATOR_NO_SPEEDUPS, or install a C compiler and Python's headers and then delete .venv"
        raise Missing("the compiled modules", hint)


@contextmanager
def without_compiled_code():
    """Decoders and checks that are built inside this context use no compiled code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VALIDATOR_NO_SPEEDUPS", "1")
        yield


@contextmanager
def _end_guarded(data):
    """Makes AddressSanitizer report a read of the NUL that Python keeps after `data`, which it would allow."""
    # Python shares the shortest bytes objects with the rest of the process.
    if not UNDER_SANITIZER or len(data) < 2:
        yield
        return
    nul = ctypes.c_void_p(ctypes.cast(data, ctypes.c_void_p).value + len(data))
    _PROCESS.__asan_poison_memory_region(nul, ctypes.c_size_t(1))
    try:
        yield
    finally:
        _PROCESS.__asan_unpoison_memory_region(nul, ctypes.c_size_t(1))


class DecoderTwins:
    """An Avro or Protobuf decoder's compiled reader, and the same decoder in plain Python."""

    def __init__(self, make_decoder):
        self._reader = make_decoder()._compiled
        with without_compiled_code():
            self._decoder = make_decoder()

    def agree_on(self, data, start=0):
        """Returns whether the compiled reader read the event. If it did, Python must give the same one."""
        with _end_guarded(data):
            event = self._reader.try_decode(data, start) if self._reader else ABSENT
        # Comparing as text tells 1 from 1.0 and True, checks the order of keys, and makes NaN equal to itself.
        assert event is ABSENT or repr(event) == repr(self._decoder.decode(data, start)), data
        return event is not ABSENT


class JsonTwins:
    """A JSON contract's streaming validator, asked for some top-level `fields`, and its checker in plain Python."""

    def __init__(self, contract, fields=()):
        self._fields = fields
        self._validate = Checker(contract).streaming_validator([(name,) for name in fields])
        with without_compiled_code():
            self._checker = Checker(contract)

    def agree_on(self, value):
        """Returns whether the streaming validator accepted the record by itself, which shows in a shorter event."""
        with _end_guarded(value):
            part, verdict = self._validate(value, None)
        # The fast checks are built on first use.
        with without_compiled_code():
            whole, expected = self._checker.decode_and_check(value)
        assert verdict == expected, value
        if verdict is not CLEAN or not isinstance(whole, dict):
            return False
        assert [repr(part.get(name, ...)) for name in self._fields] == [
            repr(whole.get(name, ...)) for name in self._fields
        ]
        return len(part) < len(whole)
