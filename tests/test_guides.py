"""The README, the tutorial and the guides work as they are written. Those that need a broker get real Kafka."""

import json
import re
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from urllib.request import urlopen

import pytest
from confluent_kafka import IsolationLevel, KafkaException, TopicPartition

from tests.support.contracts import ORDERS
from tests.support.manual import Reader, page
from tests.support.paths import CONTRACTS, ROOT
from tests.support.ports import free_port
from tests.support.schema_registry import frame
from tests.support.topics import Record
from validator import Validator, load_contract
from validator.demo.orders import orders

pytestmark = pytest.mark.slow

NINE = int(datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp() * 1000)


@pytest.fixture
def offline_reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader(tmp_path)


@pytest.fixture
def reader(kafka, start_validator, wait_until, tmp_path, monkeypatch):
    """Every topic of the pages starts with `shop`, so replacing that word keeps each test's topics apart."""
    monkeypatch.chdir(tmp_path)
    shop = kafka.name("shop")

    def all_is_readable():
        """A commit returns before its markers are written, and until then readers do not see its records."""
        topics = [name for name in kafka.admin.list_topics(timeout=60).topics if name.startswith(shop)]
        return all(kafka.end_offsets(it) == kafka.end_offsets(it, IsolationLevel.READ_COMMITTED) for it in topics)

    def settle():
        # A running gate may be creating topics, so its test waits for the records instead.
        wait_until(lambda: reader.running or all_is_readable(), "the transactions' markers")

    reader = Reader(tmp_path, {"shop": shop, "localhost:9092": kafka.bootstrap_servers}, start_validator, settle)
    return reader


@pytest.fixture
def fill(kafka, reader):
    """Creates a topic that a page takes for granted, and returns its real name."""

    def create(written, records=()):
        kafka.create(topic := reader.real(written))
        kafka.produce(topic, records)
        return topic

    return create


def split(name, heading):
    """The text of a page before a heading, and after it."""
    before, after = page(name).split(f"\n{heading}\n")
    return before, after


def sent_by(producer, events, timestamp=0):
    headers = [("producer", producer.encode())]
    return [Record(json.dumps(event).encode(), b"key", headers, timestamp=timestamp) for event in events]


def delivered(kafka, reader, written, count):
    """Waits until the gate that the page started has written so many records to a topic, and returns them."""

    def records():
        # The topic may not exist yet, or have no leader.
        with suppress(KafkaException):
            return found if len(found := kafka.read(reader.real(written))) >= count else None

    return reader.running[-1].wait_until(records, f"{count} records in {written}", interval=0.3)


def test_no_command_hides_in_a_block_that_is_not_run():
    pages = [ROOT / "README.md", *ROOT.glob("docs/start/*.md"), *ROOT.glob("docs/guides/*.md")]
    found = [line for it in pages for line in re.findall(r"^validator \w.*", it.read_text(), re.MULTILINE)]
    # The tests of the installation run the demo.
    assert found == ["validator demo"]


def test_a_page_that_shows_other_output_fails(offline_reader):
    with pytest.raises(AssertionError, match="1 quarantined"):
        offline_reader.follow(page("guides/write-a-contract.md").replace("1 quarantined", "0 quarantined"))


def test_the_readme(kafka, reader, fill):
    good = b'{"order_id": "A1", "total": 1}'
    fill("shop.orders.raw", [good.replace(b"1}", b"-1}"), good])
    assert reader.follow(page("../README.md")) == 1
    assert [record.value for record in delivered(kafka, reader, "shop.orders", 1)] == [good]


def test_the_tutorial(reader):
    text = page("start/tutorial.md").replace("validator console", "validator console --port 0")
    assert reader.follow(text) == 11

    (console,) = reader.running
    link = console.wait_until(lambda: re.search(r"http://[\d.:]+", console.stdout), "the console's link")
    with urlopen(f"{link[0]}/readyz", timeout=60) as answer:
        assert answer.status == 200


def test_writing_a_contract(offline_reader):
    assert offline_reader.follow(page("guides/write-a-contract.md")) == 3


