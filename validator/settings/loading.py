"""Merges flags, variables and the file, and validates the result. All problems are reported at once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from validator.contract.subject import is_subject
from validator.errors import Place, Problem, UsageError, suggest
from validator.settings import parsers
from validator.settings.conflicts import conflicts, missing_contracts, property_conflicts, registry_conflicts
from validator.settings.declaration import flag_name
from validator.settings.file import SettingsFile
from validator.settings.layers import (
    SCOPES,
    Layer,
    RawValue,
    environment_layer,
    flags_layer,
    variable_text,
    with_image_defaults,
)
from validator.settings.model import SETTINGS, Connection, Origin, SchemaRegistrySettings, Settings, StreamSettings
from validator.settings.properties import property_problem

# These tell one stream from another, so a flag cannot set them for several.
_IDENTITY = ("name", "source", "pattern", "valid", "quarantine", "group")

Model = TypeVar("Model", bound=BaseModel)


def load_settings(
    flags: Mapping[str, str], properties: Iterable[str], environment: Mapping[str, str], *, needs_outputs: bool = True
) -> Settings:
    """Loads the gate's settings. `flags` are by setting name, and `properties` are the pairs given to -X.

    A command that only reads the source topics does without `needs_outputs`.
    """
    problems: list[Problem] = []
    properties = list(properties)
    file, overrides = _read_layers(flags, properties, environment, problems)

    streams, chosen = _raw_streams(file, overrides, problems)
    built = [_build_model(StreamSettings, stream, problems) for stream in streams]
    problems.extend(conflicts(streams, needs_outputs=needs_outputs))

    process = with_image_defaults(file.top.overridden_by(overrides), environment)
    problems.extend(registry_conflicts(process))
    running = [stream for index in chosen if (stream := built[index]) is not None]
    if wanted := overrides.text("stream"):
        running = [
            stream if stream.name == wanted else stream.without_exclude().for_topic(wanted) or stream
            for stream in running
        ]
    problems.extend(missing_contracts(process, running))
    load_again = partial(load_settings, flags, properties, environment, needs_outputs=needs_outputs)
    settings = _build_model(
        Settings,
        process,
        problems,
        streams=[stream for stream in running if stream.source],
        patterns=[stream for stream in running if not stream.source],
        declared=list(filter(None, built)),
        origin=Origin(file.path, load_again),
        **_property_sections(process, problems),
    )
    if problems or settings is None:
        raise UsageError(*sorted(dict.fromkeys(problems), key=_reading_order))
    return settings


@dataclass(frozen=True)
class CommandSettings:
    """What a command without a stream, such as `check`, takes from the gate's file, variables and flags."""

    # None if no broker is named, which is an error only once one is needed.
    connection: Connection | None
    contracts: str | None
    # What the file has in the sections that were asked for, by section and key.
    sections: Mapping[tuple[str, str], RawValue]
    schemas: SchemaRegistrySettings
    # The streams that the settings describe. They tell the command how to read their topics.
    streams: tuple[StreamSettings, ...]
    # The entries that have a pattern in place of a source.
    patterns: tuple[StreamSettings, ...] = ()


def load_command_settings(
    flags: Mapping[str, str], properties: Iterable[str], environment: Mapping[str, str], sections: tuple[str, ...] = ()
) -> CommandSettings:
    """Loads the settings of a command without a stream. `sections` are further parts of the file to read."""
    problems: list[Problem] = []
    file, overrides = _read_layers(flags, properties, environment, problems, sections)
    given = file.top.overridden_by(overrides)
    layers = [layer.overridden_by(overrides) for layer in file.streams]
    streams = [_build_model(StreamSettings, layer, problems) for layer in layers if layer.text("source")]
    patterns = [_build_model(StreamSettings, layer, problems) for layer in layers if layer.text("pattern")]
    connection = None
    if given.text("bootstrap_servers"):
        connection = _build_model(Connection, given, problems, **_property_sections(given, problems))
    schemas = _build_model(SchemaRegistrySettings, given, problems)
    if problems or schemas is None:
        raise UsageError(*dict.fromkeys(problems))
    entries = tuple(filter(None, streams)), tuple(filter(None, patterns))
    return CommandSettings(connection, given.text("contracts"), file.sections, schemas, *entries)


def _read_layers(
    flags: Mapping[str, str],
    properties: Iterable[str],
    environment: Mapping[str, str],
    problems: list[Problem],
    sections: tuple[str, ...] = (),
) -> tuple[SettingsFile, Layer]:
    """Returns the settings file, which is empty if none is named, and the variables and flags that override it."""
    path = flags.get("config") or environment.get("VALIDATOR_CONFIG", "")
    file = SettingsFile(path, environment, problems, sections)
    overrides = environment_layer(environment, file.variables, problems).overridden_by(flags_layer(flags, properties))
    # `contracts: subject:{topic}-value` differs for each topic, so it is really the streams' `contract`.
    contracts = file.top.overridden_by(overrides).values.get("contracts")
    if contracts and is_subject(contracts.text) and parsers.PLACEHOLDER.search(contracts.text or ""):
        overrides.values["contracts"] = RawValue(contracts.place)
        for stream in file.streams:
            stream.values.setdefault("contract", contracts)
    return file, overrides


