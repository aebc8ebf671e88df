import pytest

from validator.registry.schema_registry import transport


@pytest.fixture(autouse=True)
def retries_without_pauses(monkeypatch):
    monkeypatch.setattr(transport, "_PAUSES_SECONDS", (0, 0, 0))


@pytest.fixture
def registry(schema_registry):
    return schema_registry