def test_using_existing_schemas(reader, fill, schema_registry):
    reader.names["http://localhost:8081"] = schema_registry.url
    schema = {"type": "record", "name": "Payment", "fields": [{"name": "cents", "type": "long"}]}
    schema_id = schema_registry.add(schema, subject=reader.real("shop.payments.raw-value"))
    one_cent, no_cents = frame(schema_id, b"\x02"), frame(schema_id, b"\x00")
    fill("shop.payments.raw", [*[one_cent] * 97, b'{"cents": 1}', no_cents, no_cents])
    assert reader.follow(page("guides/existing-schemas.md")) == 3


def test_changing_a_contract(kafka, reader, fill):
    source = fill("shop.orders.raw")
    rename, rest = split("guides/change-a-contract.md", "### Without an upgrade")
    assert reader.follow(rename) == 6

    expected = re.search(r"```json\n(.*?)```", rename, re.DOTALL)[1].encode().splitlines()
    records = delivered(kafka, reader, "shop.orders.v2", 2)
    assert [(it.value, it.header("contract-version")) for it in records] == [(it, b"2") for it in expected]
    assert [b"coupon_code" in it.value for it in kafka.read(source)] == [False, True]
    assert reader.follow(rest) == 2


def test_rolling_out(kafka, reader, fill):
    reader.names |= {"billing": kafka.name("billing"), "9464": str(free_port())}
    contract = "name: orders\nversion: 1\nfields: [{name: total, type: decimal}]\n"
    reader.repo.write({"contracts/orders/1.yaml": contract})
    good, bad = sent_by("checkout-web", [{"total": 20}]), sent_by("legacy-pos", [{"total": "20"}])
    source = fill("shop.orders.raw", (good * 49 + bad) * 20)
    fill("shop.refunds.raw", good)
    consumer = kafka.consumer({"group.id": reader.real("billing")})
    consumer.commit(offsets=[TopicPartition(source, 0, 900)], asynchronous=False)
    consumer.close()

    start, rest = page("guides/rollout.md").split("Leave the gate running.")
    assert reader.follow(start) == 2
    delivered(kafka, reader, "shop.orders", 980)
    delivered(kafka, reader, "shop.quarantine", 20)
    with urlopen(reader.real("http://127.0.0.1:9464/metrics"), timeout=60) as answer:
        assert b"validator_consumer_lag" in answer.read()
    assert reader.follow(rest) == 3


def test_handling_an_incident(reader, fill):
    validate = Validator(load_contract(ORDERS)).validate
    order = next(json.loads(value) for _, value in orders(200) if validate(value).valid) | {"discount": 0}
    records = sent_by("load-test", [order | {"customer_id": 0}] * 3, NINE)
    for step in range(80):
        release, changes = ("2.3.1", {}) if step < 40 else ("2.4.0", {"total": "43.50"})
        records += sent_by(f"checkout-web/{release}", [order | changes], NINE + step * 30_000)
    fill("shop.orders.raw", records)
    shutil.copytree(CONTRACTS, "contracts")

    settings, steps = split("guides/incident.md", "## On the command line")
    reader.follow(settings)
    reader.run("validator run --config gate.yaml --create-topics --exit-at-end")
    assert reader.follow(steps) == 5


# Grafana's SDK would rather build the newest dashboard format, which older Grafanas cannot read.
@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_setting_up_monitoring(offline_reader, tmp_path):
    shutil.copytree(CONTRACTS, "contracts")
    assert offline_reader.follow(page("guides/monitoring.md")) == 2
    assert "monitoring#validatorlag" in (tmp_path / "validator.rules.yaml").read_text()


def test_masking_and_erasure(reader, fill):
    signup = {"user_id": 7, "name": "Test User", "born_on": "2012-04-01", "campaign": "spring", "age": 13}
    fill("shop.signups.raw", sent_by("web", [signup], NINE))
    settings = "bootstrap_servers: localhost:9092\ncontracts: contracts\nsource: shop.signups.raw\n"
    reader.repo.write({"gate.yaml": reader.real(f"{settings}valid: shop.signups\nquarantine: shop.signups.quarantine")})

    contract, steps = page("guides/security.md").split("```console", 1)
    reader.follow(contract)
    reader.run("validator run --config gate.yaml --create-topics --exit-at-end")
    assert reader.follow(f"```console{steps}") == 4
