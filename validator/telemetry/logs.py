"""Logs one JSON object a line to standard error, for our own events and for those of libraries such as librdkafka."""

import logging
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial

import structlog
from structlog.typing import EventDict, WrappedLogger

from validator.settings.model import LogLevel

_FIRST_KEYS = ("timestamp", "level", "event", "stream")


@contextmanager
def json_logs(level: LogLevel, secrets: Collection[str] = ()) -> Iterator[None]:
    """Sends both structlog's and the standard library's logs to standard error, with the `secrets` hidden."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info if level is LogLevel.DEBUG else _name_exception,
                partial(_hide, sorted(secrets, key=len, reverse=True)),
                structlog.stdlib.add_log_level,
                structlog.processors.TimeStamper(fmt="iso", utc=True),
                _order_keys,
                structlog.processors.JSONRenderer(default=str),
            ],
        )
    )
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    root = logging.getLogger()
    level_before = root.level
    root.setLevel(level.upper())
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)
        root.setLevel(level_before)


def _name_exception(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """Logs only an exception's type, because its text could quote a payload."""
    if raised := event.pop("exc_info", None):
        raised = sys.exc_info() if raised is True else raised
        event["exception"] = type(raised[1] if isinstance(raised, tuple) else raised).__name__
    return event


def _hide(longest_first: list[str], _logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """Replaces secrets in log values. We log none, but librdkafka's messages sometimes quote a property."""
    for secret in longest_first:
        event = {
            key: value.replace(secret, "[hidden]") if isinstance(value, str) else value for key, value in event.items()
        }
    return event


def _order_keys(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    return {**{key: event[key] for key in _FIRST_KEYS if key in event}, **event}
