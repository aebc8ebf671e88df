from tests.support.commands import validator

__all__ = ["validator"]
