"""Assets, such as consumers and dbt models, that depend on a contract, and which of them a change affects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

from validator.contract.model import Consumer
from validator.contract.shape import FieldPath, dotted, overlap
from validator.lineage.origins import Use

_MAX_REASONS = 3


class Kind(StrEnum):
    CONSUMER = auto()
    SQL = auto()
    MODEL = auto()
    ASSET = auto()
    EXPOSURE = auto()
    SEMANTIC_MODEL = auto()
    METRIC = auto()
    SAVED_QUERY = auto()
    CONTRACT = auto()


@dataclass(frozen=True, kw_only=True)
class Asset:
    # The id is unique among one contract's assets. `Origin.via` refers to it.
    id: str
    name: str
    kind: Kind
    # The declared consumer that it belongs to.
    consumer: str
    owner: str | None
    file: str | None
    uses: tuple[Use, ...]
    # Its distance from the events in the dependency graph, whichever fields it uses, and the ids of its parents.
    distance: int = 1
    parents: tuple[str, ...] = ()


@dataclass(frozen=True)
class Affected:
    asset: Asset
    # The level is 1 for an asset that reads the events directly.
    level: int
    # This is False if the asset cannot be traced, so that it only may be affected.
    certain: bool
    # The changed fields that concern it; "" stands for the contract as a whole.
    fields: tuple[str, ...]
    reason: str
    # The ids of the assets through which the change reaches it; "" stands for the contract.
    through: tuple[str, ...]


@dataclass(frozen=True)
class Attachment:
    """A description, test, rule or check that refers to some fields."""

    kind: str
    name: str
    file: str | None
    paths: frozenset[FieldPath]


@dataclass
class Scan:
    """Everything that is known to depend on some versions of one contract."""

    assets: list[Asset] = field(default_factory=list)
    # The assets that remain once the new version is in use.
    current: tuple[Asset, ...] = ()
    attachments: list[Attachment] = field(default_factory=list)
    # The number of downstream dbt models, and how many of them are deeper than the scan went.
    models: int = 0
    unscanned: int = 0
    # The consumers that may read more fields below the depth limit. They count as reading any field, because the limit
    # may shorten the report but must not let a change pass.
    unfinished: set[str] = field(default_factory=set)
    # One message for each file that could not be read.
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def reads(self) -> dict[str, tuple[str, ...]]:
        """Returns the fields that each consumer reads. "" stands for any field."""
        found = {name: {""} for name in sorted(self.unfinished)}
        for asset in self.assets:
            found.setdefault(asset.consumer, set()).update(dotted(use.origin.path) for use in asset.uses)
        return {name: ("",) if "" in fields else tuple(sorted(fields)) for name, fields in found.items()}

    def readers(self) -> list[Consumer]:
        return [Consumer(name, reads=fields) for name, fields in self.reads().items()]


def affected_by(changed: Mapping[str, FieldPath], assets: Iterable[Asset]) -> list[Affected]:
    """Returns the assets that use one of the changed fields, nearest first.

    If an id occurs twice, as it does for two versions of a contract, the first occurrence gives the owner.
    """
    by_id: dict[str, Asset] = {}
    uses: dict[str, list[Use]] = {}
    for asset in assets:
        by_id.setdefault(asset.id, asset)
        uses.setdefault(asset.id, []).extend(asset.uses)
    found = (_affected(asset, uses[asset.id], changed, by_id) for asset in by_id.values())
    return sorted(filter(None, found), key=lambda it: (it.level, not it.certain, it.asset.name))


def _affected(
    asset: Asset, uses: Sequence[Use], changed: Mapping[str, FieldPath], assets: Mapping[str, Asset]
) -> Affected | None:
    hits = [(use, name) for use in uses for name, path in changed.items() if name and overlap(use.origin.path, path)]
    whole = {""} & changed.keys()
    if not hits:
        reason = "depends on it as a whole"
        return Affected(asset, asset.distance, True, ("",), reason, asset.parents) if whole else None
    certain = any(use.certain for use, _ in hits)
    relevant = [use for use, _ in hits if use.certain == certain]
    # Each column gets one reason: its first use, which is the most informative.
    reasons: dict[str, str] = {}
    for use in relevant:
        subject = _subject(use, assets) if certain else ""
        reasons.setdefault(subject or use.how, f"{use.how} {subject}".rstrip())
    texts = list(reasons.values())
    more = [f"{len(texts) - _MAX_REASONS} more"] if len(texts) > _MAX_REASONS else []
    return Affected(
        asset,
        1 + min(use.origin.level for use in relevant),
        certain,
        tuple(sorted({name for _, name in hits} | whole)),
        "; ".join((*texts[:_MAX_REASONS], *more)),
        tuple(dict.fromkeys(use.origin.via for use in relevant)),
    )


def _subject(use: Use, assets: Mapping[str, Asset]) -> str:
    origin = use.origin
    if origin.via not in assets:
        return dotted(origin.path)
    return ".".join(filter(None, (assets[origin.via].name, origin.column)))
