"""Implements the functions that Confluent adds to CEL. Only the rules of a schema or a subject may call them.

Their arguments are checked when they run, because those rules are not typed.
"""

import decimal
import operator
import re
from collections.abc import Callable
from decimal import Context, Decimal
from functools import partial
from ipaddress import IPv4Address, IPv6Address
from typing import Any
from urllib.parse import urlparse
from uuid import UUID

from validator.contract.timestamps import Instant
from validator.validation.cel import library
from validator.validation.cel.decimals import EXACT, MAX_DIGITS, TOO_MANY_DIGITS, to_decimal
from validator.validation.cel.values import DIVISION_BY_ZERO, OVERFLOW, ErrorValue, mismatch, unusable

# The type check puts this before the name in a call of an extension, since some share their name with a standard one.
PREFIX = "@"
NAMESPACE = "decimals"

# Confluent rounds a quotient or a root to 38 digits, with halves going away from zero.
_ROUNDED = Context(38, decimal.ROUND_HALF_UP, -MAX_DIGITS, MAX_DIGITS)
_WIDE = Context(MAX_DIGITS, Emin=-MAX_DIGITS, Emax=MAX_DIGITS)
_LABEL = re.compile(r"(?!-)[A-Za-z0-9-]{1,63}(?<!-)")
_PLACEHOLDER = re.compile(r"%(?:\.[0-9]+)?[A-Za-z%]")


def _is_hostname(text: str) -> bool:
    labels = text.removesuffix(".").split(".")
    return len(text) <= 253 and all(map(_LABEL.fullmatch, labels)) and not labels[-1].isdigit()


def _is_email(text: str) -> bool:
    # The email package is slow to import, and few rules need it.
    from email.utils import parseaddr

    local, _, host = text.partition("@")
    return len(text) <= 254 and len(local) <= 64 and _is_hostname(host) and parseaddr(text)[1] == text


def _is_uri(text: str) -> bool:
    parts = urlparse(text)
    return bool(parts.scheme and parts.netloc and parts.path)


def _is_uri_reference(text: str) -> bool:
    parts = urlparse(text)
    return not parts.fragment or bool(parts.scheme and parts.path)


def _test(function: str, read: Callable[[Any], object], types: tuple[type, ...], value: Any) -> bool | ErrorValue:
    """Tests a value with `read`, which returns false or raises ValueError for one that is not valid."""
    if type(value) not in types:
        return mismatch(function, value)
    try:
        return bool(read(value))
    except ValueError:
        return False


def _on_decimals(compute: Callable[..., Any], *operands: Any) -> Any:
    numbers = list(map(to_decimal, operands))
    if errors := [number for number in numbers if type(number) is ErrorValue]:
        return errors[0]
    try:
        return compute(*numbers)
    except (decimal.DecimalException, OverflowError):
        return TOO_MANY_DIGITS


def _to_scale(rounding: str, number: Decimal, scale: Decimal = Decimal(0)) -> Decimal:
    return number.quantize(_WIDE.scaleb(1, -scale), rounding, _WIDE)


def _truncated(number: Decimal, scale: Decimal = Decimal(0)) -> Decimal:
    return number if scale >= -int(number.as_tuple().exponent) else _to_scale(decimal.ROUND_DOWN, number, scale)


def _from_unscaled(unscaled: Any, scale: Any) -> Any:
    if type(unscaled) is not bytes or type(scale) is not int:
        return mismatch("decimal", unscaled, scale)
    if len(unscaled) > MAX_DIGITS:
        return TOO_MANY_DIGITS
    return _on_decimals(EXACT.scaleb, int.from_bytes(unscaled, signed=True), -scale)


def _from_epoch(count: Any, precision: Any) -> Instant | ErrorValue:
    if not type(count) is type(precision) is int:
        return mismatch("timestamp", count, precision)
    if precision not in (0, 3, 6, 9):
        return unusable("timestamp")
    instant = Instant(count * 10 ** (9 - precision))
    return instant if instant.in_range() else OVERFLOW


def _string(value: Any) -> Any:
    """Implements `string()`, which in Confluent's rules keeps the zeros at the end of a decimal."""
    if type(value) is Decimal:
        return f"{value:f}" if abs(value.adjusted()) <= MAX_DIGITS else TOO_MANY_DIGITS
    return str(value) if type(value) in (int, str) else library.call("string", False, value)


def _format(template: Any, values: Any) -> str | ErrorValue:
    """Implements `format()`, with which rules build their error text. Every placeholder gives `string()` of a value."""
    if type(template) is not str or type(values) is not list:
        return mismatch("format", template, values)
    texts = (text if type(text) is str else "?" for text in map(_string, values))
    return _PLACEHOLDER.sub(lambda found: "%" if found[0] == "%%" else next(texts, "?"), template)


_TEXT_TESTS: dict[str, Callable[[str], object]] = {
    "isEmail": _is_email,
    "isHostname": _is_hostname,
    "isUri": _is_uri,
    "isUriRef": _is_uri_reference,
    "isUuid": UUID,
}
_ON_DECIMALS: dict[tuple[str, int], Callable[..., Any]] = {
    **{(name, 2): getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")},
    ("add", 2): EXACT.add,
    ("sub", 2): EXACT.subtract,
    ("mul", 2): EXACT.multiply,
    ("div", 2): lambda left, right: _ROUNDED.divide(left, right) if right else DIVISION_BY_ZERO,
    ("mod", 2): lambda left, right: EXACT.remainder(left, right) if right else DIVISION_BY_ZERO,
    ("greatest", 2): max,
    ("least", 2): min,
    ("sqrt", 1): lambda number: _ROUNDED.sqrt(number) if number >= 0 else unusable("decimals.sqrt"),
    ("neg", 1): EXACT.minus,
    ("abs", 1): EXACT.abs,
    ("sign", 1): lambda number: (number > 0) - (number < 0),
    ("floor", 1): partial(_to_scale, decimal.ROUND_FLOOR),
    ("ceil", 1): partial(_to_scale, decimal.ROUND_CEILING),
    **{("round", count): partial(_to_scale, decimal.ROUND_HALF_UP) for count in (1, 2)},
    **{("trunc", count): _truncated for count in (1, 2)},
}
_FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    **{(name, 1): partial(_test, name, read, (str,)) for name, read in _TEXT_TESTS.items()},
    ("isIpv4", 1): partial(_test, "isIpv4", IPv4Address, (str, bytes)),
    ("isIpv6", 1): partial(_test, "isIpv6", IPv6Address, (str, bytes)),
    ("decimal", 2): _from_unscaled,
    ("timestamp", 2): _from_epoch,
    ("string", 1): _string,
    ("format", 2): _format,
    **{(f"{NAMESPACE}.{name}", count): partial(_on_decimals, it) for (name, count), it in _ON_DECIMALS.items()},
}
# Each function, by its prefixed name and its number of arguments.
EXTENSIONS = {(PREFIX + name, count): function for (name, count), function in _FUNCTIONS.items()}
