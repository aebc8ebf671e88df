"""Optional parts, whose libraries are installed only on request."""

from importlib.util import find_spec

from validator.errors import Problem, UsageError


def require_extra(extra: str, module: str, subject: str) -> None:
    if find_spec(module) is None:
        hint = f"Install it: pip install 'kafka-contract-validator[{extra}]'."
        raise UsageError(Problem(None, f"{subject} needs {module}, which is not installed", hint))
