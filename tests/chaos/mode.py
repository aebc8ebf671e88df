"""What a run tests. The rig, the schedule and the checker all follow it."""

from typing import NamedTuple


class Mode(NamedTuple):
    # "json", or "avro" or "protobuf" with Confluent's framing and a Schema Registry.
    format: str = "json"
    # If not 0, the gates run a pattern that matches the stream's source and this many topics in all.
    topics: int = 0
    # The gates keep each key in order, and the keys are so few that many records are held.
    ordered: bool = False
    at_least_once: bool = False
    # Over half the records are of an old version, and the gates upgrade them to the newest.
    upgrade: bool = False
    # The nodes of the cluster reach each other through a proxy, which can split them.
    splits: bool = False
    # The commit whose code the gates start with, before a rolling upgrade.
    release: str = ""


PLAIN = Mode()
