"""What dbt and Bruin declare about a warehouse table, and the contract type that fits a column's SQL type."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from validator.contract.shape import FieldType
from validator.errors import Place
from validator.loaders.odcs.field_types import kind_of

_WITHOUT_ZONE = re.compile(r"_ntz|without time zone|^datetime(?!offset)", re.IGNORECASE)
_LOCAL_TIME = "yyyy-MM-dd['T'][ ]HH:mm:ss[.S][XXX]"
_NEAREST_TYPES = {"time": "string", "vector": "array", "object": "map"}


@dataclass(frozen=True)
class Column:
    name: str
    # The warehouse's type as it was written, or "".
    type: str = ""
    description: str = ""
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class DataTest:
    """One of dbt's generic tests, such as `unique`, on some columns of a table."""

    # The name is without its package, so `dbt_utils.accepted_range` is `accepted_range`.
    type: str
    columns: tuple[str, ...]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # dbt's settings for the test, such as `severity` and `where`.
    config: Mapping[str, Any] = field(default_factory=dict)

    @property
    def only_warns(self) -> bool:
        return str(self.config.get("severity")).lower() == "warn"

    @property
    def exemptions(self) -> dict[str, str]:
        """The settings that let the test pass although some rows fail it."""
        stated = {key: "".join(str(self.config.get(key) or "").split()) for key in ("where", "error_if")}
        return {key: value for key, value in stated.items() if value not in ("", "!=0", ">0")}

    @property
    def is_uniqueness(self) -> bool:
        return self.type in ("unique", "unique_combination_of_columns", "expect_compound_columns_to_be_unique")


def data_test(name: str, column: str | None, arguments: Mapping[str, Any], config: Mapping[str, Any]) -> DataTest:
    """Builds a test. One on the table as a whole names its columns among its arguments."""
    rest = {key: value for key, value in arguments.items() if key != "model"}
    named = [rest.pop(key, None) for key in ("column_name", "combination_of_columns", "column_list")]
    return DataTest(name.rpartition(".")[2], names_in(column or next(filter(None, named), None)), rest, config)


def names_in(value: object) -> tuple[str, ...]:
    """Reads one column's name or a list of them, without SQL's quotes."""
    names = value if isinstance(value, list) else [value] if value else []
    return tuple(str(name).strip('"` ') for name in names)


def field_type(sql_type: str) -> tuple[FieldType, str | None]:
    """Returns the type for a column, and the `format` that goes with it. A type that is not known is `any`."""
    kind = kind_of(sql_type.strip()) or ("integer" if re.fullmatch(r"(u|huge)int\d*", sql_type.lower()) else "any")
    if kind == "timestamp" and _WITHOUT_ZONE.search(sql_type):
        # A contract's timestamp needs a time zone.
        return FieldType.STRING, _LOCAL_TIME
    return FieldType(_NEAREST_TYPES.get(kind, kind)), None
