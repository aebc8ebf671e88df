"""Collects settings as text from flags and variables, each with its place so that an error can name it.

Each source is a `Layer`. Flags override variables, which override the file (read in `file.py`).
"""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from difflib import get_close_matches

from validator.errors import Place, Problem
from validator.settings import parsers
from validator.settings.declaration import flag_name
from validator.settings.model import SETTINGS

# The sections that hold librdkafka properties: for every client, and for one kind only.
SCOPES = ("kafka", "consumer", "producer")
# These choose the file and a stream in it, so the file cannot hold them.
CHOOSING_KEYS = ("config", "stream")

_PREFIX = "VALIDATOR_"
_VARIABLES = {_PREFIX + key.upper(): key for key in (*CHOOSING_KEYS, *SETTINGS)}
_DEFAULT_METRICS_HOST = f"{_PREFIX}DEFAULT_METRICS_HOST"
_PROPERTY_VARIABLE = re.compile(rf"{_PREFIX}(KAFKA|CONSUMER|PRODUCER)_(.+)")


@dataclass(frozen=True)
class RawValue:
    place: Place
    # None asks for the default.
    text: str | None = field(default=None, repr=False)
    # True if a problem with this value has been reported, so that no second error calls it missing.
    is_invalid: bool = False


@dataclass(frozen=True)
class Layer:
    """The settings from one source, or from several merged. They are text, so that a bad value hides no conflict."""

    values: dict[str, RawValue] = field(default_factory=dict)
    # The librdkafka properties, by scope and name.
    properties: dict[tuple[str, str], RawValue] = field(default_factory=dict)
    # The settings file, or where a stream's entry starts in it. None without a file.
    place: Place | None = None

    def overridden_by(self, upper: "Layer") -> "Layer":
        """Merges two layers. A property that `upper` sets for all clients also replaces one for a single kind."""
        kept = {
            (scope, name): raw
            for (scope, name), raw in self.properties.items()
            if ("kafka", name) not in upper.properties
        }
        return Layer(self.values | upper.values, kept | upper.properties, upper.place or self.place)

    def text(self, key: str) -> str | None:
        return self.values[key].text if key in self.values else None

    def lacks(self, key: str) -> bool:
        return key not in self.values or (self.values[key].text is None and not self.values[key].is_invalid)

    def place_of(self, key: str) -> Place | None:
        return self.values[key].place if key in self.values else self.place

    @property
    def name(self) -> str | None:
        """The name of the stream that these settings describe."""
        pattern = self.text("pattern")
        return self.text("name") or self.text("source") or (pattern and parsers.default_name(pattern))


def flags_layer(flags: Mapping[str, str], properties: Iterable[str]) -> Layer:
    layer = Layer({key: RawValue(Place(flag_name(key)), text) for key, text in flags.items()})
    for pair in properties:
        name, _, text = pair.partition("=")
        prefix, _, rest = name.strip().partition(".")
        key = (prefix, rest) if prefix in ("consumer", "producer") else ("kafka", name.strip())
        layer.properties[key] = RawValue(Place("-X"), text)
    return layer


def environment_layer(environment: Mapping[str, str], in_file: Set[str], problems: list[Problem]) -> Layer:
    """Reads the VALIDATOR_* variables.

    `in_file` are those that the file uses as ${NAME}. One of them that names no setting, such as
    VALIDATOR_KAFKA_PASSWORD, is left to the file and not taken for a librdkafka property.
    """
    layer = Layer()
    for variable in sorted(name for name in environment if name.startswith(_PREFIX)):
        text = variable_text(environment, variable)
        if not text or _is_service_link(variable, text):
            continue
        raw = RawValue(Place(variable), text)
        if variable in _VARIABLES:
            layer.values[_VARIABLES[variable]] = raw
        elif variable in in_file:
            continue
        elif match := _PROPERTY_VARIABLE.fullmatch(variable):
            layer.properties[match[1].lower(), match[2].lower().replace("_", ".")] = raw
        elif meant := _meant_variable(variable):
            problems.append(Problem(raw.place, "there is no such setting", f"Did you mean {meant}?"))
    return layer


def with_image_defaults(layer: Layer, environment: Mapping[str, str]) -> Layer:
    """Lets a container image change the default of `metrics_host`, without outranking the user's settings file."""
    text = variable_text(environment, _DEFAULT_METRICS_HOST)
    if not text or layer.text("metrics_host") is not None:
        return layer
    return layer.overridden_by(Layer({"metrics_host": RawValue(Place(_DEFAULT_METRICS_HOST), text)}))


def variable_text(environment: Mapping[str, str], variable: str) -> str:
    # A secret made with `echo`, or an env file saved on Windows, ends in a line break that nobody meant.
    return environment.get(variable, "").rstrip("\r\n")


def _is_service_link(variable: str, text: str) -> bool:
    """Recognises the variables that Kubernetes sets for a Service named validator or validator-something."""
    is_link_name = re.search(r"_SERVICE_(HOST|PORT)|_PORT_[0-9]+_(TCP|UDP)", variable)
    return bool(is_link_name) or (variable.endswith("_PORT") and text.startswith(("tcp://", "udp://")))


def _meant_variable(variable: str) -> str | None:
    """Finds the setting that a typo stands for. Other names are ignored, since other programs use the prefix too."""
    endings = [name.removeprefix(_PREFIX) for name in _VARIABLES]
    close = get_close_matches(variable.removeprefix(_PREFIX).upper(), endings, n=1, cutoff=0.85)
    return _PREFIX + close[0] if close else None
