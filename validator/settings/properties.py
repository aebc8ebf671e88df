"""Checks the librdkafka properties that a user sets. No message quotes a value, which may be a secret."""

import os
import re
from difflib import get_close_matches

from confluent_kafka import KafkaException, Producer

from validator.errors import Place, Problem

# The delivery guarantee depends on these values, so every consumer and producer gets them.
CONSUMER_PINS = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",
    "check.crcs": True,
    "allow.auto.create.topics": False,
    "enable.partition.eof": True,
}
PRODUCER_PINS = {
    "enable.idempotence": True,
    "acks": "all",
    "partitioner": "murmur2_random",
    "allow.auto.create.topics": False,
    "delivery.report.only.error": True,
}
_PIN_ALIASES = ("auto.commit.enable", "request.required.acks")
_GUARANTEE = "Remove it: the delivery guarantee depends on its value."
_PINNED = dict.fromkeys((*CONSUMER_PINS, *PRODUCER_PINS, *_PIN_ALIASES), _GUARANTEE) | {
    "bootstrap.servers": "Use the setting bootstrap_servers.",
    "metadata.broker.list": "Use the setting bootstrap_servers.",
    "group.id": "Use the setting group.",
    "transactional.id": "It is <group>.<instance>: use those two settings.",
    "transaction.timeout.ms": "Use the setting transaction_timeout.",
    "auto.offset.reset": "Use the setting start, or skip_retention_gap.",
    "allow.auto.create.topics": "Use the setting create_topics.",
    "partitioner": "Use the setting partitioning.",
}
_JAVA_EQUIVALENTS = {
    "sasl.jaas.config": "sasl.username and sasl.password",
    "ssl.truststore.location": "ssl.ca.location, with a PEM file",
    "ssl.truststore.password": "ssl.ca.location, with a PEM file",
    "max.poll.records": "the setting batch_records",
    "max.request.size": "message.max.bytes",
}
# librdkafka does not list its properties, so suggestions come from those that people set most.
_COMMON = """
    client.id client.rack compression.type debug enable.ssl.certificate.verification fetch.max.bytes fetch.min.bytes
    fetch.wait.max.ms group.instance.id group.protocol linger.ms max.poll.interval.ms message.max.bytes
    partition.assignment.strategy sasl.mechanism sasl.oauthbearer.client.id sasl.oauthbearer.client.secret
    sasl.oauthbearer.extensions sasl.oauthbearer.method sasl.oauthbearer.scope sasl.oauthbearer.token.endpoint.url
    sasl.password sasl.username security.protocol session.timeout.ms ssl.ca.location ssl.ca.pem
    ssl.certificate.location ssl.certificate.pem ssl.endpoint.identification.algorithm ssl.key.location
    ssl.key.password ssl.key.pem ssl.keystore.location ssl.keystore.password
"""
_CHOICES = {
    "security.protocol": "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL",
    "compression.type": "none, gzip, snappy, lz4 or zstd",
    "group.protocol": "classic or consumer",
}
_NO_SUCH_PROPERTY = "no.such.property"


def names_a_file(name: str, value: str) -> bool:
    # `ssl.ca.location: probe` asks for a search of the system's usual places.
    return name.endswith((".location", ".keytab", ".key.file")) and value != "probe"


def property_problem(name: str, value: str, place: Place) -> Problem | None:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", name):
        return Problem(place, "this is not a property's name", "Write it as librdkafka does, such as sasl.username.")
    # librdkafka also takes a topic's property under this prefix.
    if hint := _PINNED.get(name.removeprefix("topic.")):
        return Problem(place, f"the gate sets `{name}` itself", hint)
    if equivalent := _JAVA_EQUIVALENTS.get(name):
        return Problem(place, f"`{name}` belongs to the Java client", f"Use {equivalent}.")
    if name.endswith("_cb") or name in ("logger", "on_delivery", "opaque", "default.topic.config"):
        return Problem(place, f"`{name}` can only be set from code", "Remove it.")
    if names_a_file(name, value) and not os.access(value, os.R_OK):
        hint = "Check the path and its permissions. In a settings file, a path is relative to that file."
        return Problem(place, f"`{name}` names no file that can be read", hint)
    return _librdkafka_problem(name, value, place)


def _librdkafka_problem(name: str, value: str, place: Place) -> Problem | None:
    reason = _librdkafka_error(name, value)
    if reason is None:
        return None
    if reason.startswith("No such configuration property"):
        close = get_close_matches(name.lower(), _COMMON.split(), n=1, cutoff=0.75)
        hint = f"Did you mean '{close[0]}'?" if close else "Look it up in librdkafka's CONFIGURATION.md."
        return Problem(place, f"librdkafka has no property `{name}`", hint)
    if limits := re.search(r"allowed range (\S+)\.\.(\S+)", reason):
        hint = f"Use a number from {limits[1]} to {limits[2]}."
    else:
        hint = f"Use {_CHOICES[name]}." if name in _CHOICES else "Look it up in librdkafka's CONFIGURATION.md."
    return Problem(place, f"librdkafka refuses the value of `{name}`", hint)


def _librdkafka_error(name: str, value: str) -> str | None:
    """Asks librdkafka whether it accepts a property, and returns its error if not.

    It reads properties in order, so the unknown one at the end stops it before it creates a client.
    """
    try:
        Producer({name: value, _NO_SUCH_PROPERTY: ""})
    except KafkaException as error:
        reason: str = error.args[0].str()
        if name == _NO_SUCH_PROPERTY or _NO_SUCH_PROPERTY not in reason:
            return reason
    return None
