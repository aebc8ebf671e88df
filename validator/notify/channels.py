"""Makes the sender for a target that a contract names."""

from collections.abc import Callable
from typing import NamedTuple

from validator.contract.quality import Schedule
from validator.notify import mail, web
from validator.notify.message import Sender
from validator.settings.notify import NotifySettings

_CHANNELS: dict[str, Callable[[str, NotifySettings], Sender]] = {
    "slack": web.slack,
    "email": mail.email,
    "webhook": web.webhook,
}


class Target(NamedTuple):
    channel: str
    # A Slack channel, an email address, or a webhook's name or URL.
    name: str

    def sender(self, settings: NotifySettings) -> Sender:
        """Raises `Unconfigured` if the settings do not say how to reach the target."""
        return _CHANNELS[self.channel](self.name, settings)


def scheduled_targets(schedule: Schedule | None) -> list[Target]:
    return [Target(channel, name) for channel in _CHANNELS for name in getattr(schedule, channel, ())]
