"""The addresses of the pages, for templates, redirects and notices."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from validator.verdict import pointer, pointer_steps


def stream_path(name: str) -> str:
    # Servers decode %2F before they route, so a slash in a name is written ~1, as in a JSON Pointer.
    return "/streams" + quote(pointer([name]))


def stream_name(segment: str) -> str:
    return pointer_steps(f"/{segment}")[0]


def cause_path(name: str, cause: str) -> str:
    return f"{stream_path(name)}/causes/{quote(cause, safe='')}"


def notice_link(url: str, name: str, cause: str | None) -> str:
    return url + (cause_path(name, cause) if cause else stream_path(name))


def with_query(path: str, given: Mapping[str, object] | None = None, **more: object) -> str:
    """Adds the parameters that have a value. A list gives its parameter several times."""
    query = urlencode({name: value for name, value in {**(given or {}), **more}.items() if value}, doseq=True, safe=":")
    return f"{path}?{query}" if query else path
