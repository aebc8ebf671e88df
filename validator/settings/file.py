"""Reads a settings file into layers. Values stay as written, so `version: 1.10` and a password of `010` survive."""

import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from validator.contract.subject import SUBJECT_PREFIX
from validator.errors import Place, Problem, UsageError
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode, is_null
from validator.files.documents.parsing import parse_nodes
from validator.files.text import MAX_FILE_BYTES, decode_text
from validator.settings.layers import SCOPES, Layer, RawValue, variable_text
from validator.settings.model import SETTINGS, STREAM_SETTINGS, TEMPLATES
from validator.settings.properties import names_a_file

FORMAT_VERSION = 1
# The first line that is not blank or a comment is `some.name=value`, which no YAML mapping begins with.
_JAVA_PROPERTY = re.compile(r"(?:[ \t]*+(?:[#!].*+)?\n)*+[ \t]*+[\w-]+(?:\.[\w-]+)+[ \t]*=")

# `notify`, `tables`, `console` and `access` are read only by the commands that use them, so that the others do not
# need their variables.
_TOP_KEYS = ("format", "streams", "notify", "tables", "console", "access", *SCOPES, *SETTINGS)
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)(?::-([^{}]*))?\})?")


class SettingsFile:
    """The layers of a settings file, which are empty if no file is named."""

    def __init__(
        self, path: str, environment: Mapping[str, str], problems: list[Problem], sections: tuple[str, ...]
    ) -> None:
        """Reads the file and its `sections`. Raises if nothing can be read, and adds other mistakes to `problems`."""
        self.path = path
        self._environment = environment
        self._problems = problems
        # The variables that the file uses as ${NAME}.
        self.variables: set[str] = set()
        root = _read_root(path) if path else MapNode(Place(path))
        self.top = self._layer(root, _TOP_KEYS, Place(path) if path else None)
        self.top.properties.update(self._sections(root, SCOPES))
        # Each entry of `streams`, over the top level. A file that lists none describes one stream at its top level.
        entries = [self._layer(node, tuple(STREAM_SETTINGS), node.place) for node in self._stream_nodes(root)]
        self.streams = list(map(self.top.overridden_by, entries)) or [self.top]
        # The entries of the sections that were asked for, by section and name.
        self.sections = self._sections(root, sections)
        # The top level as it was parsed, for a key whose value is more than names with text.
        self.nodes = root.entries

    def _sections(self, root: MapNode, keys: tuple[str, ...]) -> dict[tuple[str, str], RawValue]:
        entries: dict[tuple[str, str], RawValue] = {}
        for key in filter(root.entries.__contains__, keys):
            entries |= self._properties(key, root.entries[key], root.key_places[key])
        return entries

    def _stream_nodes(self, root: MapNode) -> list[MapNode]:
        node = root.entries.get("streams")
        if node is None or is_null(node):
            return []
        if isinstance(node, ListNode) and all(isinstance(item, MapNode) for item in node.items):
            return [item for item in node.items if isinstance(item, MapNode)]
        hint = "Begin each stream with `- source: TOPIC`, and put its other settings below that."
        problem = Problem(root.key_places["streams"], "`streams` is not a list of streams", hint)
        raise UsageError(*self._problems, problem)

    def _layer(self, mapping: MapNode, known: tuple[str, ...], start: Place | None) -> Layer:
        layer = Layer(place=start)
        for key, node in mapping.entries.items():
            place = mapping.key_places[key]
            if key not in known and not key.startswith("x-"):
                meant = self._report_unknown_key(key, place, known)
                if meant is not None:
                    layer.values.setdefault(meant, RawValue(place, is_invalid=True))
            elif key in SETTINGS:
                layer.values[key] = self._setting(key, node, place)
        return layer

    def _setting(self, key: str, node: Node, place: Place) -> RawValue:
        setting = SETTINGS[key]
        if setting.is_mapping and isinstance(node, MapNode):
            return self._pairs(node, place, are_paths=setting.flag.is_path)
        raw = self._value(key, _joined(node) if setting.is_mapping or setting.flag.is_list else node, place)
        return self._relative_to_file(raw) if setting.flag.is_path and not setting.is_mapping else raw

    def _pairs(self, mapping: MapNode, place: Place, *, are_paths: bool) -> RawValue:
        """Turns a mapping into text with a `name=value` on each line, which `parsers.pairs` reads."""
        values = {name: self._value(name, node, mapping.key_places[name]) for name, node in mapping.entries.items()}
        if are_paths:
            values = {name: self._relative_to_file(raw) for name, raw in values.items()}
        if any(raw.is_invalid for raw in values.values()):
            return RawValue(place, is_invalid=True)
        return RawValue(place, "".join(f"{name}={raw.text or ''}\n" for name, raw in values.items()) or None)

    def _report_unknown_key(self, key: str, place: Place, known: tuple[str, ...]) -> str | None:
        """Adds the problem, and returns the key that was probably meant."""
        if key in _TOP_KEYS:
            self._problems.append(Problem(place, f"`{key}` holds for all streams", "Move it to the top level."))
            return None
        name = _leading_name(key)
        close = get_close_matches(re.sub("[-.]", "_", name.lower().lstrip("-")), known, n=1, cutoff=0.7)
        if name != key:
            hint = "Write `key: value`, with a space after the colon."
        elif close:
            hint = f"Did you mean '{close[0]}'?"
        elif "." in name:
            hint = "A librdkafka property goes under `kafka:`."
        else:
            hint = "Remove it; `validator run --help` lists the settings."
        self._problems.append(Problem(place, f"there is no setting `{name}`", hint))
        return close[0] if close else None

    def _properties(self, scope: str, section: Node, place: Place) -> dict[tuple[str, str], RawValue]:
        if not isinstance(section, MapNode):
            if not is_null(section):
                hint = "Write one on each line below it, as in `security.protocol: SSL`."
                problem = Problem(place, f"`{scope}` is not a mapping of librdkafka properties", hint)
                plain = Problem(place, f"`{scope}` is not a mapping", "Write `name: value` on each line below it.")
                self._problems.append(problem if scope in SCOPES else plain)
            return {}
        properties = {}
        for name, node in section.entries.items():
            place = section.key_places[name]
            if is_null(node):
                hint = "Write `name: value`, and put a value that starts with # in quotes."
                self._problems.append(Problem(place, f"`{_leading_name(name)}` has no value", hint))
            elif (raw := self._value(name, node, place)).text is not None:
                is_path = names_a_file(name, raw.text)
                properties[scope, name] = self._relative_to_file(raw) if is_path else raw
        return properties

    def _value(self, key: str, node: Node, place: Place) -> RawValue:
        if not isinstance(node, ScalarNode):
            kind = "list" if isinstance(node, ListNode) else "mapping"
            message = f"`{_leading_name(key)}` takes one value, not a {kind}"
            hint = "Write it on the same line, as `key: value`."
            if key in TEMPLATES and kind == "mapping":
                hint = f"Put a template in quotes, as in `{key}: '{{name}}'`."
            self._problems.append(Problem(place, message, hint))
            return RawValue(place, is_invalid=True)
        if is_null(node):
            return RawValue(place)
        # Variables are expanded after parsing, so that no variable can change the file's structure.
        before = len(self._problems)
        text = _VARIABLE.sub(lambda reference: self._expand(reference, place), node.text)
        return RawValue(place, text or None) if len(self._problems) == before else RawValue(place, is_invalid=True)

    def _expand(self, reference: re.Match[str], place: Place) -> str:
        if reference[0] == "$${":
            return "${"
        variable, default = reference.groups()
        if variable is None:
            hint = "Write ${NAME} or ${NAME:-default}, or $${ for the characters themselves."
            self._problems.append(Problem(place, "a ${ begins no variable", hint))
            return ""
        self.variables.add(variable)
        text = variable_text(self._environment, variable) or default
        if text is None:
            state = "empty" if variable in self._environment else "not set"
            hint = f"Set it, or give a default: ${{{variable}:-value}}."
            self._problems.append(Problem(place, f"the variable {variable} is {state}", hint))
        return text or ""

    def _relative_to_file(self, raw: RawValue) -> RawValue:
        if raw.text is None or raw.text.startswith(("kafka:", SUBJECT_PREFIX)):
            return raw
        path = Path.home() / raw.text[2:] if raw.text.startswith("~/") else Path(self.path).parent / raw.text
        return replace(raw, text=str(path))


