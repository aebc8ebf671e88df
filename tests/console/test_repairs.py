import shlex
import threading
from functools import partial

import pytest

from tests.quarantine.conftest import incident, new_incident
from tests.support.indexes import current, indexed
from tests.support.waiting import wait_until
from validator.console import repairs as repairs_module
from validator.console.repairs import Repairs, TaskState
from validator.errors import UsageError
from validator.quarantine import Filters, ReplayOptions

__all__ = ["incident", "new_incident"]
pytestmark = pytest.mark.kafka

FIX = ReplayOptions(sets=["amount=double(raw.amount)"])


def finished(task):
    assert task.wait(90)
    assert task.state is TaskState.DONE, task.error
    return task


def test_a_replay_takes_exactly_the_previewed_records(incident):
    incident.plant(3)
    name = incident.source

    with indexed(incident) as index, Repairs(index) as repairs:
        filters = Filters({"cause": [cause := index.causes(name)[0].id]})
        for wrong in (ReplayOptions(sets=["amount=double("]), ReplayOptions(function="os:getcwd")):
            with pytest.raises(UsageError):
                repairs.preview(name, filters, wrong, user="ann")
        preview = finished(repairs.preview(name, filters, FIX, user="ann"))
        assert (preview.report.replayed.records, incident.replayed_ids()) == (3, [])
        incident.plant(2)
        with pytest.raises(UsageError, match="no such preview"):
            repairs.replay(preview.id, reason="INC-1", user="bob")

        replay = finished(repairs.replay(preview.id, reason="INC-1", user="ann"))

        assert repairs.replay(preview.id, reason="INC-1", user="ann") is replay
        assert (incident.replayed_ids(), index.stream(name).open) == ([0, 1, 2], 2)
        assert [(it.action, it.user, it.repairs) for it in index.history()] == [
            (action, "ann", ("set amount=double(raw.amount)",)) for action in ("replayed", "unmasked")
        ]
        assert index.history()[0].filters == (f"cause {cause} (type amount)",)
        assert incident.report(*shlex.split(preview.command("replay"))[2:], "--dry-run")["replayed"] == 2


def test_a_cancelled_replay_keeps_what_it_sent_and_the_rest_can_be_discarded(incident):
    incident.plant(200)
    name = incident.source

    with indexed(incident) as index, Repairs(index) as repairs:
        preview = finished(repairs.preview(name, Filters({}), ReplayOptions(sets=FIX.sets, rate=4), user="ann"))
        replay = repairs.replay(preview.id, reason="", user="ann")
        wait_until(lambda: index.stream(name).replayed)
        replay.cancel()
        assert replay.wait(60)
        sent = len(incident.replayed_ids())
        assert (replay.state, replay.report.replayed.records) == (TaskState.CANCELLED, sent)
        assert index.history()[0].stopped

        incident.plant(1)
        assert finished(repairs.discard(preview.id, reason="test", user="ann")).report.discarded == 200 - sent
        assert index.stream(name).open == 1


def test_the_history_has_each_preview_that_tells_of_masked_values(incident):
    incident.plant(1)
    with indexed(incident) as index, Repairs(index) as repairs:
        for options in (ReplayOptions(), ReplayOptions(merge=True), ReplayOptions(sets=["id=0"], unmask=True)):
            assert repairs.preview(incident.source, Filters({}), options, user="ann").wait(90)
        assert [it.repairs for it in current(index).history()] == [("set id=0", "unmask"), ("merge",)]


def test_one_user_s_slow_previews_hold_up_nobody_else(incident, monkeypatch):
    release, discard_records = threading.Event(), repairs_module.discard_records

    def slow_for_ann(job, **options):
        assert job.user != "ann" or release.wait(120)
        return discard_records(job, **options)

    monkeypatch.setattr(repairs_module, "discard_records", slow_for_ann)
    with indexed(incident) as index, Repairs(index) as repairs:
        preview = partial(repairs.preview_discard, incident.source, Filters({}))
        try:
            for _ in range(3):
                preview(user="ann")
            with pytest.raises(UsageError, match="3 tasks under way"):
                preview(user="ann")
            finished(preview(user="bob"))
        finally:
            release.set()
