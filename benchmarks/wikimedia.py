"""Wikimedia's events and schemas, from the public test corpora. Everything here raises `Missing` without those."""

import json
from collections.abc import Iterator
from datetime import date
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.corpora import corpora_folder


def schemas_folder() -> Path:
    return corpora_folder() / "wikimedia-event-schemas" / "primary"


@cache
def _examples() -> list[tuple[str, bytes]]:
    """Returns each example that names the released schema which it stands in, with that schema's address."""
    found = []
    for file in sorted(schemas_folder().rglob("[0-9]*.yaml")):
        address = f"/{file.relative_to(schemas_folder()).with_suffix('').as_posix()}"
        for event in YAML(typ="safe").load(file).get("examples", ()):
            if event.get("$schema") == address and not address.startswith("/fragment/"):
                text = json.dumps(event, separators=(",", ":"), ensure_ascii=False, default=_as_text)
                found.append((address, text.encode()))
    return found


def _as_text(time: date) -> str:
    """Restores a time that YAML has parsed. All of them are in UTC."""
    return f"{time.isoformat().removesuffix('+00:00')}Z"


def wikimedia_events(count: int) -> Iterator[tuple[bytes, None]]:
    return ((value, None) for _, value in islice(cycle(_examples()), count))


def wikimedia_settings() -> dict[str, str]:
    """Returns the settings by which an event's `$schema` chooses both its contract and its version."""
    types = {address: ".".join(address.split("/")[1:-1]) for address, _ in _examples()}
    pairs = ",".join(f"{address}={name}" for address, name in types.items())
    return {"types": pairs, "type_field": "$schema", "version_field": "$schema"}
