"""Settings as they were written, still text, each with its place: a file's line, a variable or a flag."""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from difflib import get_close_matches

from validator.errors import Place, Problem
from validator.settings.model import Settings, StreamSettings

# The sections that hold librdkafka properties: for every client, and for one kind only.
SCOPES = ("kafka", "consumer", "producer")
STREAM_KEYS = tuple(StreamSettings.model_fields)
PROCESS_KEYS = tuple(key for key in Settings.model_fields if key not in ("streams", *SCOPES))
# Their value is a mapping, which travels as a `name=value` on each line.
PAIR_KEYS = ("types", "references")
# These choose the file and a stream in it, so the file cannot hold them.
CHOOSING_KEYS = ("config", "stream")

_PREFIX = "VALIDATOR_"
_VARIABLES = {_PREFIX + key.upper(): key for key in (*CHOOSING_KEYS, *PROCESS_KEYS, *STREAM_KEYS)}
_DEFAULT_METRICS_HOST = f"{_PREFIX}DEFAULT_METRICS_HOST"
_PROPERTY_VARIABLE = re.compile(rf"{_PREFIX}(KAFKA|CONSUMER|PRODUCER)_(.+)")


@dataclass(frozen=True)
class Written:
    place: Place
    # None asks for the default.
    text: str | None = field(default=None, repr=False)
    # Its problem has been reported, so nothing more is said about it.
    faulty: bool = False


@dataclass(frozen=True)
class Layer:
    values: dict[str, Written] = field(default_factory=dict)
    # By scope and name.
    properties: dict[tuple[str, str], Written] = field(default_factory=dict)

    def under(self, upper: "Layer") -> "Layer":
        """What holds once `upper` is laid over this. A property for all clients replaces one for a single kind."""
        kept = {
            (scope, name): written
            for (scope, name), written in self.properties.items()
            if ("kafka", name) not in upper.properties
        }
        return Layer(self.values | upper.values, kept | upper.properties)

    def text(self, key: str) -> str | None:
        return self.values[key].text if key in self.values else None


def flag_name(key: str) -> str:
    return "--" + key.replace("_", "-")


def flags_layer(flags: Mapping[str, str], properties: Iterable[str]) -> Layer:
    layer = Layer({key: Written(Place(flag_name(key)), text) for key, text in flags.items()})
    for pair in properties:
        name, _, text = pair.partition("=")
        prefix, _, rest = name.strip().partition(".")
        key = (prefix, rest) if prefix in ("consumer", "producer") else ("kafka", name.strip())
        layer.properties[key] = Written(Place("-X"), text)
    return layer


def environment_layer(environment: Mapping[str, str], in_file: Set[str], problems: list[Problem]) -> Layer:
    """A variable that is `in_file` and names no setting, such as VALIDATOR_KAFKA_PASSWORD, is the file's business."""
    layer = Layer()
    for variable in sorted(name for name in environment if name.startswith(_PREFIX)):
        text = variable_text(environment, variable)
        if not text or _is_service_link(variable, text):
            continue
        written = Written(Place(variable), text)
        if variable in _VARIABLES:
            layer.values[_VARIABLES[variable]] = written
        elif variable in in_file:
            continue
        elif match := _PROPERTY_VARIABLE.fullmatch(variable):
            layer.properties[match[1].lower(), match[2].lower().replace("_", ".")] = written
        elif meant := _meant_variable(variable):
            problems.append(Problem(written.place, "there is no such setting", f"Did you mean {meant}?"))
    return layer


def with_image_defaults(layer: Layer, environment: Mapping[str, str]) -> Layer:
    """Lets a container image change the default of `metrics_host`, without outranking the user's settings file."""
    text = variable_text(environment, _DEFAULT_METRICS_HOST)
    if not text or layer.text("metrics_host") is not None:
        return layer
    return layer.under(Layer({"metrics_host": Written(Place(_DEFAULT_METRICS_HOST), text)}))


def variable_text(environment: Mapping[str, str], variable: str) -> str:
    # A secret made with `echo`, or an env file saved on Windows, ends in a line break that nobody meant.
    return environment.get(variable, "").rstrip("\r\n")


def _is_service_link(variable: str, text: str) -> bool:
    """Kubernetes sets these for a Service named validator, validator-metrics or validator-kafka."""
    named_so = re.search(r"_SERVICE_(HOST|PORT)|_PORT_[0-9]+_(TCP|UDP)", variable)
    return bool(named_so) or (variable.endswith("_PORT") and text.startswith(("tcp://", "udp://")))


def _meant_variable(variable: str) -> str | None:
    """Only a near miss is refused: other programs use the prefix too."""
    endings = [name.removeprefix(_PREFIX) for name in _VARIABLES]
    close = get_close_matches(variable.removeprefix(_PREFIX).upper(), endings, n=1, cutoff=0.85)
    return _PREFIX + close[0] if close else None
