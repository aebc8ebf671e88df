"""A decoder with its compiled reader and the same without, held against each other."""

from unittest.mock import patch

from tests.support.tools import MissingTool
from validator.formats import compiled
from validator.formats.avro.faults import ABSENT


def need_compiled_readers():
    if not compiled.is_built():
        raise MissingTool("the compiled readers", "install a C compiler and Python's headers, then delete .venv")


class Twins:
    def __init__(self, make_decoder):
        self._attempt = make_decoder()._attempt
        with patch.object(compiled, "is_built", lambda: False):
            self._decode = make_decoder().decode

    def agree_on(self, data, start=0):
        """Whether the compiled reader read it. If so, Python must accept it too, and give the same event."""
        event = self._attempt(data, start) if self._attempt else ABSENT
        # As text, which tells 1 from 1.0 and True, keeps the order of keys, and makes NaN equal to itself.
        assert event is ABSENT or repr(event) == repr(self._decode(data, start)), data
        return event is not ABSENT
