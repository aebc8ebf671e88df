"""Loads the console's own settings: the file's `console` and `access` keys, and the VALIDATOR_CONSOLE_* variables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

from validator.console.access import Grant, Right
from validator.contract.timestamps import parse_duration
from validator.errors import Place, Problem, UsageError, suggest
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode, is_null
from validator.settings.file import SettingsFile
from validator.settings.layers import RawValue, variable_text
from validator.settings.notify import NotifySettings, notify_settings
from validator.settings.parsers import is_address, is_one_word

KEYS = (
    "url",
    "hosts",
    "token",
    "session_lifetime",
    "oidc_issuer",
    "oidc_client_id",
    "oidc_client_secret",
    "oidc_scopes",
    "oidc_groups_claim",
)
DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8470

_GRANT_KEYS = ("group", "allow", "owners")
_GRANT_EXAMPLE = (
    "Write `- {group: NAME, allow: [view, replay], owners: [TEAM]}`. Without `owners` it covers all streams."
)


@dataclass(frozen=True, kw_only=True)
class ConsoleSettings:
    host: str = DEFAULT_HOST
    port: int = DEFAULT_PORT
    # The address at which users reach the console, without a slash at its end. Empty means the host and port.
    url: str = ""
    # More host names to answer to, such as that of a Kubernetes Service.
    hosts: tuple[str, ...] = ()
    token: str = field(default="", repr=False)
    session_lifetime: timedelta = timedelta(hours=8)
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = field(default="", repr=False)
    oidc_scopes: str = "openid profile email"
    oidc_groups_claim: str = "groups"
    grants: tuple[Grant, ...] = ()
    notify: NotifySettings = field(default_factory=lambda: NotifySettings({}))

    def secrets(self) -> set[str]:
        return {secret for secret in (self.token, self.oidc_client_secret) if len(secret) > 3}


def load_console_settings(path: str, environment: Mapping[str, str], host: str, port: int) -> ConsoleSettings:
    """`path` is the gate's settings file, or empty. Raises `UsageError` with every problem."""
    problems: list[Problem] = []
    file = SettingsFile(path, environment, problems, ("console", "notify"))
    given = {key: raw for (section, key), raw in file.sections.items() if section == "console"}
    for key in KEYS:
        if text := variable_text(environment, variable := f"VALIDATOR_CONSOLE_{key.upper()}"):
            given[key] = RawValue(Place(variable), text)
    problems += filter(None, (_value_problem(key, raw) for key, raw in given.items()))
    grants = _grants(file.nodes.get("access"), problems)
    problems += _sign_in_problems(given, host, grants)
    if problems:
        raise UsageError(*problems)
    texts = {key: raw.text or "" for key, raw in given.items()}
    return ConsoleSettings(
        host=host,
        port=port,
        url=texts.get("url", "").rstrip("/"),
        hosts=tuple(texts.get("hosts", "").lower().replace(",", " ").split()),
        token=texts.get("token", ""),
        session_lifetime=parse_duration(texts.get("session_lifetime", "")) or ConsoleSettings.session_lifetime,
        oidc_issuer=texts.get("oidc_issuer", ""),
        oidc_client_id=texts.get("oidc_client_id", ""),
        oidc_client_secret=texts.get("oidc_client_secret", ""),
        oidc_scopes=" ".join(
            dict.fromkeys(["openid", *texts.get("oidc_scopes", ConsoleSettings.oidc_scopes).replace(",", " ").split()])
        ),
        oidc_groups_claim=texts.get("oidc_groups_claim", ConsoleSettings.oidc_groups_claim),
        grants=grants,
        notify=notify_settings(file.sections, environment),
    )


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _value_problem(key: str, raw: RawValue) -> Problem | None:
    """Checks one value. The message never quotes it, since it may be a secret."""
    text = raw.text or ""
    if key not in KEYS:
        return Problem(raw.place, f"`console` has no setting `{key}`", suggest(key, KEYS))
    if key == "url":
        is_valid = is_address(text) and "@" not in text and not any(urlsplit(text.rstrip("/"))[2:])
        hint = "Write the address at which users reach the console, such as https://console.example.com, with no path."
    elif key == "oidc_issuer":
        is_valid = is_address(text, ("https",)) or (is_address(text) and is_loopback(urlsplit(text).hostname or ""))
        hint = "Write the provider's issuer, such as https://login.example.com/realms/main. It needs https."
    elif key == "session_lifetime":
        is_valid, hint = bool(parse_duration(text)), "Write a whole number and a unit, such as 30m or 8h."
    else:
        is_valid, hint = (
            key != "token" or is_one_word(text),
            "Use ASCII without spaces, as `openssl rand -hex 24` gives.",
        )
    return None if is_valid else Problem(raw.place, f"`{key}` has a value that cannot be used", hint)


def _sign_in_problems(given: Mapping[str, RawValue], host: str, grants: tuple[Grant, ...]) -> Iterator[Problem]:
    oidc = [raw.place for key, raw in given.items() if key.startswith("oidc_")]
    if not oidc and "token" not in given and not is_loopback(host):
        hint = "Set up OpenID Connect under `console` in the settings file, or set VALIDATOR_CONSOLE_TOKEN."
        yield Problem(Place("--host"), f"other machines can reach {host}, and nothing says who may sign in", hint)
    if not oidc and grants:
        hint = "Add `oidc_issuer` and `oidc_client_id` under `console`. Whoever has the token may do everything."
        yield Problem(None, "`access` gives rights to groups, and only OpenID Connect can name a user's groups", hint)
    for key in ("oidc_issuer", "oidc_client_id", *(() if is_loopback(host) else ("url",))):
        if oidc and key not in given:
            hint = f"Add it under `console`, or set VALIDATOR_CONSOLE_{key.upper()}."
            yield Problem(oidc[0], f"OpenID Connect needs `{key}`", hint)


def _grants(node: Node | None, problems: list[Problem]) -> tuple[Grant, ...]:
    if node is None or is_null(node):
        return ()
    grants = []
    for item in node.items if isinstance(node, ListNode) else [node]:
        try:
            grants.append(_grant(item))
        except UsageError as error:
            problems += error.problems
    return tuple(grants)


def _grant(node: Node) -> Grant:
    """Reads one entry of `access`. A misspelled or empty `owners` is an error, since it would cover all streams."""
    if not isinstance(node, MapNode):
        raise UsageError(Problem(node.place, "`access` is not a list of groups and their rights", _GRANT_EXAMPLE))
    for key in node.entries.keys() - _GRANT_KEYS:
        raise UsageError(Problem(node.key_places[key], f"`access` has no key `{key}`", suggest(key, _GRANT_KEYS)))
    names = {key: _names(key, value) for key, value in node.entries.items()}
    if len(names.get("group", ())) != 1 or "allow" not in names:
        raise UsageError(Problem(node.place, "each entry of `access` needs one `group`, and `allow`", _GRANT_EXAMPLE))
    for name in set(names["allow"]) - set(Right):
        raise UsageError(Problem(node.key_places["allow"], f"there is no right '{name}'", suggest(name, Right)))
    owners = frozenset(names["owners"]) if "owners" in names else None
    return Grant(names["group"][0], frozenset(map(Right, names["allow"])), owners)


def _names(key: str, node: Node) -> list[str]:
    items = node.items if isinstance(node, ListNode) else [node]
    names = [item.text for item in items if isinstance(item, ScalarNode) and item.text and not is_null(item)]
    if not names or len(names) < len(items):
        raise UsageError(Problem(node.place, f"`{key}` needs a name, or a list of names", _GRANT_EXAMPLE))
    return names
