"""The two ways to ask for a check."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

from validator.check.discovery import Sides
from validator.check.git import Repository
from validator.check.related_contracts import neighbours_of
from validator.check.results import CheckResult, Revision, Traffic
from validator.check.revisions import RevisionChecker, newest_by_name
from validator.check.traffic import TrafficRequest, replay_traffic
from validator.compatibility.diff.change import Change, ChangeId
from validator.contract.history import History
from validator.contract.model import Contract
from validator.contract.version import Version
from validator.errors import ContractError, Place, Problem, UsageError
from validator.loaders.contract_file import load_contract
from validator.loaders.folder import readable_contracts
from validator.loaders.sources import DiskSources

_USUAL_FOLDER = "contracts"


def check_files(old_path: str, new_path: str, checker: RevisionChecker) -> CheckResult:
    old, new = load_contract(old_path), load_contract(new_path)
    history: list[Contract] = []
    if old.compatibility.endswith("_transitive"):
        neighbours, _ = readable_contracts(str(PurePath(old_path).parent), DiskSources())
        history = [it for it in neighbours if it.name == old.name and not it.bare and it.number < old.number]
    checker = replace(checker, others=newest_by_name(neighbours_of(new)))
    return CheckResult((checker.check_pair(old, new, history),), f"{new_path} against {old_path}")


def check_against(ref: str, path: str | None, checker: RevisionChecker) -> CheckResult:
    """The contracts on disk, committed or not, against those at the point where HEAD parted from `ref`."""
    repository = Repository(path or ".")
    commit = repository.merge_base(ref)
    with repository.sources_at(commit) as then:
        sides = Sides(repository, then)
        scope = path or (_USUAL_FOLDER if sides.is_folder(_USUAL_FOLDER) else ".")
        sides.add(scope)
        if not path:
            sides.add_changed(repository.changed_files(commit))
        if sides.after.problems:
            raise ContractError(*dict.fromkeys(sides.after.problems))
        before, after = sides.before.contracts, sides.after.contracts
        if not before and not after:
            raise UsageError(Problem(Place(scope), f"there is no contract here, now or in {ref}", "Name their folder."))
        revisions = tuple(_revisions(before, after, replace(checker, earlier=then)))
    notes = dict.fromkeys(f"Left out of {ref}, where it does not load: {it}" for it in sides.before.problems)
    return CheckResult(revisions, f"{scope} against {ref}{f' ({commit[:7]})' if commit else ''}", tuple(notes))


def with_traffic(result: CheckResult, request: TrafficRequest, checker: RevisionChecker) -> CheckResult:
    """Adds what each revision would do to real records, and a finding where that is over the limit."""
    pairs = {index: (it.old, it.new) for index, it in enumerate(result.revisions) if it.old and it.new}
    if len(names := sorted({new.name for _, new in pairs.values()})) > 1:
        message = f"--traffic holds one contract's records, and {len(names)} changed: {', '.join(names)}"
        raise UsageError(Problem(None, message, "Add the path of that contract's folder."))
    if not pairs:
        return replace(result, notes=(*result.notes, "No contract was revised, so the traffic was not read."))
    revisions = list(result.revisions)
    for index, traffic in zip(pairs, replay_traffic(list(pairs.values()), request), strict=True):
        excess = _excess(traffic, request.limit) if request.limit is not None else ()
        findings = [checker.finding(traffic.new, change) for change in excess]
        revisions[index] = replace(revisions[index], traffic=traffic).adding(findings)
    return replace(result, revisions=tuple(revisions))


def _excess(traffic: Traffic, limit: float) -> Iterator[Change]:
    if traffic.total == traffic.always_rejected:
        message = "both versions reject every record" if traffic.total else "there are no records"
        raise UsageError(Problem(Place(traffic.source), f"{message}, so the limit cannot be checked", "Give others."))
    if (count := traffic.quarantined.records) / traffic.total > limit:
        summary = f"{count:,} of {traffic.total:,} records would be newly quarantined, which is over {limit * 100:g}%."
        yield Change(ChangeId.TRAFFIC_QUARANTINED, "", summary)


def _revisions(before: list[Contract], after: list[Contract], checker: RevisionChecker) -> Iterator[Revision]:
    was, are = _by_name(before), _by_name(after)
    for name in are:
        History(it for it in after if it.name == name)  # Refuses two files with one version.
    for name in sorted(was | are):
        old, new = was.get(name, {}), are.get(name, {})
        if old != new:
            # The path may be one contract's own folder, with its relatives outside.
            versions = new or old
            others = newest_by_name((*neighbours_of(versions[max(versions)]), *after))
            yield from replace(checker, others=others).check_versions(old, new)


def _by_name(contracts: Iterable[Contract]) -> dict[str, dict[Version, Contract]]:
    by_name: dict[str, dict[Version, Contract]] = defaultdict(dict)
    for contract in contracts:
        by_name[contract.name][contract.number] = contract
    return dict(by_name)
