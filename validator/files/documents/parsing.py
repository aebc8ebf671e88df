"""Parses a YAML 1.2 or JSON document into nodes. Every failure is a `DocumentError` that says what to do.

JSON has a parser of its own, for speed and for errors in JSON's terms. No message quotes a value, because it may be a
secret.
"""

import json
import re

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from validator.errors import Place
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode, too_deep
from validator.files.documents.tree_builder import TreeBuilder
from validator.files.text import DocumentError, document_error

_JSON_SUFFIXES = (".json", ".avsc")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}]+')
MAX_YAML_CHARACTERS = 4 * 2**20
_STANDARD_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", *(_STANDARD_TAG + name for name in ("str", "timestamp", "binary"))}
_OTHER_TAGS = {None, *(_STANDARD_TAG + name for name in ("int", "float", "bool", "null", "map", "seq", "merge"))}
# These causes are recognised from the faulty line itself, which says more than the parser's error does.
_LINE_CAUSES = (
    (r"^ *\t", "the line is indented with a tab, which YAML forbids", "Indent with spaces."),
    (r"^[ -]*\xa0|:\xa0", "the line has no-break spaces", "Replace them with ordinary spaces."),
    (r"^(<{7}|={7}|>{7})", "the file holds a merge conflict", "Resolve the conflict."),
    (r"^```", "the line is a Markdown code fence", "Remove it."),
    (r"\S *\t+ *\S", "the line has a tab inside it", "Use a space, or put the value in quotes."),
)
# These causes are recognised from words in the parser's error.
_PARSER_CAUSES = (
    ("escape", "a backslash in double quotes starts no known escape", "Use single quotes, which keep backslashes."),
    ("quoted scalar", "a quote is never closed", "Close it."),
    ("mapping values", "a colon stands where no key can", "Check the indentation, and quote text that holds ': '."),
    ("simple key", "a key has no colon", "Write `key: value`, with a space after the colon."),
    ("flow", "a [list] or {mapping} is malformed", "Close each bracket, and quote text that holds , [ ] { } or ': '."),
    ("cannot start", "a value starts with a character that YAML reserves", "Put the value in quotes."),
    ("block", "this does not fit the lines above", "Check the indentation, and quote a value whole or not at all."),
)


def parse_nodes(text: str, file: str) -> Node:
    """Parses a document as JSON or YAML. An empty YAML file gives a null scalar."""
    named_json = file.lower().endswith(_JSON_SUFFIXES)
    if named_json or text.lstrip().startswith(("{", "[")):
        try:
            return json_nodes(text, file)
        except NotJson:
            if named_json:
                raise
    return yaml_nodes(text, file)


class NotJson(DocumentError):
    """The text is not valid JSON, although it may be valid YAML."""


def json_nodes(text: str, file: str) -> Node:
    _check_syntax(text, file)
    return _build(text, file)


def _check_syntax(text: str, file: str) -> None:
    def constant(name: str) -> None:
        position = next(token.start() for token in _TOKEN.finditer(text) if token[0].startswith(name))
        raise json.JSONDecodeError(f"{name} is not a JSON number", text, position)

    try:
        json.loads(text, parse_constant=constant)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        message = f"this is not valid JSON at column {error.colno}: {cause}"
        raise NotJson(
            *document_error(Place(file, error.lineno), message, _json_hint(text, error.pos)).problems
        ) from None
    except RecursionError:
        raise too_deep(Place(file)) from None
    except ValueError:
        raise document_error(Place(file), "a number has thousands of digits", "Write a smaller number.") from None


def _json_hint(text: str, position: int) -> str:
    found = text[position : position + 1]
    if not found:
        return "The file ends too early: check that it is complete."
    if re.match(r",\s*[\]}]", text[len(text[: position + (found == ",")].rstrip()) - 1 :]):
        return "Remove the comma before the closing bracket."
    if found in "/#":
        return "Remove the comment: JSON has none."
    if found in "'\u2018\u2019\u201c\u201d":
        return 'Use straight double quotes (").'
    return "Look there, and just before, for a missing comma, quote or bracket."


