import pytest

from validator.files.documents.nodes import to_data
from validator.files.documents.parsing import parse_nodes
from validator.files.yaml_writer import Inline, yaml_text

TEXTS = ["", " a", "a ", "a, b", "x: #y", "1.10", "no", "../a.avsc", "it's", "é", "a\nb", "a\n\n", "\ta\x1b", "é\u202e"]


@pytest.mark.parametrize("text", TEXTS)
def test_text_loads_back_the_same_and_no_character_is_invisible(text):
    written = yaml_text({"block": {text: text}, "inline": Inline({text: text}), "list": [text]})
    loaded = to_data(parse_nodes(written, "a.yaml"))
    assert loaded == {"block": {text: text}, "inline": {text: text}, "list": [text]}
    assert written.replace("\n", "").isprintable()


def test_a_comment_stands_below_its_inline_mapping():
    items = [Inline({"a": 1}, ["# One", "# Two"]), Inline({"b": "no"}, ["# Three"])]
    assert yaml_text({"items": items, "last": True}) == (
        "items:\n  - {a: 1}\n    # One\n    # Two\n  - {b: 'no'}\n    # Three\nlast: true\n"
    )
