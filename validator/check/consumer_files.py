"""Finds the consumers whose SQL file or dbt manifest a branch has left out of reach, as by moving a folder."""

from collections.abc import Iterator

from validator.compatibility.diff.change import Change
from validator.compatibility.rulebook import ChangeId
from validator.contract.model import Consumer, Contract
from validator.loaders.sources import DiskSources, Sources, beside


def broken_paths(old: Contract, new: Contract, base: Sources) -> Iterator[Change]:
    """Yields a change for each path of `new` that leads nowhere, if all of that consumer's paths worked in `old`.

    A file that was already missing is no finding, because it may be in a repository that is not checked out.
    """
    disk, before = DiskSources(), {it.name: it for it in old.consumers}
    for consumer in new.consumers:
        missing = [path for path in _paths(consumer) if not disk.is_file(beside(new.place.file, path))]
        if not missing or consumer.name not in before:
            continue
        # Few repositories commit a dbt manifest, so the old paths are tried on the disk too.
        earlier = [beside(old.place.file, path) for path in _paths(before[consumer.name])]
        if earlier and all(base.is_file(file) or disk.is_file(file) for file in earlier):
            for path in missing:
                summary = f"Consumer '{consumer.name}' names '{path}', which no longer leads to a file."
                yield Change(ChangeId.CONSUMER_PATH_BROKEN, "", summary, consumer.place, consumer.name)


def _paths(consumer: Consumer) -> list[str]:
    return [*consumer.sql, *([consumer.dbt.manifest] if consumer.dbt else [])]