def _raw_streams(file: SettingsFile, overrides: Layer, problems: list[Problem]) -> tuple[list[Layer], list[int]]:
    """Returns all streams, since one that runs elsewhere can still conflict, and the indexes of those to run here."""
    chosen = list(range(len(file.streams)))
    if wanted := overrides.text("stream"):
        names = [(layer.overridden_by(overrides) if len(chosen) == 1 else layer).name for layer in file.streams]
        chosen = [index for index in chosen if names[index] == wanted]
        chosen = chosen or [index for index, layer in enumerate(file.streams) if layer.text("source") == wanted][:1]
        # A topic of a pattern is a stream too, and the first pattern that matches has it.
        chosen = chosen or [index for index, layer in enumerate(file.streams) if _matches(layer, overrides, wanted)][:1]
        # An excluded topic can be named too, so that it can be reset or its quarantine read while it is not gated.
        including = overrides.overridden_by(Layer({"exclude": RawValue(Place("--stream"))}))
        chosen = chosen or [index for index, layer in enumerate(file.streams) if _matches(layer, including, wanted)][:1]
        if not chosen:
            hint = suggest(wanted, filter(None, names)) if file.top.place else "It picks a stream of the --config file."
            raise UsageError(*problems, Problem(overrides.place_of("stream"), f"no stream is named '{wanted}'", hint))
    shared = Layer({key: raw for key, raw in overrides.values.items() if key not in _IDENTITY})
    if len(chosen) > 1:
        for key in _IDENTITY:
            if key in overrides.values:
                message = f"`{key}` cannot be the same for all {len(chosen)} streams"
                problems.append(Problem(overrides.values[key].place, message, "Pick one with --stream NAME."))
    streams = [
        layer.overridden_by(overrides if chosen == [index] else shared) for index, layer in enumerate(file.streams)
    ]
    return streams, chosen


def _matches(stream: Layer, overrides: Layer, topic: str) -> bool:
    pattern = _build_model(StreamSettings, stream.overridden_by(overrides), [])
    return pattern is not None and parsers.is_topic(topic) and pattern.for_topic(topic) is not None


def _property_sections(process: Layer, problems: list[Problem]) -> dict[str, dict[str, str]]:
    sections: dict[str, dict[str, str]] = {scope: {} for scope in SCOPES}
    for (scope, name), raw in process.properties.items():
        sections[scope][name] = raw.text or ""
        if problem := property_problem(name, raw.text or "", raw.place):
            problems.append(problem)
    problems.extend(property_conflicts(process.properties))
    return sections


def _build_model(model: type[Model], layer: Layer, problems: list[Problem], **parts: Any) -> Model | None:
    """Validates a layer with pydantic. If that fails, it adds a problem for each bad value and returns None."""
    given = {key: text for key in model.model_fields if (text := layer.text(key)) is not None}
    try:
        return model.model_validate(given | parts)
    except ValidationError as failure:
        for error in failure.errors():
            key = str(error["loc"][0])
            if key in given:
                problems.append(Problem(layer.place_of(key), f"`{key}` has a value that cannot be used", _hint(error)))
            elif error["type"] == "missing" and key in SETTINGS and layer.lacks(key):
                flag = f"{flag_name(key)} {SETTINGS[key].flag.metavar}"
                hint = f"Add it, or give {flag}." if layer.place else f"Give {flag}, or a --config file."
                problems.append(Problem(layer.place, f"`{key}` is missing", hint))
        return None


def _hint(error: ErrorDetails) -> str:
    """Says how to fix a value, without quoting it: a variable may have put a secret where it does not belong."""
    if choices := SETTINGS[str(error["loc"][0])].choices:
        return suggest(error["input"], choices)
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
    """Loads only the Schema Registry settings, from flags and variables. No settings file is read."""
    variables = {key: f"VALIDATOR_{key.upper()}" for key in SchemaRegistrySettings.model_fields}
    given = {key: text for key, name in variables.items() if (text := variable_text(environment, name))}
    try:
        return SchemaRegistrySettings.model_validate({**given, **flags})
    except ValidationError as failure:
        error = failure.errors()[0]
        key = str(error["loc"][0])
        place = Place(flag_name(key) if key in flags else variables[key])
        hint = str(error.get("ctx", {}).get("error", "Use plain UTF-8 text."))
        raise UsageError(Problem(place, "this value cannot be used", hint)) from None
