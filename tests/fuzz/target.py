"""What the fuzzer needs to know about one parser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

# Each name is a module here that defines TARGET. The first group runs the compiled parsers.
COMPILED = ("json", "json_schema", "envelopes", "avro", "protobuf")
NAMES = (*COMPILED, "container", "framing", "msgpack", "csv", "files", "headers", "cel")


@dataclass(frozen=True)
class Target:
    # Whether the parser accepted the input. It raises if the parser broke a promise.
    run: Callable[[bytes], bool]
    # Inputs that it accepts, to start from.
    seeds: Sequence[bytes]
    # Pieces of the format that mutation would be slow to find.
    words: Sequence[bytes] = ()


def comparing(all_twins: Sequence[Any]) -> Callable[[bytes], bool]:
    """Returns a `run` that compares the compiled and the Python code under every contract, even once one accepts."""

    def run(data: bytes) -> bool:
        accepted = [twins.agree_on(data) for twins in all_twins]
        return any(accepted)

    return run


def load(name: str) -> Target:
    return import_module(f"tests.fuzz.{name}").TARGET
