import pytest

from validator.clock import last_read
from validator.contract.model import Format
from validator.errors import InfrastructureError
from validator.registry.schema_registry import cache
from validator.registry.schema_registry.cache import RegisteredSchema
from validator.registry.schema_registry.sources import BUDGET_SECONDS, Paced


class Cache(cache.SchemaCache):
    def get(self, schema_id):
        return super().get("orders-value", schema_id)


class Source:
    """Knows the ids below 100, and is its own clock."""

    def __init__(self, seconds_each=0):
        self.asked, self.now, self._seconds_each, self.first_unknown = [], 0, seconds_each, 100

    def get(self, schema_id):
        self.asked.append(schema_id)
        self.now += self._seconds_each
        return RegisteredSchema(Format.JSON, "1234567890", {}) if schema_id < self.first_unknown else None

    def fetch(self, subject, schema_id):
        return self.get(schema_id)

    def clock(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture(autouse=True)
def records_were_read_before_the_clock_started():
    token = last_read.set(-1)
    yield
    last_read.reset(token)


def asked_for(ids):
    source = Source()
    schemas = Cache(source.fetch, source.clock)
    assert [schemas.get(schema_id) is not None for schema_id in ids] == [schema_id < 100 for schema_id in ids]
    return source.asked


def test_an_unknown_id_is_asked_for_once_a_batch_and_never_pauses_the_stream():
    source = Source()
    paced = Paced(Cache(source.fetch, source.clock, source.sleep), source.clock)
    for _ in range(101):
        last_read.set(source.now)
        source.now += 0.001
        assert [paced.get(schema_id) is None for schema_id in (1, 100, 100)] == [False, True, True]
    assert source.asked == [1] + [100] * 101
    assert source.now == pytest.approx(100 * cache.RETRY_SECONDS + 0.001)


@pytest.mark.parametrize("read_at", [None, 0.5], ids=["at an unknown time", "while the last answer was on its way"])
def test_an_id_that_is_registered_after_a_miss_is_found(read_at):
    source = Source(seconds_each=1)
    schemas = Cache(source.fetch, source.clock, source.sleep)
    assert schemas.get(100) is None
    source.first_unknown = 101
    last_read.set(read_at)
    assert schemas.get(100) is not None


@pytest.mark.parametrize(("limit", "size"), [("MAX_SCHEMAS", 2), ("MAX_CHARACTERS", 20)])
def test_the_schema_used_longest_ago_makes_room(monkeypatch, limit, size):
    monkeypatch.setattr(cache, limit, size)
    assert asked_for([1, 2, 1, 3, 1, 2]) == [1, 2, 3, 2]


def test_misses_are_bounded_and_push_out_no_schema(monkeypatch):
    monkeypatch.setattr(cache, "MAX_MISSES", 2)
    monkeypatch.setattr(cache, "MAX_SCHEMAS", 2)
    assert asked_for([1, 100, 101, 102, 102, 1, 100]) == [1, 100, 101, 102, 100]


def test_a_flood_of_look_ups_lets_the_stream_commit_in_between():
    source = Source(seconds_each=BUDGET_SECONDS / 2)
    paced = Paced(source, source.clock)
    for first in (100, 200):
        for schema_id in range(first, first + 3):
            paced.get(schema_id)
        with pytest.raises(InfrastructureError, match="resting"):
            paced.get(999)
    assert 999 not in source.asked


def test_look_ups_that_are_far_apart_are_no_flood():
    source = Source(seconds_each=BUDGET_SECONDS / 2)
    paced = Paced(source, source.clock)
    for schema_id in range(10):
        source.now += 2 * BUDGET_SECONDS
        assert paced.get(schema_id) is not None
