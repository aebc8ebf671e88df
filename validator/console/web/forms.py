"""Reads the pages' forms. Their fields have the names of the command line's flags."""

from starlette.datastructures import QueryParams

from validator.quarantine import Filters, ReplayOptions, State

SINGLE_FILTERS = ("since", "until", "where")
REPEATED_FILTERS = ("cause", "code", "field", "rule", "producer", "key", "position")
# These can hold a payload's values, so they stay out of addresses, which proxies log and browsers remember.
REVEALING_FILTERS = frozenset({"key", "where", "field"})


def filters_of(form: QueryParams, *only: str) -> Filters:
    """Reads the filters that have a value: all of them, or `only` these."""
    given: dict[str, object] = {name: form.get(name, "").strip() for name in SINGLE_FILTERS}
    for name in REPEATED_FILTERS:
        # A key's spaces may belong to it.
        given[name] = [text if name == "key" else text.strip() for text in form.getlist(name) if text.strip()]
    given["superseded"] = bool(form.get("superseded"))
    return Filters({name: value for name, value in given.items() if value and (not only or name in only)})


def states_of(name: str) -> set[State]:
    return set(State) if name == "all" else {state for state in State if state == name} or {State.OPEN}


def replay_options_of(form: QueryParams) -> ReplayOptions:
    return ReplayOptions(
        sets=_lines(form.get("set", "")),
        drops=_lines(form.get("drop", "")),
        as_version=form.get("as_version", "").strip() or None,
        allow_stale="allow_stale" in form,
        allow_duplicates="allow_duplicates" in form,
        merge="merge" in form,
        unmask="unmask" in form,
    )


def page_number(form: QueryParams, count: int, size: int) -> tuple[int, int]:
    """Returns the page that was asked for, or the nearest that exists, and the number of pages."""
    text, pages = form.get("page", ""), max(1, -(-count // size))
    return min(max(int(text[:9]), 1), pages) if text.isdecimal() else 1, pages


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
