"""Any text is rejected as CEL or compiles, and then a rule's fast path and the interpreter give the same answers."""

import random
import re
from contextlib import suppress

from tests.fuzz.target import Target
from tests.support.rules import outcome, rule_set
from tests.validation.cel.test_differential import GRAMMAR, expression, random_event
from validator.errors import ContractError, UsageError
from validator.validation.cel.expression import Expression
from validator.validation.cel.library import FUNCTIONS

_rng = random.Random(0)
_EXTRAS = (1, 0.5, "a", [None, 1], {"a": {}}, None)
_EVENTS = [random_event(_rng) | {"extra": extra, "price": 1.5, "day": "2024-02-29"} for extra in _EXTRAS]
_SYMBOL = re.compile(rf"\b({'|'.join(GRAMMAR)})\b")


def run(data: bytes) -> bool:
    """A word such as INT stands for an expression of that type, so that more mutations get past the type check."""
    rng = random.Random(data)
    text = _SYMBOL.sub(lambda found: expression(rng, found[0], 1), data.decode(errors="replace"))
    # As a quarantine filter, where no type is declared and so far more compiles.
    with suppress(UsageError):
        Expression(text, ["event"]).evaluate({"event": rng.choice(_EVENTS)})
    try:
        rules = rule_set(text)
    except ContractError:
        return False
    for event in _EVENTS:
        outcome(rules, event)
    return True


_SEEDS = (
    *GRAMMAR["BOOL"][1],
    *(f"{it} CMP {kind}" for kind in ("INT", "DOUBLE", "TEXT", "TIME", "SPAN") for it in GRAMMAR[kind][1]),
    "{'a': [1u, 0x1F], b'\\x00' == b'': [null]}[event.extra][0] == 1.5e3",
    "TEXT.replace(TEXT, TEXT, INT).split(TEXT, INT).join(TEXT).indexOf(TEXT, INT) CMP TIME.getDate('+01:00')",
    "type(event.extra) == list && TIME > timestamp(event.name) - duration(event.name) || uint(event.total) > 1u",
)
_WORDS = (
    *GRAMMAR,
    *(f"{name}(" for name in FUNCTIONS),
    *("event.extra", "event.items", "event.day", "null", "1u", "1e", "'''", "\\U", " in ", "dyn(", "{1: 2}", "[]"),
)
TARGET = Target(run, [seed.encode() for seed in _SEEDS], [word.encode() for word in _WORDS])
