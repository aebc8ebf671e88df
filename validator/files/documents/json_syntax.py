"""JSON, which is read apart from YAML for speed and for errors in its own terms."""

import json
import re

from validator.errors import Place
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode, too_deep
from validator.files.documents.tree_builder import TreeBuilder
from validator.files.text import DocumentError, refusal

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}]+')


class NotJson(DocumentError):
    """The syntax is not JSON's, though it may be YAML's."""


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
        raise NotJson(*refusal(Place(file, error.lineno), message, _remedy(text, error.pos)).problems) from None
    except RecursionError:
        raise too_deep(Place(file)) from None
    except ValueError:
        raise refusal(Place(file), "a number has thousands of digits", "Write a smaller number.") from None


def _remedy(text: str, position: int) -> str:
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
    """The text is known to be JSON, so commas and colons tell nothing."""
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
