"""A table may reject anything, but what it accepts the engine must accept."""

from array import array
from random import Random

import pytest

from validator._speedups.tables import FORMAT_PATTERNS, MAX_FORMATTED_LENGTH, table_for, table_of_choices
from validator.validation.patterns import matcher, needs_backtracking
from validator.validation.string_formats import format_matcher

PIECES = [
    *("a", "b", "-", " ", ".", "^", "$", "|", "(", ")", "(?:", "*", "+", "?", "{2}", "{1,2}", "{,2}", "*?", "]", "}"),
    *(
        "[ab]",
        "[^a]",
        "[a-c]",
        "[a-]",
        "[[a]",
        "[a[b]]",
        "[^\\W]",
        "[\\s\\S]",
        "[\\b]",
        "[+--]",
        "[\\d-a]",
        "[a^]",
        "[.]",
    ),
    *("\\d", "\\D", "\\w", "\\W", "\\s", "\\S", "\\.", "\\-", "\\x61", "\\u0061", "\\b", "\\p{L}", "\\<", "(?i)", "#"),
]


def accepts(table, text):
    cells = array("H", table.cells)
    row = cells[0]
    for byte in text.encode("latin-1"):
        row = cells[row + table.columns[byte]]
    return bool(cells[row])


def walks(table, random, count):
    """Texts that the table accepts, found by wandering through it."""
    cells = array("H", table.cells)
    onward = {}
    for _ in range(count):
        row, text = cells[0], ""
        while len(text) < MAX_FORMATTED_LENGTH and not (cells[row] and random.random() < 0.1):
            if row not in onward:
                by_column = {}
                for byte, column in enumerate(table.columns):
                    by_column.setdefault(column, []).append(byte)
                onward[row] = [group for column, group in by_column.items() if is_alive(cells, cells[row + column])]
            if not onward[row]:
                break
            byte = random.choice(random.choice(onward[row]))
            row, text = cells[row + table.columns[byte]], text + chr(byte)
        if cells[row]:
            yield text


def is_alive(cells, row):
    width = cells[0] - 1
    return cells[row] or any(cell not in (1, row) for cell in cells[row + 1 : row + width])


@pytest.mark.parametrize("name", FORMAT_PATTERNS)
def test_text_that_matches_a_format_pattern_has_the_format(name):
    texts = set(walks(table_for(FORMAT_PATTERNS[name]), Random(1), 5000))
    assert len(texts) > 500
    assert [text for text in texts if not format_matcher(name)(text)] == []


def test_every_day_but_the_leap_day_matches_the_date_pattern():
    table = table_for(FORMAT_PATTERNS["date"])
    days = [f"2025-{month:02}-{day:02}" for month in range(14) for day in range(33)]
    assert [day for day in days if accepts(table, day)] == list(filter(format_matcher("date"), days))


def test_any_pattern_accepts_only_what_the_engine_does():
    random, tried = Random(1), 0
    for _ in range(3000):
        pattern = "".join(random.choices(PIECES, k=random.randint(1, 5)))
        if not needs_backtracking(pattern) and (table := table_for(pattern)):
            texts = ["".join(random.choices("abA1 -[]^\n\xe9", k=random.randint(0, 3))) for _ in range(30)]
            passed = [text for text in (*texts, *walks(table, random, 2)) if accepts(table, text)]
            assert [text for text in passed if not matcher(pattern)(text)] == [], pattern
            tried += bool(passed)
    assert tried > 500


def test_choices_are_taken_literally():
    table = table_of_choices(["a.c", "(", "é", "", None, 1])
    assert [text for text in ("a.c", "a.", "abc", "(", "", "é", "1", "a.c\n") if accepts(table, text)] == ["a.c", "("]


@pytest.mark.parametrize("pattern", ["(a|b)*a(a|b){20}$", "^.{999999}$", "^(?!a)", "(" * 2000 + ")" * 2000])
def test_a_pattern_that_needs_a_large_table_gets_none(pattern):
    assert table_for(pattern) is None


@pytest.mark.parametrize("count", [1000, 100_000])
def test_very_many_choices_have_none(count):
    assert table_of_choices(f"{number:03}-choice" for number in range(count)) is None


def test_a_very_long_choice_has_none():
    assert table_of_choices(["a" * 2000]) is None
