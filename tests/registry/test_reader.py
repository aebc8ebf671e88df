import shutil
from pathlib import Path

import pytest

from tests.support.registries import NOW, Registry, write_version
from validator.contract.version import Version
from validator.errors import ContractError
from validator.register.versions import withdraw_version


@pytest.fixture(autouse=True)
def _no_quiet_period(monkeypatch):
    monkeypatch.setattr("validator.registry.finished_files.QUIET_SECONDS", 0)
    monkeypatch.setattr("validator.registry.finished_files.UNENDED_LINE_SECONDS", 0)


def newest(histories):
    return {name: history.newest.version for name, history in histories.items()}


def test_a_registry_is_followed(registry, tmp_path):
    registry.register(write_version(tmp_path, 1), write_version(tmp_path, 1, name="customers"))
    with registry.reader(only=["orders"]) as reader:
        first = reader.read()
        assert (newest(first), reader.poll()) == ({"orders": "1"}, None)

        registry.register(write_version(tmp_path, 2))
        second = reader.poll()
        assert (newest(second), reader.poll()) == ({"orders": "2"}, None)
        assert second["orders"].active[0] is first["orders"].newest

        with registry.store() as store:
            withdraw_version("orders", "2", store, reason="bad", author="oncall", now=NOW)
        third = reader.poll()
        assert (newest(third), third["orders"].withdrawn) == ({"orders": "1"}, {Version(2)})


def test_a_broken_file_fails_every_poll_until_it_is_gone(tmp_path):
    write_version(tmp_path, 1)
    with Registry(str(tmp_path)).reader() as reader:
        reader.read()
        broken = write_version(tmp_path, 2, "{name: tip, type: numbr}")
        for _ in range(2):
            with pytest.raises(ContractError, match="numbr"):
                reader.poll()
        broken.unlink()
        assert (newest(reader.poll()), reader.poll()) == ({"orders": "1"}, None)


def test_a_schema_outside_the_folder_is_watched_even_while_missing(tmp_path):
    contract, schema = write_version(tmp_path, 1, more="schema: ../order.json"), tmp_path / "order.json"
    with Registry(str(contract)).reader() as reader:
        with pytest.raises(ContractError, match="no such file"):
            reader.read()
        for fields in ('"id": {}', '"id": {}, "tip": {}'):
            schema.write_text(f'{{"type": "object", "properties": {{{fields}}}}}')
            assert len(reader.poll()["orders"].newest.shape.fields) == fields.count(":")
        assert reader.poll() is None


def project(files, volume, generation):
    """What the kubelet does: fill a dated folder, swap the link `..data`, link new names and drop the old folder."""
    shutil.copytree(files, volume / generation)
    old = (volume / "..data").resolve()
    (volume / "..data_tmp").symlink_to(generation)
    (volume / "..data_tmp").replace(volume / "..data")
    for file in Path(files).iterdir():
        if not (volume / file.name).is_symlink():
            (volume / file.name).symlink_to(f"..data/{file.name}")
    if old.name != "..data":
        shutil.rmtree(old)


def test_a_config_map_is_followed_though_size_and_time_stay(tmp_path):
    volume, file = tmp_path / "volume", write_version(tmp_path, 1, file="files/orders.yaml")
    project(file.parent, volume, "..1")
    with Registry(str(volume)).reader() as reader:
        reader.read()
        shutil.copystat(volume / "orders.yaml", write_version(tmp_path, 2, file="files/orders.yaml"))
        project(file.parent, volume, "..2")
        assert newest(reader.poll()) == {"orders": "2"}


def test_a_registry_can_be_a_config_map(tmp_path):
    source, volume = Registry(str(tmp_path / "registry")), tmp_path / "volume"
    with Registry(str(volume)).reader() as reader:
        for version in "12":
            source.register(write_version(tmp_path, version))
            project(source.location, volume, f"..{version}")
            assert newest(reader.poll()) == {"orders": version}
