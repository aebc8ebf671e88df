from tests.quarantine.conftest import incident, new_incident

__all__ = ["incident", "new_incident"]
