"""The flags that commands share with the gate, generated from the settings model.

Values stay text here. The settings loader validates them, so a flag, a variable and a key in a file follow one rule.
"""

import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any

import typer

from validator.commands.kafka_options import BootstrapServers, Config, Properties, require_pairs
from validator.settings.declaration import Group, Setting, flag_name
from validator.settings.layers import CHOOSING_KEYS
from validator.settings.loading import CommandSettings, load_command_settings, load_settings
from validator.settings.model import SETTINGS

__all__ = ["BootstrapServers", "Config", "Properties", "command_settings", "with_stream_options"]

_Command = Callable[..., None]

_OTHER_FLAGS = "The other flags of `validator run` are accepted too, as are its variables and its --config file."


def command_settings(
    properties: list[str] | None, sections: tuple[str, ...] = (), **flags: str | None
) -> CommandSettings:
    """Loads the settings of a command without a stream, from the flags that were given."""
    given = {name: value for name, value in flags.items() if value is not None}
    return load_command_settings(given, properties or [], os.environ, sections)


def with_stream_options(*used: Group | str, needs_outputs: bool = True) -> Callable[[_Command], _Command]:
    """Makes a command accept all the gate's flags, and passes the loaded `Settings` as its first argument.

    Its help lists only `Group.STREAM` and what is `used`: whole groups, and single settings by name.
    """
    shown = {name for name, setting in SETTINGS.items() if name in used or setting.flag.group in (Group.STREAM, *used)}

    def decorate(command: _Command) -> _Command:
        def call(properties: list[str] | None, **arguments: Any) -> None:
            names = (*CHOOSING_KEYS, *SETTINGS)
            flags = {name: str(value) for name in names if (value := arguments.pop(name)) is not None}
            command(load_settings(flags, properties or [], os.environ, needs_outputs=needs_outputs), **arguments)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*own, *_stream_parameters(shown)]
        call.__name__, call.__doc__ = command.__name__, inspect.getdoc(command)
        if shown != SETTINGS.keys():
            call.__doc__ = f"{call.__doc__}\n\n{_OTHER_FLAGS}"
        # Typer reads a command's flags from these two.
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call

    return decorate


def _stream_parameters(shown: set[str]) -> list[inspect.Parameter]:
    panel = Group.STREAM
    config = typer.Option(metavar="FILE", help="A YAML file of the gate's settings and streams.", rich_help_panel=panel)
    stream = typer.Option(metavar="NAME", help="Only this stream of the file.", rich_help_panel=panel)
    text = "A librdkafka property; repeat it for more. Prefix consumer. or producer. for one client only."
    properties = typer.Option("-X", metavar="KEY=VALUE", help=text, callback=require_pairs, rich_help_panel=panel)

    annotations: dict[str, object] = {"config": Annotated[str | None, config], "stream": Annotated[str | None, stream]}
    for group in Group:
        for name, setting in SETTINGS.items():
            if setting.flag.group is group:
                annotations[name] = _annotation(name, setting, hidden=name not in shown)
    annotations["properties"] = Annotated[list[str] | None, properties]
    return [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]


def _annotation(name: str, setting: Setting, *, hidden: bool) -> object:
    """Declares one setting's flag to Typer. Its value is None unless it is given, so that a variable can apply."""
    flags, default = flag_name(name), setting.flag.default or setting.default_text
    is_switch = setting.field.annotation is bool
    if is_switch and setting.field.default:
        flags, default = f"{flags}/{flag_name(f'no_{name}')}", "on"
    elif is_switch:
        default = ""
    option = typer.Option(
        flags,
        metavar=setting.flag.metavar or None,
        help=setting.help.replace("`", "") + (f" Default: {default}." if default else ""),
        show_default=False,
        hidden=hidden,
        rich_help_panel=setting.flag.group,
    )
    return Annotated[bool | None, option] if is_switch else Annotated[str | None, option]
