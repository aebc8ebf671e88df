"""Finds the function that `--repair module:function` names."""

import importlib
import runpy
import sys
from pathlib import Path

from validator.errors import Place, Problem, UsageError, suggest
from validator.transform.repairs import Function

_FLAG = Place("--repair")


def load_function(name: str) -> Function:
    """The module is a Python file, or is looked for in the current folder and then among those installed."""
    module, _, attribute = name.rpartition(":")
    if not module or not attribute:
        raise UsageError(Problem(_FLAG, f"'{name}' names no function", "Write module:function or file.py:function."))
    is_file = module.lower().endswith(".py")
    folder = str(Path(module).parent.absolute() if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        members = runpy.run_path(module) if is_file else vars(importlib.import_module(module))
    except Exception as error:
        message = f"'{module}' cannot be loaded: {type(error).__name__}: {error}"
        raise UsageError(Problem(_FLAG, message, "Name a Python file in UTF-8, or a module in this folder.")) from None
    if not callable(members.get(attribute)):
        known = [key for key, member in members.items() if callable(member) and not key.startswith("_")]
        hint = suggest(attribute, known) if known else "Define it there."
        raise UsageError(Problem(_FLAG, f"'{module}' has no function '{attribute}'", hint))
    return Function(name, members[attribute])
