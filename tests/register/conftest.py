from tests.support.commands import validator
from tests.support.registries import registry

__all__ = ["registry", "validator"]
