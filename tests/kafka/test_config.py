import pytest

from validator.errors import Place, UsageError
from validator.kafka.clients import Clients
from validator.kafka.config import consumer_properties, producer_properties
from validator.settings.model import Settings, StreamSettings
from validator.settings.properties import property_problem

STREAM = StreamSettings(source="raw", valid="good", quarantine="bad")


def settings_with(**properties):
    return Settings(bootstrap_servers="127.0.0.1:1", contracts="-", streams=(STREAM,), instance="pod-0", **properties)


def test_a_users_property_wins_over_a_default_under_either_name():
    settings = settings_with(kafka={"compression.codec": "zstd", "linger.ms": "1"}, producer={"linger.ms": "2"})
    properties = producer_properties(settings, STREAM, 1000)
    assert list(properties).index("compression.codec") > list(properties).index("compression.type")
    assert (properties["linger.ms"], properties["transactional.id"]) == ("2", "validator.raw.pod-0")


def test_a_limit_on_what_is_produced_does_not_make_fetches_large():
    settings = settings_with(kafka={"message.max.bytes": "30000000"})
    assert consumer_properties(settings, STREAM)["fetch.max.bytes"] == 128 * 1024
    Clients(settings, STREAM).consumer().close()


def test_settings_refuse_every_property_that_would_be_overridden():
    def both(settings):
        return [*consumer_properties(settings, STREAM).items(), *producer_properties(settings, STREAM, 1000).items()]

    meddled = both(settings_with(kafka={name: "meddled" for name, _ in both(settings_with())}))
    pinned = [name for name, value in meddled if value != "meddled"]
    assert {"isolation.level", "enable.auto.commit", "auto.offset.reset", "check.crcs"} <= set(pinned)
    assert [name for name in pinned if "the gate sets" not in str(property_problem(name, "1", Place("-X")))] == []


def test_properties_that_do_not_go_together_are_a_usage_error():
    properties = {"security.protocol": "SSL", "ssl.key.pem": "not-a-key-but-secret"}
    with pytest.raises(UsageError, match=r"ssl\.key\.pem") as refusal:
        Clients(settings_with(kafka=properties), STREAM).admin()
    assert "not-a-key-but-secret" not in str(refusal.value)
