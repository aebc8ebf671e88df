from tests.support.audits import audit
from tests.support.commands import validator

__all__ = ["audit", "validator"]
