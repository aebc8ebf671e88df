"""Finds the version of a contract that is in force now, for the Python API."""

from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING

from validator.clock import SystemClock
from validator.contract.history import ContractSet, NoVersion
from validator.contract.model import Contract
from validator.errors import ContractError, Place, Problem, UsageError, suggest
from validator.records import TOPIC_PREFIX
from validator.registry.stored_contracts import StoredContracts

if TYPE_CHECKING:
    from validator.settings.model import Connection


def contract_in_force(location: str, name: str | None, kafka: Mapping[str, object] | None) -> Contract:
    """Returns the version that a gate would choose now for a record that names none. Raises `ContractError`."""
    place, found = Place(location), _read(location, name, kafka)
    found.require_unbroken(None if name is None else [name])
    if name is None and len(found) != 1:
        raise ContractError(
            Problem(place, "this holds several contracts", f"Pass name= with one of: {', '.join(found)}.")
        )
    if (history := found.get(name or next(iter(found)))) is None:
        missing = Problem(place, f"there is no contract named '{name}'", suggest(name or "", found))
        raise ContractError(missing, *found.unnamed)
    if isinstance(contract := history.choose(None, None, SystemClock().epoch_ms()), NoVersion):
        raise ContractError(
            Problem(place, f"no version of '{history.name}' is in effect yet", "Name one version's file.")
        )
    return contract


def _read(location: str, name: str | None, kafka: Mapping[str, object] | None) -> ContractSet:
    try:
        connection = _connection(location, kafka) if location.startswith(TOPIC_PREFIX) else None
        with closing(StoredContracts(location, connection, None if name is None else [name], isolating=True)) as stored:
            return stored.read()
    except ContractError:
        raise
    except UsageError as error:
        raise ContractError(*error.problems) from None


def _connection(location: str, kafka: Mapping[str, object] | None) -> "Connection":
    # Pydantic is slow to import, and a folder needs no settings.
    from validator.settings.model import Connection

    properties = {name: str(it).lower() if isinstance(it, bool) else str(it) for name, it in (kafka or {}).items()}
    if not (servers := properties.pop("bootstrap.servers", None)):
        hint = "Pass kafka= with the client's properties, such as {'bootstrap.servers': 'localhost:9092'}."
        raise ContractError(Problem(Place(location), "no broker is named", hint))
    return Connection(bootstrap_servers=servers, kafka=properties)
