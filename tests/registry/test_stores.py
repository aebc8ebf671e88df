import json
import shutil
from pathlib import Path

import pytest

from tests.support.registries import Registry, write_version
from tests.support.topics import Record
from validator.contract.version import Version
from validator.errors import UsageError
from validator.registry.entries import encode_entry

# Written by the first release. Never change these files: every later release must read them.
FORMAT_1 = Path(__file__).with_name("format_1")
FIRST = "orders.0001.registry.json"


def test_format_1_is_read_and_written():
    registry = Registry(str(FORMAT_1))
    history = registry.read()["orders"]
    assert (list(history.versions), history.withdrawn) == ([Version(1)], {Version(2)})
    assert list(history.newest.shape.fields) == ["id", "total"]
    assert [consumer.reads for consumer in history.newest.consumers] == [("total",)]
    with registry.store() as store:
        written = [json.loads(encode_entry(entry)) for entry in store.entries()]
    assert written == [json.loads(file.read_bytes()) for file in sorted(FORMAT_1.iterdir())]


def test_format_1_is_read_from_a_topic_despite_conflicting_and_stray_records(kafka):
    first, second, withdrawal = (file.read_bytes() for file in sorted(FORMAT_1.iterdir()))
    loser = withdrawal.replace(b'"version": "2"', b'"version": "1"')
    values = (first, first, b"{", None, second, withdrawal, loser)
    topic = kafka.topic(config={"retention.ms": -1})
    kafka.produce(topic, [Record(value, b"validator.registry/%d" % n) for n, value in enumerate(values)])
    kafka.produce(topic, [loser])
    history = Registry(f"kafka:{topic}", kafka.bootstrap_servers).read()["orders"]
    assert (list(history.versions), history.withdrawn) == ([Version(1)], {Version(2)})


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda file: file.write_text(file.read_text().replace("integer", "string")), "do not match its digest"),
        (lambda file: file.write_text(file.read_text()[:50]), "damaged"),
        (lambda file: file.write_text('{"format": 2}'), "Upgrade"),
        (lambda file: file.unlink(), "entry 1 is gone"),
        (lambda file: shutil.copy(file, file.with_name(f"copy of {FIRST}")), "entry 1 is there twice"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, spoil, said):
    spoil(shutil.copytree(FORMAT_1, tmp_path / "registry") / FIRST)
    with pytest.raises(UsageError, match=said):
        Registry(str(tmp_path / "registry")).read()


def test_a_checkout_with_other_line_endings_is_the_same_registry(tmp_path):
    for file in FORMAT_1.iterdir():
        (tmp_path / file.name).write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert Registry(str(tmp_path)).read()["orders"].newest == Registry(str(FORMAT_1)).read()["orders"].newest


def test_names_that_a_file_system_might_confuse_get_files_of_their_own(tmp_path):
    names, registry = ("orders", "Orders", "shop.orders", "shop_orders"), Registry(str(tmp_path / "registry"))
    registry.register(*(write_version(tmp_path, 1, name=name, file=f"{n}.yaml") for n, name in enumerate(names)))
    assert sorted(registry.read()) == sorted(names)
    assert len({file.name.lower() for file in (tmp_path / "registry").iterdir()}) == len(names)


@pytest.mark.parametrize(
    ("partitions", "config", "records", "said"),
    [
        (2, {"cleanup.policy": "compact"}, [], "it has 2 partitions"),
        (1, {"retention.ms": 86_400_000}, [], "retention would delete"),
        (1, {"retention.ms": -1}, [b"{}"], "it holds other records"),
        (1, {"retention.ms": -1, "max.message.bytes": 100}, [], "max.message.bytes"),
    ],
)
def test_nothing_is_written_to_an_unfit_topic(kafka, tmp_path, partitions, config, records, said):
    topic = kafka.topic(partitions=partitions, config=config)
    kafka.produce(topic, records)
    with pytest.raises(UsageError, match=said):
        Registry(f"kafka:{topic}", kafka.bootstrap_servers).register(write_version(tmp_path, 1))
    assert len(kafka.read(topic)) == len(records)
