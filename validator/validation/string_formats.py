"""Checks the `format` of a string: those of JSON Schema 2020-12, and time layouts such as dd.MM.yyyy."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import jsonschema_rs

from validator.contract.time_formats import time_format

KNOWN_FORMATS = {
    "date": "a date such as 2025-03-01",
    "date-time": "an RFC 3339 timestamp such as 2025-03-01T08:00:00Z",
    "duration": "an ISO 8601 duration such as PT15M",
    "email": "an email address",
    "hostname": "a host name",
    "idn-email": "an email address",
    "idn-hostname": "a host name",
    "ipv4": "an IPv4 address",
    "ipv6": "an IPv6 address",
    "iri": "an absolute IRI",
    "iri-reference": "an IRI reference",
    "json-pointer": "a JSON Pointer",
    "regex": "a regular expression",
    "relative-json-pointer": "a relative JSON Pointer",
    "time": "a time with a zone, such as 08:00:00Z",
    "uri": "an absolute URI",
    "uri-reference": "a URI reference",
    "uri-template": "a URI template",
    "uuid": "a UUID",
}

_is_idna_hostname = jsonschema_rs.Draft202012Validator({"format": "hostname"}, validate_formats=True).is_valid
_RESERVED_BY_IDNA = re.compile(r"(?<![^.])(?!xn)[a-z0-9-]{2}-(?=-)", re.IGNORECASE | re.ASCII)


def _is_hostname(text: str) -> bool:
    """Checks a host name by RFC 1123. The engine alone would reject r1---cache for its third and fourth characters."""
    return _is_idna_hostname(_RESERVED_BY_IDNA.sub(lambda start: f"{start[0][:2]}a", text) if "--" in text else text)


# Every use of the engine gets these checks in place of its built-in ones.
OWN_FORMATS: dict[str, Callable[[str], bool]] = {"hostname": _is_hostname}
# The engine accepts `Any Name <a@b.co>` as an email address. Only such text has a > after its last @.
_NO_DISPLAY_NAME = {"pattern": "@[^@>]*$"}


def with_strict_format(schema: dict[str, Any]) -> dict[str, Any]:
    """Adds what the engine's check of `format` leaves out. It uses a pattern, which needs no call into Python."""
    if schema.get("format") not in ("email", "idn-email"):
        return schema
    return schema | {"allOf": [*schema.get("allOf", ()), _NO_DISPLAY_NAME]}


@cache
def format_matcher(name: str) -> Callable[[str], bool]:
    if layout := time_format(name):
        return lambda text: layout.read(text) is not None
    schema = with_strict_format({"format": name})
    return jsonschema_rs.Draft202012Validator(schema, validate_formats=True, formats=OWN_FORMATS).is_valid


def format_message(name: str, text: str) -> str:
    """Returns the violation's message for text that does not have the format."""
    found = "other text" if text else "empty text"
    if name in ("date-time", "time") and format_matcher(name)(text + "Z"):
        found = "one with no time zone"
    elif name == "date-time" and format_matcher(name)(text.replace(" ", "T", 1)):
        found = "a space in place of the T"
    return f"expected {KNOWN_FORMATS.get(name, f'the format {name}')}, found {found}"
