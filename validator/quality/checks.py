"""Compiles the quality checks of one contract version, as far as a running stream can apply them."""

from collections.abc import Iterator

from validator.contract.model import Contract
from validator.contract.quality import Completeness, Distribution, Freshness, ReferentialIntegrity, Uniqueness
from validator.quality.columns import Column
from validator.quality.measures import Readings, Total, measures_of
from validator.quality.references import foreign_keys_of
from validator.quality.uniqueness import UniqueKey, unique_keys_of


class Checks:
    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self.measures = measures_of(contract)
        self.unique_keys = unique_keys_of(contract)
        self.foreign_keys = foreign_keys_of(contract)
        # The fields of an event that the checks read.
        self.paths = [Column(contract.shape, name).path for name in _columns(contract)]

    def __bool__(self) -> bool:
        return bool(self.measures or self.unique_keys or self.foreign_keys)

    @property
    def blocking_unique_keys(self) -> list[UniqueKey]:
        return [unique for unique in self.unique_keys if unique.scope.blocks]

    def zeros(self) -> Readings:
        """Returns every total that these checks can change, at zero, so that its metric exists from the start."""
        readings = Readings()
        for measure in self.measures:
            measure([], readings)
        for name in [check.id for check in self.unique_keys] + [check.id for check in self.foreign_keys]:
            readings.add(Total.CHECKED, name, 0)
            readings.add(Total.FAILED, name, 0)
        return readings


def _columns(contract: Contract) -> Iterator[str]:
    for check in contract.quality:
        if isinstance(check, Uniqueness):
            yield from check.columns
        elif isinstance(check, Completeness | Distribution | Freshness | ReferentialIntegrity):
            yield check.column
