import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.inbox import running_inbox
from tests.support.indexes import current, indexed
from tests.support.quarantines import PAYMENTS, payment
from tests.support.topics import Record
from validator.clock import SystemClock
from validator.console.notices.notifier import DAY_MS, HOUR_MS, QUIET_MS, RETRY_MS, Notifier

pytestmark = pytest.mark.kafka


@pytest.fixture
def inbox():
    with running_inbox() as server:
        yield server


@pytest.fixture
def incident(new_incident):
    return new_incident(contract=PAYMENTS + "schedule: {cron: '0 5 * * *', notify: {webhook: pager}}\n")


class Replica:
    def __init__(self, index, inbox, **options):
        self.index = index
        self.notifier = Notifier(index, inbox.settings, lambda *parts: "/".join(parts), threading.Event(), **options)

    def check(self, later_ms=0):
        """Checks twice, with the end of a burst in between."""
        current(self.index)
        now_ms = SystemClock().epoch_ms() + later_ms
        self.notifier.check(now_ms - QUIET_MS)
        self.notifier.check(now_ms)


def news_in(messages):
    return [sorted((cause["code"], cause["news"], cause["count"]) for cause in it["causes"]) for it in messages]


def test_an_owner_hears_once_of_a_burst_and_of_a_return_whichever_replica_runs(incident, inbox):
    from_web = [("producer", b"web")]
    incident.send([Record(payment(0, "2"), headers=from_web), payment(1, "3"), payment(2, email="ann.lee")])

    with indexed(incident) as one, indexed(incident) as two, ThreadPoolExecutor() as pool:
        list(pool.map(Replica.check, [Replica(one, inbox), Replica(two, inbox)]))
        posts, link = list(inbox.posts), f"{incident.source}/{one.causes(incident.source)[0].id}"
    assert news_in(inbox.take()) == [[("format", "new", 1), ("type", "new", 2)]]
    (slack,) = (json.dumps(body) for to, body in posts if to == "/slack")
    assert "type amount (payments 1.0.0). 2 open records from web since 20" in slack
    assert link in slack
    assert "ann.lee" not in json.dumps(posts)

    # No console runs while the cause is closed and comes back, and the next one starts without an index.
    incident.command("discard", "--code", "type", "--reason", "fixed")
    incident.send([payment(3, "4"), payment(4, email="bob")])
    with indexed(incident) as index:
        Replica(index, inbox, is_local=True).check()
        assert inbox.take() == [], "a console on a laptop leaves time for the deployed one"
        replica = Replica(index, inbox)
        replica.check()
        assert news_in(inbox.take()) == [[("type", "returned", 1)]]
        replica.check(DAY_MS - HOUR_MS)
        assert inbox.take() == []
        replica.check(DAY_MS + HOUR_MS)
        assert news_in(inbox.take()) == [[("format", "still_open", 2), ("type", "still_open", 1)]]
        replica.check(2 * DAY_MS)
        assert inbox.take() == []


def test_a_first_start_leaves_old_causes_to_the_digest_and_a_failed_message_is_sent_later(incident, inbox):
    incident.plant(3)

    with indexed(incident) as index:
        replica = Replica(index, inbox)
        # The first check creates the checkpoint topic.
        replica.check(2 * HOUR_MS)
        replica.check(2 * HOUR_MS)
        assert inbox.take() == []

        inbox.status = 400
        replica.check(2 * DAY_MS)
        inbox.status = 200
        replica.check(2 * DAY_MS + RETRY_MS // 2)
        assert inbox.take() == []
        replica.check(2 * DAY_MS + 2 * RETRY_MS)
        assert [(it["kind"], it["causes_total"]) for it in inbox.take()] == [("digest", 1)]
