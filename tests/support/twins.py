"""Runs the same input through the compiled code and through plain Python, and asserts that they agree."""

import ctypes
import os
from contextlib import contextmanager

import pytest

from tests.support.gates import FakeClock
from tests.support.tools import Missing
from validator import _speedups
from validator.formats.codec import ReadOptions
from validator.formats.faults import ABSENT
from validator.gate.partition_router import RoutePolicy
from validator.gate.router import Router
from validator.gate.session import Batch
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
        self._compiled = make_decoder().compiled
        with without_compiled_code():
            self._decoder = make_decoder()

    def agree_on(self, data, start=0):
        """Returns whether the compiled reader read the event. If it did, Python must give the same one."""
        with _end_guarded(data):
            event = self._compiled.reader.try_decode(data, start) if self._compiled else ABSENT
        # Comparing as text tells 1 from 1.0 and True, checks the order of keys, and makes NaN equal to itself.
        assert event is ABSENT or repr(event) == repr(self._decoder.decode(data, start)), data
        return event is not ABSENT


class StreamingTwins:
    """A contract's streaming validator, asked for some top-level `fields`, and its checker in plain Python."""

    def __init__(self, contract, fields=(), schemas=None):
        self._fields, self._fallbacks = fields, 0
        checker = Checker(contract, ReadOptions(schemas=schemas))
        decode_and_check = checker.decode_and_check

        def fall_back(*record):
            self._fallbacks += 1
            return decode_and_check(*record)

        checker.decode_and_check = fall_back
        self._validate = checker.streaming_validator([(name,) for name in fields])
        with without_compiled_code():
            self._checker = Checker(contract, ReadOptions(schemas=schemas))

    def agree_on(self, value, headers=None):
        """Returns whether the streaming validator accepted the record by itself."""
        self._fallbacks = 0
        with _end_guarded(value):
            part, verdict = self._validate(value, headers)
        # The fast checks are built on first use.
        with without_compiled_code():
            whole, expected = self._checker.decode_and_check(value, headers)
        assert verdict == expected, value
        if not verdict.valid or not isinstance(whole, dict):
            return False
        assert [repr(part.get(name, ...)) for name in self._fields] == [
            repr(whole.get(name, ...)) for name in self._fields
        ]
        return verdict is CLEAN and not self._fallbacks


class RouterTwins:
    """A router with every fast path, and one that takes each record through `_route_record` in plain Python."""

    def __init__(self, make_validator):
        policy = RoutePolicy(source="raw", valid="good", quarantine="bad", stamp=True, version_wait_seconds=0)
        self.validator = make_validator()
        self._fast = Router(policy, self.validator, FakeClock())
        with without_compiled_code():
            self._plain = Router(policy, make_validator(), FakeClock())
        # After a refusal, a router does not use the hot path.
        self._plain.note_refusal()

    def agree_on(self, records):
        """Returns how many of the records the hot path routed by itself."""
        batch, partitions, left = Batch({0: records}, {0: len(records)}), {"good": 1, "bad": 1}, []

        def route_record(*record):
            left.append(record)
            return Router._route_record(self._fast, *record)

        self._fast._route_record = route_record
        found = self._fast.route(batch, partitions)
        with without_compiled_code():
            expected = self._plain.route(batch, partitions)
        for output, expected_output in zip(found.outputs, expected.outputs, strict=True):
            assert output == expected_output
        assert found == expected
        assert len(found.outputs) == len(records)
        return len(records) - len(left)
