"""The modules that Cython compiles at installation, if a C compiler is at hand. They change nothing but speed."""

from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

# The Makefile and the build hook read this list too.
SOURCES = (
    # These two may only be imported once they are compiled.
    "_speedups/readers.py",
    "_speedups/checks.py",
    # These also run as they are.
    "gate/hot_path.py",
    "validation/cel/time_order.py",
)


def extension_of(source: Path) -> Path:
    return source.with_name(source.stem + EXTENSION_SUFFIXES[0])


@cache
def are_built() -> bool:
    return all(extension_of(Path(__file__).parent / source).exists() for source in SOURCES)
