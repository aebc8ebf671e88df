"""Loads the credentials for notifications, from the file's `notify` section and VALIDATOR_NOTIFY_* variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from validator.errors import Place, Problem, UsageError, suggest
from validator.settings.layers import RawValue, variable_text
from validator.settings.parsers import is_address, is_one_word

_PREFIX = "VALIDATOR_NOTIFY_"
_KEYS = ("slack_token", "slack_api", "slack_webhook", "smtp_url", "email_from")
# These are followed by a name from the contract.
_KEY_PREFIXES = ("slack_webhook_", "webhook_")


@dataclass(frozen=True)
class NotifySettings:
    values: Mapping[str, str] = field(repr=False)

    def get(self, key: str) -> str | None:
        return self.values.get(key_of(key))


def key_of(name: str) -> str:
    """Normalises a key or a variable's name: `slack_webhook_#Data-Alerts` is `slack_webhook_data_alerts`."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def notify_settings(sections: Mapping[tuple[str, str], RawValue], environment: Mapping[str, str]) -> NotifySettings:
    given = {key_of(key): raw for (section, key), raw in sections.items() if section == "notify"}
    for variable in environment:
        if variable.startswith(_PREFIX) and (text := variable_text(environment, variable)):
            given[key_of(variable.removeprefix(_PREFIX))] = RawValue(Place(variable), text)
    problems = [problem for key, raw in given.items() if (problem := _problem(key, raw))]
    if problems:
        raise UsageError(*problems)
    return NotifySettings({key: raw.text or "" for key, raw in given.items()})


def _problem(key: str, raw: RawValue) -> Problem | None:
    """Checks one value. The message never quotes it, since it is a secret."""
    text = raw.text or ""
    if key not in _KEYS and not key.startswith(_KEY_PREFIXES):
        return Problem(raw.place, f"`notify` has no setting `{key}`", suggest(key, (*_KEYS, "webhook_NAME")))
    if key == "smtp_url":
        is_valid = is_address(text, ("smtp", "smtps")) and urlsplit(text).path in ("", "/")
        hint = "Write smtp://USER:PASSWORD@HOST:587 or smtps://..., and percent-encode the password."
    elif key == "email_from":
        is_valid, hint = "@" in text and text.isprintable(), "Write it like audit@example.com."
    elif key == "slack_token":
        is_valid, hint = is_one_word(text), "Give the token alone, on one line."
    else:
        is_valid, hint = is_address(text), "Write an http:// or https:// URL."
    return None if is_valid else Problem(raw.place, f"`{key}` has a value that cannot be used", hint)