def _read_root(path: str) -> MapNode:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        message = f"the settings file cannot be read ({error.strerror})"
        raise UsageError(Problem(Place(path), message, "Check the path given to --config.")) from None
    text = decode_text(data, path)
    if _JAVA_PROPERTY.match(text):
        hint = (
            "Settings are YAML: write `bootstrap_servers: HOST:PORT`, and the other properties under `kafka:` with "
            "librdkafka's names, such as `sasl.username` and `sasl.password` in place of `sasl.jaas.config`."
        )
        raise UsageError(Problem(Place(path), "this is a Java properties file, not a settings file", hint))
    root = parse_nodes(text, path)
    if is_null(root):
        root = MapNode(root.place)
    if not isinstance(root, MapNode):
        raise UsageError(Problem(root.place, "this is not a settings file", "Write one `key: value` on each line."))
    if "fields" in root.entries or "schema" in root.entries:
        raise UsageError(Problem(Place(path), "this is a contract, not a settings file", "Give it to --contracts."))
    node = root.entries.get("format")
    if node is not None and not (isinstance(node, ScalarNode) and node.text == str(FORMAT_VERSION)):
        message = f"`format` is the version of this file's layout, and this release reads only {FORMAT_VERSION}"
        raise UsageError(Problem(root.key_places["format"], message, f"Write `format: {FORMAT_VERSION}`, or upgrade."))
    return root


def _joined(node: Node) -> Node:
    """Turns a list of scalars into the text with commas that a flag would give."""
    if isinstance(node, ListNode) and all(isinstance(item, ScalarNode) for item in node.items):
        texts = [item.text for item in node.items if isinstance(item, ScalarNode)]
        return ScalarNode(node.place, ",".join(texts), plain=False)
    return node


def _leading_name(key: str) -> str:
    """Returns the part of a key that is safe to quote. In `sasl.password=SECRET:`, the secret is part of the key."""
    return re.split(r"[=:\s]", key, maxsplit=1)[0][:80]
