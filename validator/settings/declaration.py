"""How a setting is declared in the model, and how the command line, the manual and the Helm chart read that."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from validator.contract.timestamps import format_duration


class Group(StrEnum):
    """The headings in `--help`, in order."""

    STREAM = "Brokers, contracts and topics"
    VERSIONS = "Choosing a record's contract and version"
    VALIDATION = "Validation"
    ROLLOUT = "Rolling out a contract"
    DELIVERY = "Delivery"
    BATCHES = "Batches"
    QUARANTINE = "Reading the quarantine"
    SCHEMA_REGISTRY = "Schema Registry"
    MONITORING = "Metrics and logs"


@dataclass(frozen=True)
class Flag:
    """Makes a field of the settings model a flag, a variable and a key in the settings file."""

    group: Group
    # What the flag takes. It is empty for a boolean.
    metavar: str = ""
    _: KW_ONLY
    # Describes a default that is not a fixed value.
    default: str = ""
    # In a settings file, a path is relative to that file.
    is_path: bool = False
    # A settings file may give a YAML list in place of text with commas.
    is_list: bool = False


class Setting(NamedTuple):
    field: FieldInfo
    flag: Flag

    @property
    def help(self) -> str:
        return (self.field.description or "").partition("\n")[0]

    @property
    def is_mapping(self) -> bool:
        return get_origin(self.field.annotation) is Mapping

    @property
    def choices(self) -> list[str]:
        """Lists the values of an enum, and nothing for any other type."""
        kinds = (self.field.annotation, *get_args(self.field.annotation))
        return [it.value for kind in kinds if isinstance(kind, type) and issubclass(kind, StrEnum) for it in kind]

    @property
    def default_text(self) -> str:
        """Returns a fixed default as a user would write it, or "" if there is none."""
        default = self.field.default
        if self.field.is_required() or self.field.default_factory or default is None:
            return ""
        if isinstance(default, timedelta):
            return f"{default // timedelta(milliseconds=1)}ms" if default.microseconds else format_duration(default)
        if self.flag.metavar == "SIZE":
            return f"{default // 2**20}MiB"
        return str(default).lower() if isinstance(default, bool) else str(default)


def describe_settings(model: type[BaseModel]) -> dict[str, Setting]:
    return {
        name: Setting(field, flag)
        for name, field in model.model_fields.items()
        for flag in field.metadata
        if isinstance(flag, Flag)
    }


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")
