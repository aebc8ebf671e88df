"""Which topics a pattern gates, and with which settings."""

import pytest

from validator.errors import UsageError
from validator.settings.loading import load_settings
from validator.settings.patterns import expand

BASE = {"bootstrap_servers": "localhost:9092", "contracts": "kafka:contracts"}
SHOP = {"pattern": r"shop\.(?P<name>.+)\.raw", "valid": "shop.{name}", "quarantine": "shop.bad", "contract": "{name}"}
EVERYTHING = {"pattern": ".*", "valid": "{topic}.ok", "quarantine": "{topic}.bad"}
FILE = r"""
streams:
  - {source: shop.orders.raw, name: orders, valid: clean-orders, quarantine: bad-orders}
  - {name: shop, pattern: 'shop\.(?P<name>.+)\.raw', valid: 'shop.{name}', quarantine: shop.bad}
  - {name: rest, pattern: '.*', exclude: 'tmp-.*', valid: '{topic}.ok', quarantine: '{topic}.bad'}
"""
TOPICS = ["shop.orders.raw", "clean-orders", "bad-orders", "shop.carts.raw", "shop.carts", "clicks", "tmp-1"]


def loaded(**flags):
    return load_settings(BASE | flags, [], {})


def sources(settings, topics):
    return [stream.source for stream in expand(settings, topics).streams]


@pytest.fixture
def config(tmp_path):
    (tmp_path / "gate.yaml").write_text(FILE)
    return str(tmp_path / "gate.yaml")


def test_a_topic_gets_an_ordinary_stream_with_the_templates_filled_in():
    settings = loaded(**SHOP, key_contract="subject:{topic}-key", types="paid={name}-paid", type_header="type")

    (stream,) = expand(settings, ["shop.orders.raw", "shop.orders.raw.old", "my.shop.orders.raw"]).streams

    assert (stream.name, stream.source, stream.group) == ("shop.orders.raw", "shop.orders.raw", "validator.shop-raw")
    assert (stream.valid, stream.quarantine, stream.contract) == ("shop.orders", "shop.bad", "orders")
    assert (stream.key_contract, stream.types) == ("subject:shop.orders.raw-key", {"paid": "orders-paid"})


@pytest.mark.parametrize(
    ("others", "topic", "kind"),
    [
        (["a"], "a.ok", "a valid topic"),
        (["a"], "a.bad", "a quarantine topic"),
        (["a"], "a.bad.ledger", "a ledger"),
        ([], "a.ok.checkpoints", "a checkpoint topic"),
        (["theirs.checkpoints"], "theirs", "a valid topic"),
        (["deleted.ok.checkpoints"], "deleted.bad", "a quarantine topic"),
        ([], "contracts", "a registry"),
        ([], "__consumer_offsets", "an internal topic"),
        ([], "_schemas", "an internal topic"),
        ([], "docker-connect-offsets", "an internal topic"),
        ([], "app-KSTREAM-AGGREGATE-STATE-STORE-0000000003-changelog", "an internal topic"),
        ([], "bank.ledger", None),
        ([], "product-changelog", None),
    ],
)
def test_outputs_and_internal_topics_are_never_sources(others, topic, kind):
    found = expand(loaded(**EVERYTHING), [*others, topic])

    assert found.skipped.get(topic) == kind
    assert (topic in [stream.source for stream in found.streams]) == (kind is None)


def test_a_new_topic_cannot_turn_a_gated_source_into_its_output():
    found = expand(loaded(**SHOP), ["shop.a.raw", "shop.a", "shop.a.checkpoints", "shop.a.raw.raw"])

    assert [stream.source for stream in found.streams] == ["shop.a.raw"]
    assert "its output 'shop.a.raw' is a source topic" in found.refused["shop.a.raw.raw"].message


@pytest.mark.parametrize(
    ("flags", "topic", "reason"),
    [
        (SHOP, "shop.bad.raw", "its valid topic 'shop.bad' is a quarantine topic"),
        (EVERYTHING, "x" * 249, "is not a name that a topic can have"),
        ({**EVERYTHING, "pattern": "(?P<all>.*)", "valid": "{all}"}, "a", "its output 'a' is a source topic"),
    ],
)
def test_a_topic_whose_outputs_cannot_be_used_is_refused(flags, topic, reason):
    found = expand(loaded(**flags), [topic])

    assert not found.streams
    assert reason in found.refused[topic].message


def test_a_topic_that_is_named_like_the_shared_quarantine_does_not_stop_the_others():
    assert sources(loaded(**SHOP), ["shop.bad.raw", "shop.orders.raw"]) == ["shop.orders.raw"]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({}, {"shop.orders.raw": "orders", "clicks": "rest", "shop.carts.raw": "shop"}),
        ({"stream": "shop"}, {"shop.carts.raw": "shop"}),
        ({"stream": "rest"}, {"clicks": "rest"}),
        ({"stream": "shop.carts.raw"}, {"shop.carts.raw": "shop"}),
        ({"stream": "shop.orders.raw"}, {"shop.orders.raw": "orders"}),
        ({"stream": "shop.carts"}, {}),
        ({"stream": "tmp-1"}, {"tmp-1": "rest"}),
    ],
)
def test_an_explicit_stream_wins_and_then_the_first_pattern(config, choice, expected):
    found = expand(loaded(config=config, **choice), TOPICS)

    assert {stream.source: stream.group.removeprefix("validator.") for stream in found.streams} == expected


def test_a_command_that_only_reads_needs_no_outputs():
    settings = load_settings(BASE | {"pattern": "a.*", "contract": "{topic}"}, [], {}, needs_outputs=False)

    assert sources(settings, ["ab", "b"]) == ["ab"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({**SHOP, "pattern": "*.raw"}, "--pattern: `pattern` has a value that cannot be used. Write a regular"),
        ({**SHOP, "pattern": "(?P<topic>.*)"}, "Give the group another name"),
        (
            {**SHOP, "valid": "shop.{nme}"},
            "`valid` has {nme}, but the pattern has no such group. Use {topic} or",
        ),
        ({**SHOP, "valid": "{topic}"}, "`valid` is the source topic itself"),
        ({**SHOP, "source": "a"}, "a stream has a `source` or a `pattern`, not both"),
        ({**SHOP, "shadow": "draft.yaml"}, "`shadow` is one contract"),
        ({"source": "a", "valid": "{topic}.ok", "quarantine": "c"}, "`valid` has {topic}, which needs a `pattern`"),
        ({"source": "a", "valid": "b", "quarantine": "c", "exclude": "x"}, "`exclude` has no use without `pattern`"),
    ],
)
def test_a_mistake_is_named(flags, message):
    with pytest.raises(UsageError) as failure:
        loaded(**flags)

    assert message in str(failure.value)
