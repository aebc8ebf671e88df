"""Checks Kafka events against data contracts.

The names exported here are the public Python API (see `api`), and everything else is private.
docs/reference/architecture.md has a map of the packages.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from validator.errors import ContractError, InfrastructureError
from validator.verdict import Code, InvalidEvent, Severity, Verdict, Violation

if TYPE_CHECKING:
    from validator.api import Contract, ValidatingSerializer, Validator, compare, load_contract
    from validator.compatibility.report import Report

__all__ = [
    "Code",
    "Contract",
    "ContractError",
    "InfrastructureError",
    "InvalidEvent",
    "Report",
    "Severity",
    "ValidatingSerializer",
    "Validator",
    "Verdict",
    "Violation",
    "compare",
    "load_contract",
]


def __getattr__(name: str) -> Any:
    # The API is imported on first use, because the command line imports this package too and `--help` should be quick.
    if name in __all__:
        return getattr(import_module("validator.compatibility.report" if name == "Report" else "validator.api"), name)
    raise AttributeError(f"module 'validator' has no attribute '{name}'")
