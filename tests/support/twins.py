"""The compiled code and the Python that it is a short cut for, held against each other."""

import os
from unittest.mock import patch

from tests.support.tools import Missing
from validator import _speedups
from validator.formats.faults import ABSENT
from validator.validation.checker import Checker
from validator.verdict import CLEAN


def need_compiled_code():
    if not _speedups.load("checks"):
        raise Missing("the compiled modules", "install a C compiler and Python's headers, then delete .venv")


def without_compiled_code():
    """For what is made meanwhile."""
    return patch.dict(os.environ, VALIDATOR_NO_SPEEDUPS="1")


class Twins:
    """A binary format's decoder, twice."""

    def __init__(self, make_decoder):
        self._attempt = make_decoder()._attempt
        with without_compiled_code():
            self._decode = make_decoder().decode

    def agree_on(self, data, start=0):
        """Whether the compiled reader read it. If so, Python must accept it too, and give the same event."""
        event = self._attempt(data, start) if self._attempt else ABSENT
        # As text, which tells 1 from 1.0 and True, keeps the order of keys, and makes NaN equal to itself.
        assert event is ABSENT or repr(event) == repr(self._decode(data, start)), data
        return event is not ABSENT


class SkimTwins:
    """A JSON contract's skimmer, asked for some top-level `fields`, and its checker without any compiled code."""

    def __init__(self, contract, fields=()):
        self._fields = fields
        self._skim = Checker(contract).streaming_validator([(name,) for name in fields])
        with without_compiled_code():
            self._inspect = Checker(contract).decode_and_check

    def agree_on(self, value):
        """Whether it was skimmed, which shows in its event being shorter."""
        part, verdict = self._skim(value, None)
        # Screens are made on first use.
        with without_compiled_code():
            whole, expected = self._inspect(value)
        assert verdict == expected, value
        if verdict is not CLEAN or not isinstance(whole, dict):
            return False
        assert [repr(part.get(name, ...)) for name in self._fields] == [
            repr(whole.get(name, ...)) for name in self._fields
        ]
        return len(part) < len(whole)
