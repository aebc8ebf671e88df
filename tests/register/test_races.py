"""Writers that have all read the registry, and checked their version, before any of them writes."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.registries import NOW, write_version
from validator.errors import UsageError
from validator.register.versions import withdraw_version


class AtOnce:
    """Holds a store's first write until every racer is about to make its own."""

    def __init__(self, store, barrier):
        self._store, self._barrier = store, barrier

    def __getattr__(self, name):
        return getattr(self._store, name)

    def append(self, entry):
        if self._barrier:
            self._barrier.wait(60)
            self._barrier = None
        return self._store.append(entry)


def race(registry, paths):
    barrier = threading.Barrier(len(paths))
    with ThreadPoolExecutor(len(paths)) as pool:
        receipts = pool.map(lambda path: registry.register(path, through=lambda it: AtOnce(it, barrier)), paths)
        return [receipt.versions[0][1] for receipt in receipts]


def test_of_the_writers_of_one_version_exactly_one_wins(registry, tmp_path):
    paths = [write_version(tmp_path, 1, f"{{name: by_{n}, type: string}}", file=f"{n}.yaml") for n in range(4)]
    outcomes = race(registry, paths)
    assert sorted(outcomes) == ["refused", "refused", "refused", "registered"]
    assert list(registry.read()["orders"].newest.shape.fields) == ["id", f"by_{outcomes.index('registered')}"]


def test_writers_of_the_same_content_all_succeed(registry, tmp_path):
    assert sorted(race(registry, [write_version(tmp_path, 1)] * 3)) == ["registered", "unchanged", "unchanged"]


def test_two_versions_that_each_fit_the_first_but_not_each_other_cannot_both_enter(registry, tmp_path):
    registry.register(write_version(tmp_path, 1))
    paths = [write_version(tmp_path, n, f"{{name: tip, type: {kind}}}") for n, kind in ((2, "string"), (3, "number"))]
    outcomes = race(registry, paths)
    assert sorted(outcomes) == ["refused", "registered"]
    assert [it.version for it in registry.read()["orders"].active] == ["1", "23"[outcomes.index("registered")]]


def test_a_loser_that_fits_the_winner_enters_after_being_checked_against_it(registry, tmp_path):
    registry.register(write_version(tmp_path, 1))

    class Overtaken(AtOnce):
        def append(self, entry):
            registry.register(write_version(tmp_path, 2))
            return self._store.append(entry)

    receipt = registry.register(write_version(tmp_path, 3), through=lambda store: Overtaken(store, None))
    assert [(it.old.version, it.new.version) for it in receipt.revisions] == [("2", "3")]
    assert registry.read()["orders"].newest.version == "3"


def test_racing_withdrawals_leave_a_version_in_force(registry, tmp_path):
    registry.register(write_version(tmp_path, 1), write_version(tmp_path, 2))
    barrier = threading.Barrier(2)

    def take_back(version):
        with registry.store() as store:
            return withdraw_version("orders", version, AtOnce(store, barrier), reason="bad", author="oncall", now=NOW)

    with ThreadPoolExecutor(2) as pool:
        failures = [future.exception() for future in [pool.submit(take_back, version) for version in "12"]]
    assert sorted(isinstance(failure, UsageError) for failure in failures) == [False, True]
    assert len(registry.read()["orders"].versions) == 1
