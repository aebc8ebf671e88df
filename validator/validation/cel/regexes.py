"""`matches`: RE2, which runs in linear time. The CEL library has the same engine but compiles on every call."""

from collections.abc import Callable
from functools import lru_cache


class BadRegex(Exception):
    """The text quotes the pattern, so it is only for one that the user wrote."""


@lru_cache(maxsize=64)
def searcher(pattern: str) -> Callable[[bytes], object]:
    """A function of UTF-8 text that gives None unless the pattern matches somewhere in it."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        search: Callable[[bytes], object] = re2.compile(pattern.encode(), options).search
    except re2.error as error:
        reason = error.args[0]
        raise BadRegex(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None
    return search
