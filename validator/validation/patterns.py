"""Matches regular expressions as JSON Schema does: ECMA-262, unanchored, and in linear time where possible."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial

import jsonschema_rs

from validator.contract.regexes import ANY_TEXT, Characters, parse, with_literals_escaped
from validator.validation.backtracking import TextSize, characters_read, characters_reread, longest_run
from validator.validation.budget import MAX_STEPS, Budget, OutOfSteps, current_budget

# The engine does not report how often it backtracked, so it runs with each of these limits until one is enough.
_BACKTRACK_LIMITS = tuple(4**power for power in range(1, 11))
_CHARACTERS_PER_STEP = 256
# One backtrack takes as long as reading this many characters.
_BACKTRACK_CHARACTERS = 48
_ATTEMPT_STEPS = 2
_FAILURE_STEPS = 10
# If the bound from a text's length alone is above this many steps, the text is measured to get a tighter one.
_ROUGH_STEPS = 1000
_MEASURED_PER_STEP = 8

LINEAR_ENGINE = jsonschema_rs.RegexOptions()
BOUNDED_ENGINE = jsonschema_rs.FancyRegexOptions(backtrack_limit=_BACKTRACK_LIMITS[-1])
TOO_COSTLY = f"text that cannot be matched within the record's {MAX_STEPS:,} steps"


@lru_cache(maxsize=4096)
def _compile(pattern: str, backtrack_limit: int | None = None) -> jsonschema_rs.Draft202012Validator | None:
    engine = jsonschema_rs.FancyRegexOptions(backtrack_limit=backtrack_limit) if backtrack_limit else LINEAR_ENGINE
    try:
        return jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=engine)
    except ValueError:
        return None


def needs_backtracking(pattern: str) -> bool:
    """Whether the pattern has look-around or a back-reference. Such a pattern draws on the record's budget."""
    return _compile(pattern) is None


def usable_pattern(pattern: str) -> str:
    """Returns the pattern as written if the engine takes it, or else a spelling of it that the engine takes."""
    if pattern_problem(pattern) and not pattern_problem(escaped := with_literals_escaped(pattern)):
        return escaped
    return pattern


def pattern_problem(pattern: str) -> str | None:
    """Says why the pattern cannot be used, or returns None if it can."""
    if not needs_backtracking(pattern) or _compile(pattern, _BACKTRACK_LIMITS[0]) is not None:
        return None
    return "it is not a valid ECMA-262 regular expression, or is too large"


@lru_cache(maxsize=4096)
def matcher(pattern: str, *, blocking: bool = True) -> Callable[[str], bool]:
    """Returns a function that tests text against the pattern. Text does not match if the budget runs out first.

    A pattern that only warns leaves half of the budget alone, so that it cannot starve the checks that quarantine.
    """
    if pattern_problem(pattern):
        raise ValueError("loaders refuse a pattern that has a problem")
    linear = _compile(pattern)
    return partial(_matches, pattern, 0 if blocking else MAX_STEPS // 2) if linear is None else linear.is_valid


def pattern_message(pattern: str, text: str) -> str:
    """Returns the violation's message for text that did not match."""
    answer, _ = current_budget().matches.get((pattern, text), (False, 0))
    return f"expected text that matches {pattern}, found {TOO_COSTLY if answer is None else 'other text'}"


def pay_for_match(pattern: str, text: str) -> bool:
    """Charges for a match that the JSON Schema engine is about to run by itself. Returns False if it must not run."""
    budget = current_budget()
    answer, steps = budget.matches.get((pattern, text)) or _match(pattern, text, budget, 0)
    try:
        budget.spend(steps)
    except OutOfSteps:
        answer = None
    budget.matches[pattern, text] = answer, steps
    return answer is not None


def _matches(pattern: str, reserve: int, text: str) -> bool:
    budget, key = current_budget(), (pattern, text)
    known = budget.matches.get(key)
    if known is None or known[0] is None:
        known = budget.matches[key] = _match(pattern, text, budget, reserve)
    return known[0] is True


def _match(pattern: str, text: str, budget: Budget, reserve: int) -> tuple[bool | None, int]:
    """Returns whether the text matches, or None if that costs too much, and the steps of the last attempt."""

    def measured_run(ranges: Characters) -> int:
        budget.spend(len(text) // _MEASURED_PER_STEP, reserve)
        return longest_run(text, ranges)

    with suppress(OutOfSteps):
        read, reread = _characters_by_length(pattern, _rounded_up(len(text)))
        if (read + reread * len(text)) // _CHARACTERS_PER_STEP > max(_ROUGH_STEPS, len(text)):
            read, reread = _characters(pattern, TextSize(len(text), measured_run))
        for limit in _BACKTRACK_LIMITS:
            steps = _ATTEMPT_STEPS + (read + limit * (_BACKTRACK_CHARACTERS + reread)) // _CHARACTERS_PER_STEP
            budget.spend(steps, reserve)
            try:
                _compile(pattern, limit).validate(text)  # type: ignore[union-attr]
            except jsonschema_rs.ValidationError as error:
                budget.spend(_FAILURE_STEPS, reserve)
                if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern):
                    return False, steps
            else:
                return True, steps
    return None, 0


def _rounded_up(length: int) -> int:
    """Rounds a length up to three significant bits, so that few lengths need to be cached."""
    return length | ((1 << max(length.bit_length() - 3, 0)) - 1)


@lru_cache(maxsize=4096)
def _characters_by_length(pattern: str, length: int) -> tuple[int, int]:
    return _characters(pattern, TextSize(length, lambda ranges: length))


def _characters(pattern: str, text: TextSize) -> tuple[int, int]:
    """Returns how many characters an attempt can read at first, and how many again after each backtrack."""
    tree = parse(pattern).tree
    if tree is ANY_TEXT:
        # The pattern has syntax that only the engine knows, so any part of it may read the whole text.
        return text.length * len(pattern), text.length
    return text.length + characters_read(tree, text), characters_reread(tree, text)
