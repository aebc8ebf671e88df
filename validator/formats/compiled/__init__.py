"""Compiled readers for Avro and Protobuf, which an installation has if a C compiler was at hand.

They only ever read a flawless event. On anything else they give up, and the decoder in Python has the say.
"""

from importlib.machinery import ExtensionFileLoader
from importlib.util import find_spec


def is_built() -> bool:
    """Only then may `steps` be imported: as Python it needs Cython, and has none of the speed."""
    spec = find_spec(f"{__name__}.steps")
    return spec is not None and isinstance(spec.loader, ExtensionFileLoader)
