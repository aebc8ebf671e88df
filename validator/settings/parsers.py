"""Parses the text of one setting. The message of each `ValueError` here is the hint that the user reads."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from typing import Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator

from validator.contract.timestamps import Instant, parse_duration
from validator.contract.version import Version

_BYTES_PER_UNIT = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_SERVER = re.compile(r"(?i:(?:sasl_)?(?:plaintext|ssl)://)?(?:[\w.-]+|\[[\w:.%]+\])(?::(?P<port>[0-9]{1,5}))?")
# In a template, this stands for a named group of the stream's pattern, or for the whole topic.
PLACEHOLDER = re.compile(r"\{(\w+)\}")


def is_topic(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) is not None and name not in {".", ".."}


def topic(name: str) -> str:
    if not is_topic(name):
        raise ValueError("A topic's name is 1 to 249 letters, digits, dots, underscores and hyphens.")
    return name


def topic_template(template: str) -> str:
    topic(PLACEHOLDER.sub("x", template))
    return template


def fill(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda placeholder: values.get(placeholder[1], placeholder[0]), template)


def topic_pattern(text: str) -> str:
    try:
        groups = re.compile(one_line(text)).groupindex
    except (re.error, OverflowError, RecursionError):
        raise ValueError(r"Write a regular expression, such as 'shop\.(?P<name>.+)\.raw' or 'shop\..*'.") from None
    if "topic" in groups:
        raise ValueError("Give the group another name, since {topic} stands for the topic's whole name.")
    return text


def default_name(pattern: str) -> str:
    """Names a pattern after the words in it, as `shop-raw`."""
    plain = re.sub(r"\(\?P?<\w+>|\(\?[a-zA-Z]+|\\.|\[[^]]*\]|\{[^}]*\}", " ", pattern)
    return "-".join(re.findall(r"[A-Za-z0-9]+", plain)) or "pattern"


def one_line(text: str) -> str:
    if not text or text != text.strip() or re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError("Write one line of text, with no control characters and no space at either end.")
    return text


def bootstrap_servers(text: str) -> str:
    servers = [server for server in re.split(r"[,\s]+", text) if server]
    matches = [_SERVER.fullmatch(server) for server in servers]
    if not servers or not all(match and int(match["port"] or 1) <= 65_535 for match in matches):
        raise ValueError("Write HOST:PORT, with commas between several. Credentials are librdkafka properties.")
    return ",".join(servers)


def version(value: object) -> Version:
    if (parsed := Version.parse(str(value))) is None:
        raise ValueError("Write a version as 1, 1.2 or 1.2.0.")
    return parsed


def upgrade_to(value: object) -> Version | Literal["newest"]:
    if str(value).lower() == "newest":
        return "newest"
    if (parsed := Version.parse(str(value))) is None:
        raise ValueError("Write newest, or a version such as 2 or 1.2.0.")
    return parsed


def duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if millis := re.fullmatch(r"([0-9]{1,8}) ?ms", str(value)):
        return timedelta(milliseconds=int(millis[1]))
    if (parsed := parse_duration(str(value))) is None:
        raise ValueError("Write a whole number and a unit, such as 100ms, 30s or 5m.")
    return parsed


def between(least: str, most: str) -> AfterValidator:
    """Limits a duration to a range."""

    def check(value: timedelta) -> timedelta:
        if not duration(least) <= value <= duration(most):
            raise ValueError(f"Use a time from {least} to {most}.")
        return value

    return AfterValidator(check)


def size(value: object) -> int:
    match = re.fullmatch(r"([0-9]{1,12}) ?([a-z]*)", str(value).lower())
    if match is None or match[2] not in _BYTES_PER_UNIT:
        raise ValueError("Write a number of bytes, or a size such as 512KiB or 8MiB.")
    total = int(match[1]) * _BYTES_PER_UNIT[match[2]]
    if not 1 <= total <= 512 * 2**20:
        raise ValueError("Use a size from 1 byte to 512MiB.")
    return total


def start(value: object) -> Literal["earliest", "latest"] | Instant:
    text = str(value).upper()
    if text in ("EARLIEST", "LATEST"):
        return "earliest" if text == "EARLIEST" else "latest"
    with suppress(ValueError):
        return Instant.of(datetime.combine(date.fromisoformat(text), datetime.min.time(), UTC))
    with suppress(ValueError):
        if (timestamp := datetime.fromisoformat(text)).tzinfo is not None:
            return Instant.of(timestamp)
    raise ValueError("Use earliest, latest, a date, or a time with its zone (2026-03-01T09:00:00Z).")


def breaker_rate(value: object) -> float:
    with suppress(ValueError):
        if 0 <= (rate := float(str(value))) < 1:
            return rate
    raise ValueError("Write a fraction from 0 to below 1, such as 0.2 for 20%. To have no breaker, leave it out.")


def pairs(value: object) -> Mapping[str, str]:
    """Parses `a=b,c=d` into a mapping, in which `a` alone stands for `a=a`.

    A mapping in the settings file arrives with one pair on each line, and its values may then hold commas.
    """
    if isinstance(value, Mapping):
        return value
    text = str(value)
    entries = [entry.partition("=") for entry in text.split("\n" if "\n" in text else ",") if entry.strip()]
    parsed = {name.strip(): (after if equals else name).strip() for name, equals, after in entries}
    if (
        not parsed
        or len(parsed) < len(entries)
        or not all(part and part.isprintable() for part in chain(*parsed.items()))
    ):
        raise ValueError("Write NAME=VALUE, with commas between several, and each name once.")
    return parsed


def registry_urls(text: str) -> str:
    urls = [url.strip() for url in text.split(",")]
    if not all(map(_is_registry_url, urls)):
        raise ValueError(
            "Write http://HOST:PORT or https://HOST:PORT, with commas between several. Percent-encode a password in it."
        )
    return ",".join(urls)


def _is_registry_url(url: str) -> bool:
    # An @ in the path means that a password holds an unescaped slash. Part of it would be taken for the host.
    return is_address(url) and not {"?", "#"} & set(url) and "@" not in urlsplit(url).path


def token_url(text: str) -> str:
    # The URL is shown in messages, so it must not hold the secret.
    if not is_address(text) or "@" in text or "secret=" in text:
        raise ValueError("Write https://HOST/PATH, and give the client's id and secret in their own settings.")
    return text


def header_value(text: str) -> str:
    if not is_one_word(text):
        raise ValueError("Give the id alone, on one line.")
    return text


def bearer_token(text: str) -> str:
    if not is_one_word(text):
        raise ValueError("Give the token alone, on one line, without the word Bearer.")
    return text


def registry_timeout(value: object) -> timedelta:
    timeout = value if isinstance(value, timedelta) else parse_duration(str(value))
    if timeout is None or not timedelta(0) < timeout <= timedelta(seconds=30):
        raise ValueError("Use a time from 1s to 30s.")
    return timeout


def is_address(text: str, schemes: tuple[str, ...] = ("http", "https")) -> bool:
    try:
        parts = urlsplit(text)
        return is_one_word(text) and parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def is_one_word(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text