def _build(text: str, file: str) -> Node:
    """Builds the nodes of valid JSON. Commas and colons can be skipped, because the syntax is already checked."""
    tree = TreeBuilder()
    line = 1
    place = Place(file, line)
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
            place = Place(file, line)
        elif token[0] == '"':
            tree.scalar(ScalarNode(place, json.loads(token) if "\\" in token else token[1:-1], plain=False))
        elif token in "]}":
            tree.close()
        elif token in "[{":
            tree.open(ListNode(place) if token == "[" else MapNode(place))
        else:
            tree.scalar(ScalarNode(place, token, plain=True))
    return tree.finish(file)


class _TabScanner(Scanner):
    """Accepts a tab between tokens and on a blank line. YAML allows that, and ruamel.yaml does not."""

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while self.reader.peek() == "\t":
            width = 1
            while self.reader.peek(width) in " \t":
                width += 1
            indents = self.allow_simple_key and not self.flow_level
            if indents and self.reader.peek(width) not in "#\n\0":
                return
            self.reader.forward(width)
            super().scan_to_next_token()


def yaml_nodes(text: str, file: str) -> Node:
    if len(text) > MAX_YAML_CHARACTERS:
        message = f"the file is larger than the limit of {MAX_YAML_CHARACTERS >> 20} MiB for YAML"
        raise document_error(Place(file), message, "Split it, or save it as JSON.")
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _TabScanner
    tree = TreeBuilder()
    place = Place(file, 1)
    try:
        for event in yaml.parse(text):
            place = Place(file, event.start_mark.line + 1)
            _add(tree, event, place)
    except ReaderError as error:
        place = Place(file, text.count("\n", 0, error.position) + 1)
        raise document_error(
            place, f"the line holds the control character U+{error.character:04X}", "Remove it."
        ) from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except (ValueError, OverflowError, AssertionError):
        # The library raises these for an escape beyond Unicode, or for a %YAML version that it does not know.
        raise document_error(
            place, "an escape or %YAML directive here or just below is not valid", "Correct it."
        ) from None
    return tree.finish(file)


def _add(tree: TreeBuilder, event: events.Event, place: Place) -> None:
    tag = getattr(event, "tag", None)
    if tag not in _TEXT_TAGS and tag not in _OTHER_TAGS:
        raise document_error(place, "a value starts with !, which YAML reads as a tag", "Put the value in quotes.")
    if isinstance(event, events.ScalarEvent):
        plain = not event.style if tag is None else tag not in _TEXT_TAGS
        tree.scalar(ScalarNode(place, event.value, plain), event.anchor)
    elif isinstance(event, events.AliasEvent):
        tree.alias(event.anchor, place)
    elif isinstance(event, events.MappingStartEvent):
        tree.open(MapNode(place), event.anchor)
    elif isinstance(event, events.SequenceStartEvent):
        tree.open(ListNode(place), event.anchor)
    elif isinstance(event, events.CollectionEndEvent):
        tree.close()


def _syntax_error(error: MarkedYAMLError, text: str, file: str) -> DocumentError:
    lines = text.split("\n")
    reason = f"{error.context} {error.problem}"
    # The parser notices an unclosed quote or bracket far below the line that needs the fix.
    left_open = re.search("quoted scalar|simple key|flow (seq|map)", reason)
    mark = error.context_mark if left_open else error.problem_mark
    index = min(mark.line, len(lines) - 1) if mark else 0
    # A no-break space after a colon joins that line to the next, so the parser stops one line late.
    if index and ":\xa0" in lines[index - 1]:
        index -= 1
    causes = (
        *(cause for pattern, *cause in _LINE_CAUSES if re.search(pattern, lines[index][:1000])),
        *(cause for words, *cause in _PARSER_CAUSES if words in reason),
        ["this is not valid YAML", "Check the indentation, and quote text that starts with punctuation."],
    )
    return document_error(Place(file, index + 1), *causes[0])
