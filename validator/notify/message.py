"""The message that every channel sends, the ways that sending fails, and the retries."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

# The pauses before the second try and the third.
PAUSES_SECONDS = (1.0, 4.0)
TIMEOUT_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 30.0


class Url(str):
    """A line of a message that is an address of this program's own making, and so may be shown as a link."""

    __slots__ = ()


@dataclass(frozen=True)
class Message:
    """A notification in plain text. No channel may let it be read as markup, a mention or a header."""

    title: str
    lines: Sequence[str]
    # What a webhook gets in place of the text.
    data: Mapping[str, object]


Sender = Callable[[Message], object]


class Unconfigured(Exception):
    """The settings do not say how to reach a target."""


class Undelivered(Exception):
    """Sending failed. The text never holds an address, since that may contain a credential."""

    def __init__(self, reason: str, *, transient: bool, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.transient = transient
        self.retry_after = retry_after


def deliver(send: Sender, message: Message) -> None:
    """Sends the message, and retries after a transient failure."""
    for pause in (*PAUSES_SECONDS, None):
        try:
            send(message)
            return
        except Undelivered as failure:
            if not failure.transient:
                raise
            if pause is None:
                raise Undelivered(f"{failure}, after {len(PAUSES_SECONDS) + 1} tries", transient=False) from None
            time.sleep(min(max(pause, failure.retry_after), _LONGEST_PAUSE_SECONDS))


def one_line(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def cause_of(error: BaseException) -> str:
    """Says why a connection failed, without the error's own text, which may quote an address."""
    return getattr(error, "verify_message", None) or getattr(error, "strerror", None) or type(error).__name__
