"""Optional compiled code that makes the common case faster. It never changes a result.

Installation compiles the files in `SOURCES` with Cython, if there is a C compiler. Start at `load`: the rest of the
project reaches this package only through it, and has a plain Python path for when it returns None.

- checks.py accepts valid values. shapes.py and tables.py build its checks from a shape.
- json_scanner.py runs those checks on JSON without building the event.
- readers.py, avro_readers.py and protobuf_readers.py do so for Avro and Protobuf, and also decode them. avro.py and
  protobuf.py build the readers from a schema.
- The other sources are plain Python in other packages. The build compiles a copy of each into this one. They may
  define only functions and constants, because a class would exist twice.

The checks, the scanner and the readers are the only code with pointers. They only ever accept: a record that is invalid
or unusual falls back to the Python code, which gives the verdict.
"""

import os
from functools import cache
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

# The Makefile and deploy/build_hook.py read this list too.
SOURCES = (
    "validator/_speedups/readers.py",
    "validator/_speedups/avro_readers.py",
    "validator/_speedups/protobuf_readers.py",
    "validator/_speedups/checks.py",
    "validator/_speedups/json_scanner.py",
    "validator/gate/hot_path.py",
    "validator/validation/cel/time_order.py",
)


def load(name: str) -> Any:
    """Returns the module of this package with that name, or None if nothing is compiled or speedups are turned off.

    VALIDATOR_NO_SPEEDUPS=1 turns them off.
    """
    if os.environ.get("VALIDATOR_NO_SPEEDUPS", "").strip().lower() not in ("", "0", "false") or not _are_built():
        return None
    return import_module(f"{__name__}.{name}")


def compiled_file(source: str) -> Path:
    """Returns the path of the module that is compiled from one of `SOURCES`."""
    return Path(__file__).with_name(Path(source).stem + EXTENSION_SUFFIXES[0])


@cache
def _are_built() -> bool:
    return all(compiled_file(source).exists() for source in SOURCES)
