"""Lays flags over variables over the file, and checks the result. Every problem is reported at once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from validator.errors import Place, Problem, UsageError, suggest
from validator.settings.conflicts import WrittenStream, conflicts, property_conflicts, registry_conflicts
from validator.settings.file import SettingsFile, read_settings_file
from validator.settings.layers import (
    SCOPES,
    Layer,
    Written,
    environment_layer,
    flag_name,
    flags_layer,
    with_image_defaults,
)
from validator.settings.model import Connection, SchemaRegistrySettings, Settings, StreamSettings
from validator.settings.properties import property_problem

# What tells one stream from another, so a flag cannot set it for several.
_IDENTITY = ("name", "source", "valid", "quarantine", "group")
_EXAMPLES = {"bootstrap_servers": "HOST:PORT", "contracts": "PATH", "source": "TOPIC"}

Model = TypeVar("Model", bound=BaseModel)


def load_settings(flags: Mapping[str, str], properties: Iterable[str], environment: Mapping[str, str]) -> Settings:
    """`flags` are by setting name, and `properties` are the `name=value` pairs given to -X."""
    problems: list[Problem] = []
    path = flags.get("config") or environment.get("VALIDATOR_CONFIG")
    file = read_settings_file(path, environment, problems) if path else SettingsFile(Layer(), [], set())
    overrides = environment_layer(environment, file.variables, problems).under(flags_layer(flags, properties))

    whole_file = Place(path) if path else None
    streams, chosen = _written_streams(file, overrides, whole_file, problems)
    built = [build_model(StreamSettings, stream.values, stream.place, problems) for stream in streams]
    problems.extend(conflicts(streams))

    process = with_image_defaults(file.top.under(overrides), environment)
    problems.extend(registry_conflicts(process.values))
    running = [stream for index in chosen if (stream := built[index]) is not None]
    sections = property_sections(process, problems)
    settings = build_model(Settings, process.values, whole_file, problems, streams=running, **sections)
    if problems or settings is None:
        raise UsageError(*sorted(dict.fromkeys(problems), key=_reading_order))
    return settings


def _written_streams(
    file: SettingsFile, overrides: Layer, whole_file: Place | None, problems: list[Problem]
) -> tuple[list[WrittenStream], list[int]]:
    """Every stream, since one that runs elsewhere can still conflict; and the indexes of those to run here."""
    entries: list[tuple[Place | None, Layer]] = [(place, file.top.under(layer)) for place, layer in file.streams]
    entries = entries or [(whole_file, file.top)]
    chosen = list(range(len(entries)))
    if wanted := overrides.text("stream"):
        alone = len(entries) == 1
        names = [WrittenStream(None, (layer.under(overrides) if alone else layer).values).name for _, layer in entries]
        chosen = [index for index in chosen if names[index] == wanted]
        if not chosen:
            hint = suggest(wanted, filter(None, names)) if whole_file else "It picks a stream of the --config file."
            raise UsageError(
                *problems, Problem(overrides.values["stream"].place, f"no stream is named '{wanted}'", hint)
            )
    shared = Layer({key: written for key, written in overrides.values.items() if key not in _IDENTITY})
    if len(chosen) > 1:
        for key in _IDENTITY:
            if key in overrides.values:
                message = f"`{key}` cannot be the same for all {len(chosen)} streams"
                problems.append(Problem(overrides.values[key].place, message, "Pick one with --stream NAME."))
    streams = [
        WrittenStream(place, layer.under(overrides if chosen == [index] else shared).values)
        for index, (place, layer) in enumerate(entries)
    ]
    return streams, chosen


def property_sections(process: Layer, problems: list[Problem]) -> dict[str, dict[str, str]]:
    sections: dict[str, dict[str, str]] = {scope: {} for scope in SCOPES}
    for (scope, name), written in process.properties.items():
        sections[scope][name] = written.text or ""
        if problem := property_problem(name, written.text or "", written.place):
            problems.append(problem)
    problems.extend(property_conflicts(process.properties))
    return sections


def build_model(
    model: type[Model], values: Mapping[str, Written], place: Place | None, problems: list[Problem], **parts: Any
) -> Model | None:
    given = {key: written.text for key, written in values.items() if key in model.model_fields}
    try:
        return model.model_validate({key: text for key, text in given.items() if text is not None} | parts)
    except ValidationError as failure:
        for error in failure.errors():
            key = str(error["loc"][0])
            written = values.get(key)
            if written is not None and written.text is not None:
                problems.append(
                    Problem(written.place, f"`{key}` has a value that cannot be used", _remedy(model, error))
                )
            elif key in _EXAMPLES and not (written and written.faulty):
                flag = f"{flag_name(key)} {_EXAMPLES[key]}"
                hint = f"Add it, or give {flag}." if place else f"Give {flag}, or a --config file."
                problems.append(Problem(place, f"`{key}` is missing", hint))
        return None


def _remedy(model: type[BaseModel], error: ErrorDetails) -> str:
    """Never quotes the value: a variable may have put a secret where it does not belong."""
    field = model.model_fields[str(error["loc"][0])]
    for kind in (field.annotation, *get_args(field.annotation)):
        if isinstance(kind, type) and issubclass(kind, Enum):
            return suggest(error["input"], (member.value for member in kind))
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "bool_parsing":
            return "Use true or false."
        case "greater_than_equal":
            return f"Use {error['ctx']['ge']} or more."
        case "less_than_equal":
            return f"Use {error['ctx']['le']} or less."
        case "int_parsing" | "int_parsing_size":
            return "Use a whole number."
    return "Use plain UTF-8 text."


def _reading_order(problem: Problem) -> tuple[bool, int]:
    line = problem.place.line if problem.place else None
    return line is None, line or 0


def registry_settings(flags: Mapping[str, str], environment: Mapping[str, str]) -> SchemaRegistrySettings:
    """For a command that has no stream: its flags, by setting name, over the variables that `run` reads."""
    variables = {key: f"VALIDATOR_{key.upper()}" for key in SchemaRegistrySettings.model_fields}
    given = {key: text for key, name in variables.items() if (text := environment.get(name, "").rstrip("\r\n"))}
    try:
        return SchemaRegistrySettings.model_validate({**given, **flags})
    except ValidationError as failure:
        error = failure.errors()[0]
        key = str(error["loc"][0])
        place = Place(f"--{key.replace('_', '-')}" if key in flags else variables[key])
        hint = str(error.get("ctx", {}).get("error", "Use plain UTF-8 text."))
        raise UsageError(Problem(place, "this value cannot be used", hint)) from None


@dataclass(frozen=True)
class CommandSettings:
    # None if no broker is named, which is no fault until one is needed.
    connection: Connection | None
    contracts: str | None
    # What the file has in the sections that were asked for, by section and key.
    sections: Mapping[tuple[str, str], Written]
    schemas: SchemaRegistrySettings
    # Those that the settings describe, which tell how their topics are read.
    streams: tuple[StreamSettings, ...]


def load_command_settings(
    flags: Mapping[str, str], properties: Iterable[str], environment: Mapping[str, str], sections: tuple[str, ...] = ()
) -> CommandSettings:
    problems: list[Problem] = []
    path = flags.get("config") or environment.get("VALIDATOR_CONFIG")
    file = read_settings_file(path, environment, problems, sections) if path else SettingsFile(Layer(), [], set())
    overrides = environment_layer(environment, file.variables, problems).under(flags_layer(flags, properties))
    given = file.top.under(overrides)
    layers = [file.top.under(layer).under(overrides) for _, layer in file.streams] or [given]
    streams = [build_model(StreamSettings, layer.values, None, problems) for layer in layers if layer.text("source")]
    connection = None
    if given.text("bootstrap_servers"):
        connection = build_model(Connection, given.values, None, problems, **property_sections(given, problems))
    schemas = build_model(SchemaRegistrySettings, given.values, None, problems)
    if problems or schemas is None:
        raise UsageError(*dict.fromkeys(problems))
    return CommandSettings(connection, given.text("contracts"), file.sections, schemas, tuple(filter(None, streams)))
