"""Sends a message to Slack or to a webhook."""

import json
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from html import escape

from validator.http_client import RequestFailed, basic_auth, is_transient, request, split_credentials
from validator.notify.message import (
    TIMEOUT_SECONDS,
    Message,
    Sender,
    Unconfigured,
    Undelivered,
    Url,
    cause_of,
    one_line,
)
from validator.settings.notify import NotifySettings, key_of
from validator.settings.parsers import is_address

_SLACK_API = "https://slack.com/api"
# Slack takes 50 blocks of 3,000 characters, and escaping can make a text five times as long.
_SLACK_BLOCKS = 45
_SLACK_CHARACTERS = 590
_SLACK_TRANSIENT = ("ratelimited", "internal_error", "service_unavailable", "request_timeout")
_MAX_ANSWER_BYTES = 2**20

# urllib3 logs the URL of each request, and a webhook's URL is a secret.
logging.getLogger("urllib3").setLevel(logging.ERROR)


def webhook(target: str, settings: NotifySettings) -> Sender:
    url = target if is_address(target) else settings.get(f"webhook_{target}")
    if url is None:
        raise Unconfigured(f"its URL is not set: give notify.{key_of(f'webhook_{target}')}")
    return lambda message: _post(url, message.data)


def slack(channel: str, settings: NotifySettings) -> Sender:
    """Uses the channel's own incoming webhook, or else a bot's token, or else the incoming webhook for all channels."""
    own, token = settings.get(f"slack_webhook_{channel}"), settings.get("slack_token")
    if token and not own:
        url = f"{(settings.get('slack_api') or _SLACK_API).rstrip('/')}/chat.postMessage"
        return lambda message: _post_as_bot(url, token, {"channel": channel, **_slack_body(message)})
    if incoming := own or settings.get("slack_webhook"):
        return lambda message: _post(incoming, _slack_body(message))
    raise Unconfigured("Slack is not set up: give notify.slack_token or notify.slack_webhook")


def _slack_body(message: Message) -> dict[str, object]:
    lines = [message.title, *message.lines]
    if len(lines) > _SLACK_BLOCKS:
        lines[_SLACK_BLOCKS:] = [f"And {len(lines) - _SLACK_BLOCKS} more."]
    return {
        "text": _slack_escaped(message.title),
        "blocks": [{"type": "section", "text": _slack_text(line)} for line in lines],
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _slack_text(line: str) -> dict[str, object]:
    """Slack makes no link of an address in plain text, so a `Url` is the one line that is sent as markup."""
    if isinstance(line, Url):
        return {"type": "mrkdwn", "text": f"<{_slack_escaped(line)}>", "verbatim": True}
    return {"type": "plain_text", "text": _slack_escaped(line), "emoji": False}


def _slack_escaped(line: str) -> str:
    """Slack reads <...> as a mention or a link."""
    return escape(one_line(line)[:_SLACK_CHARACTERS], quote=False)


def _post_as_bot(url: str, token: str, body: Mapping[str, object]) -> None:
    """Posts to Slack's API, which answers 200 even for a failure and gives the outcome in the body."""
    answer, error = _post(url, body, token), None
    with suppress(ValueError, AttributeError, RecursionError):
        if (parsed := json.loads(answer)).get("ok") is True:
            return
        error = re.fullmatch(r"[a-z_]{1,60}", str(parsed.get("error")))
    reason = error[0] if error else "something that is not its API's"
    raise Undelivered(f"Slack answered {reason}", transient=reason in _SLACK_TRANSIENT)


def _post(url: str, body: object, token: str | None = None) -> bytes:
    url, user, password = split_credentials(url)
    headers = {"Content-Type": "application/json; charset=utf-8"}
    if token or user:
        headers["Authorization"] = f"Bearer {token}" if token else basic_auth(user, password)
    try:
        with request(url, headers, TIMEOUT_SECONDS, body=json.dumps(body).encode()) as response:
            if 200 <= response.status < 300:
                return response.read(_MAX_ANSWER_BYTES)
    except RequestFailed as failure:
        raise Undelivered(f"the server cannot be reached ({cause_of(failure.cause)})", transient=True) from None
    status, pause = response.status, response.headers.get("Retry-After", "")
    retry_after = float(pause) if pause.isdecimal() else 0
    raise Undelivered(f"the server answered HTTP {status}", transient=is_transient(status), retry_after=retry_after)
