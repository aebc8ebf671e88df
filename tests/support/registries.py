"""A registry of each kind, and the commands that work on it."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from validator.check import RevisionChecker
from validator.register.register import Request, register_versions
from validator.registry.reader import ContractReader
from validator.registry.store import open_store
from validator.settings.model import Connection

NOW = datetime(2026, 3, 1, 9, tzinfo=UTC)
ID = "{name: id, type: integer, required: true}"


class Registry:
    def __init__(self, location, servers=None):
        self.location = location
        self.connection = servers and Connection(bootstrap_servers=servers)
        self.flags = ["--registry", location, *(["--bootstrap-servers", servers] if servers else [])]

    def store(self):
        return closing(open_store(self.location, self.connection))

    def reader(self, only=None):
        return closing(ContractReader(self.location, self.connection, only))

    def read(self):
        with self.reader() as reader:
            return reader.read()

    def register(self, *paths, through=lambda store: store):
        with self.store() as store:
            return register_versions(
                Request(list(map(str, paths)), "checkout", RevisionChecker(False, NOW)), through(store)
            )


@pytest.fixture(params=["folder", pytest.param("topic", marks=pytest.mark.kafka)])
def registry(request, tmp_path):
    if request.param == "folder":
        return Registry(str(tmp_path / "registry"))
    kafka = request.getfixturevalue("kafka")
    return Registry(f"kafka:{kafka.name('registry')}", kafka.bootstrap_servers)


def write_version(folder, version, *fields, name="orders", more="", file=None):
    """A contract with the field `id`, and these."""
    path = Path(folder, file or f"{name}/{version}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"name: {name}\nversion: {version}\nfields: [{', '.join((ID, *fields))}]\n{more}")
    return path
