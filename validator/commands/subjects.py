"""Lets a command take `subject:NAME` for a contract, and contract files that name a subject."""

import inspect
import os
from collections.abc import Callable
from functools import cache, wraps
from typing import Annotated, Any

import typer

from validator.loaders.subjects.source import SubjectSource, using_subjects

_Command = Callable[..., None]
_OPTIONS = {
    "schema_registry": typer.Option(metavar="URL", help="The Schema Registry, for subject:NAME."),
    "config": typer.Option(metavar="FILE", help="The settings file, as for `run`."),
}


def reads_subjects(command: _Command) -> _Command:
    """Gives the command's loaders the Schema Registry, and adds --schema-registry and --config if it lacks them."""
    own = inspect.signature(command).parameters
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option])
        for name, option in _OPTIONS.items()
        if name not in own
    ]

    @wraps(command)
    def call(**arguments: Any) -> None:
        flags = {name: arguments[name] for name in _OPTIONS if arguments[name] is not None}
        with using_subjects(cache(lambda: _open(flags))):
            command(**{name: arguments[name] for name in own})

    parameters = [*own.values(), *added]
    # Typer reads a command's flags from these two.
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _open(flags: dict[str, str]) -> SubjectSource | None:
    # The settings model and the HTTP client are slow to import, and only a contract that names a subject needs them.
    from validator.registry.subjects import Subjects
    from validator.settings.loading import load_command_settings

    settings = load_command_settings(flags, (), os.environ).schemas
    return Subjects(settings) if settings.schema_registry else None
