"""Slack and webhooks."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from html import escape
from http.client import HTTPException
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from validator.notify.message import TIMEOUT_SECONDS, Message, Sender, Unconfigured, Undelivered, cause_of, one_line
from validator.settings.notify import NotifySettings, key_of
from validator.settings.parsers import is_address

_SLACK_API = "https://slack.com/api"
# Slack takes 50 blocks of 3,000 characters, and escaping can make a text five times as long.
_SLACK_BLOCKS = 45
_SLACK_CHARACTERS = 590
_SLACK_PASSING = ("ratelimited", "internal_error", "service_unavailable", "request_timeout")
_MAX_ANSWER_BYTES = 2**20


def webhook(target: str, settings: NotifySettings) -> Sender:
    url = target if is_address(target) else settings.get(f"webhook_{target}")
    if url is None:
        raise Unconfigured(f"its URL is not set: give notify.{key_of(f'webhook_{target}')}")
    return lambda message: _post_only(url, message.data)


def slack(channel: str, settings: NotifySettings) -> Sender:
    """By the channel's own incoming webhook, else a bot's token, else the incoming webhook for all channels."""
    own, token = settings.get(f"slack_webhook_{channel}"), settings.get("slack_token")
    if token and not own:
        url = f"{(settings.get('slack_api') or _SLACK_API).rstrip('/')}/chat.postMessage"
        return lambda message: _post_as_bot(url, token, {"channel": channel, **_slack_body(message)})
    if incoming := own or settings.get("slack_webhook"):
        return lambda message: _post_only(incoming, _slack_body(message))
    raise Unconfigured("Slack is not set up: give notify.slack_token or notify.slack_webhook")


def _slack_body(message: Message) -> dict[str, object]:
    lines = [message.title, *message.lines]
    if len(lines) > _SLACK_BLOCKS:
        lines[_SLACK_BLOCKS:] = [f"And {len(lines) - _SLACK_BLOCKS} more."]
    # Slack reads <...> as a mention or a link.
    texts = [escape(one_line(line)[:_SLACK_CHARACTERS], quote=False) for line in lines]
    return {
        "text": texts[0],
        "blocks": [{"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}} for text in texts],
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _post_as_bot(url: str, token: str, body: Mapping[str, object]) -> None:
    """Slack's API answers 200 whatever happened."""
    answer, error = _post(url, body, {"Authorization": f"Bearer {token}"}), None
    with suppress(ValueError, AttributeError, RecursionError):
        if (parsed := json.loads(answer)).get("ok") is True:
            return
        error = re.fullmatch(r"[a-z_]{1,60}", str(parsed.get("error")))
    reason = error[0] if error else "something that is not its API's"
    raise Undelivered(f"Slack answered {reason}", passing=reason in _SLACK_PASSING)


def _post_only(url: str, body: Mapping[str, object]) -> None:
    _post(url, body, {})


def _post(url: str, body: Mapping[str, object], headers: dict[str, str]) -> bytes:
    parts = urlsplit(url)
    if parts.username:
        pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers = {"Authorization": f"Basic {b64encode(pair.encode()).decode()}", **headers}
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    request = Request(
        address, json.dumps(body).encode(), {"Content-Type": "application/json; charset=utf-8", **headers}
    )
    # Without a handler for redirects, which would take the credentials elsewhere.
    opener = OpenerDirector()
    for handler in (ProxyHandler(), HTTPHandler(), HTTPSHandler()):
        opener.add_handler(handler)
    try:
        with opener.open(request, timeout=TIMEOUT_SECONDS) as reply:
            if 200 <= reply.status < 300:
                return bytes(reply.read(_MAX_ANSWER_BYTES))
            status, pause = reply.status, reply.headers.get("Retry-After", "")
    except (OSError, HTTPException, UnicodeError) as error:
        raise Undelivered(f"the server cannot be reached ({cause_of(error)})", passing=True) from None
    passing = status in (408, 429) or status >= 500
    raise Undelivered(
        f"the server answered HTTP {status}", passing=passing, pause=float(pause) if pause.isdecimal() else 0
    )
