import threading
from contextlib import closing

from confluent_kafka import TopicPartition
from structlog.testing import capture_logs
from typer.testing import CliRunner

from tests.support.gates import Stream, event, write_contracts
from validator.cli.main import app
from validator.quarantine import expiry
from validator.quarantine.expiry import ExpiryWatch, OldestOpen, Watched
from validator.quarantine.storage.store import open_store

DAY = 86_400_000


def watching_expiry(settings, stream, show):
    watch = ExpiryWatch(settings, stream, threading.Event())
    watch.add([Watched(stream, show)])
    return closing(watch)


def test_the_oldest_open_record_sets_the_time(kafka, tmp_path, wait_until):
    stream, shown = Stream(kafka, quarantine={"retention.ms": DAY}), []
    for value in (b"{", event(-1)):
        kafka.produce(stream.source, [value])
        settings = stream.run().clients.settings
    expected = [(record.timestamp + DAY) / 1000 for record in kafka.read(stream.quarantine)]

    def discard(code):
        flags = [f"--{name}={getattr(stream, name)}" for name in ("source", "valid", "quarantine")]
        flags += (f"--bootstrap-servers={kafka.bootstrap_servers}", f"--contracts={write_contracts(tmp_path)}")
        result = CliRunner().invoke(app, ["quarantine", "discard", *flags, f"--code={code}", "--reason=test"])
        assert result.exit_code == 0, result.output

    with watching_expiry(settings, settings.streams[0], shown.append):
        assert wait_until(lambda: shown, "the first look") == expected[:1]
    with open_store(settings, settings.streams[0]) as store:
        oldest = OldestOpen(store)
        assert [
            oldest.expiry_seconds([stream.source]).get(stream.source),
            oldest.expiry_seconds([stream.source]).get(stream.source),
        ] == [expected[0]] * 2
        discard("malformed")
        assert oldest.expiry_seconds([stream.source]).get(stream.source) == expected[1]
        discard("range")
        assert oldest.expiry_seconds([stream.source]).get(stream.source) is None


def test_the_log_warns_before_an_open_record_expires_and_after(kafka, wait_until, monkeypatch):
    monkeypatch.setattr(expiry, "_CHECK_INTERVAL_SECONDS", 0.1)
    stream = Stream(kafka, quarantine={"retention.ms": DAY // 2})
    kafka.produce(stream.source, [b"{"])
    settings = stream.run().clients.settings

    with capture_logs() as lines, watching_expiry(settings, settings.streams[0], lambda _: None):
        wait_until(lambda: any(line["event"] == "open records will expire" for line in lines), "the warning")
        kafka.admin.delete_records([TopicPartition(stream.quarantine, 0, 1)])
        wait_until(lambda: any(line["event"] == "open records expired" for line in lines), "the error")
