import httpx2
import pytest

from tests.quarantine.conftest import incident, new_incident
from tests.support.inbox import running_inbox
from tests.support.indexes import settings_of
from tests.support.quarantines import PAYMENTS
from tests.support.waiting import wait_until
from validator.console import ConsoleSettings, serving_console
from validator.console.notices import notifier

__all__ = ["incident", "new_incident"]
pytestmark = pytest.mark.kafka


def test_a_webhook_needs_no_settings_and_a_record_needs_no_timestamp(incident, monkeypatch):
    monkeypatch.setattr(notifier, "QUIET_MS", 0)
    monkeypatch.setattr(notifier, "_CHECK_SECONDS", 0.1)
    settings, headers = settings_of(incident, semantics="events"), {"authorization": "Bearer a-token"}
    with running_inbox() as inbox:
        webhook = f"http://127.0.0.1:{inbox.server_port}/pager"
        incident.write_contract(1, PAYMENTS + f"schedule: {{cron: '0 5 * * *', notify: {{webhook: '{webhook}'}}}}")
        incident.plant(1, time=-1)
        with (
            serving_console(settings, ConsoleSettings(port=0, token="a-token")) as link,
            httpx2.Client(base_url=link, headers=headers, trust_env=False, timeout=60) as client,
        ):
            task = client.post(f"/streams/{incident.source}/preview", data={"set": "amount=0"}).headers["location"]
            wait_until(lambda: client.get(f"/api{task}").json()["state"] != "running")
            assert "1 of 1 record would pass" in client.get(task).text
            wait_until(lambda: inbox.posts)
        assert [cause["count"] for notice in inbox.take() for cause in notice["causes"]] == [1]
