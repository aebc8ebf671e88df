"""Collects what a schema states and validation does not enforce. Each finding is listed once, at its first line."""

from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from validator.contract.json_schema import Draft, stated_types
from validator.errors import Place, Problem
from validator.loaders.json_schema.drafts import ANY_DRAFT, KEYWORDS
from validator.validation.string_formats import KNOWN_FORMATS

_ADVICE = {
    "nullable": "Add \"null\" to 'type' to allow null.",
    "discriminator": "Give the field a 'const' in each branch.",
}
_APPLIES_TO = {
    **{it: {"string"} for it in ("minLength", "maxLength", "pattern")},
    **{
        it: {"number", "integer"} for it in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
    },
    **{it: {"array"} for it in ("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains")},
    **{it: {"object"} for it in ("properties", "required", "minProperties", "maxProperties", "patternProperties")},
}
# Each of these keywords has an effect only beside one of its partners.
_PARTNERS = {
    "if": ("then", "else"),
    **dict.fromkeys(("then", "else"), ("if",)),
    **dict.fromkeys(("minContains", "maxContains"), ("contains",)),
}


class Unenforced:
    def __init__(self) -> None:
        self._places: dict[tuple[str, str], dict[Place, None]] = {}

    def add(self, place: Place, message: str, hint: str = "") -> None:
        self._places.setdefault((message, hint), {})[place] = None

    def keyword(self, keyword: str, draft: Draft, place: Place) -> None:
        if keyword in KEYWORDS[draft]:
            self.add(place, f"the meta-schema's vocabularies leave out '{keyword}'", "Check '$schema'.")
        elif keyword in ANY_DRAFT:
            self.add(place, f"draft {draft} has no keyword '{keyword}', so it is not enforced", "Check '$schema'.")
        else:
            hint = _ADVICE.get(keyword) or _hint(keyword, draft)
            self.add(place, f"the keyword {keyword!r} is unknown, so it is not enforced", hint)

    def format(self, name: str, place: Place) -> None:
        self.add(place, f"the format {name!r} is unknown, so it is not enforced", _hint(name, None))

    def ineffective_keywords(self, values: Mapping[str, Any], places: Mapping[str, Place]) -> None:
        """Lists the keywords of one schema that can never fail, given its type and its other keywords."""
        types = stated_types(values)
        for keyword in values:
            applies_to, partners = _APPLIES_TO.get(keyword), _PARTNERS.get(keyword)
            if types and applies_to and not applies_to.intersection(types):
                message = f"'{keyword}' does not apply to type {' or '.join(types)}, so it is not enforced"
                self.add(places[keyword], message, "Correct the keyword or the type, or move it to the right level.")
            elif partners and values.keys().isdisjoint(partners):
                needed = " or ".join(f"'{it}'" for it in partners)
                self.add(places[keyword], f"'{keyword}' does nothing without {needed} beside it", f"Add {needed}.")

    def sentences(self) -> list[str]:
        sentences = []
        for (message, hint), (first, *others) in self._places.items():
            elsewhere = f" (here and on {len(others)} more line{'s' * (len(others) > 1)})" if others else ""
            sentences.append(str(Problem(first, message + elsewhere, hint)).rstrip())
        return sentences


@lru_cache(maxsize=256)
def _hint(written: str, draft: Draft | None) -> str:
    """Suggests a close keyword of `draft`, or a close format if there is no draft."""
    close = get_close_matches(written[:60], list(KEYWORDS[draft] if draft else KNOWN_FORMATS), n=1, cutoff=0.8)
    return f"Did you mean '{close[0]}'?" if close else ""
