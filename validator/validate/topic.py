"""Validates a topic in place of a file. It is a scan of that one topic, reported as a file is."""

from collections.abc import Sequence
from pathlib import Path

from validator.commands.progress import progress_bar
from validator.errors import Place, Problem, UsageError
from validator.loaders.contract_file import load_contract
from validator.records import TOPIC_PREFIX
from validator.scan import TopicResult, scan_topics
from validator.settings.loading import CommandSettings, load_settings
from validator.settings.parsers import is_topic
from validator.validate.results import Cause, FileResult

# No record has this header, so each is checked against the one version that the user gave, as a file's records are.
_NO_HEADER = "validator.none"


def validate_topic(
    contract: str, location: str, given: CommandSettings, references: Sequence[str], last: int | None
) -> FileResult:
    """Validates the newest `last` records of `kafka:TOPIC`, or all of them."""
    if given.connection is None:
        raise UsageError(Problem(Place(location), "no broker is named", "Give --bootstrap-servers HOST:PORT."))
    if not is_topic(topic := location.removeprefix(TOPIC_PREFIX)):
        raise UsageError(Problem(Place(location), "no topic can have this name", "Write it like kafka:orders."))
    flags = {"bootstrap_servers": given.connection.bootstrap_servers, "contracts": contract, "source": topic}
    if references:
        flags["references"] = ",".join(references)
    if Path(contract.partition("#")[0]).is_file():
        flags |= {"version_header": _NO_HEADER, "version": str(load_contract(contract).number)}
    settings = load_settings(flags, (), {}, needs_outputs=False)
    settings = settings.model_copy(update=dict(given.connection) | dict(given.schemas))
    with progress_bar() as progress:
        [scanned] = scan_topics(settings, last, progress).topics
    if scanned.error is not None:
        raise scanned.error
    return _as_file_result(scanned, location)


def _as_file_result(scanned: TopicResult, location: str) -> FileResult:
    valid = scanned.total - scanned.invalid
    result = FileResult(scanned.contracts[0], location, "offset", valid, scanned.invalid, scanned.warned)
    for it in scanned.findings:
        positions = [f"{partition}:{offset}" for partition, offset in it.samples]
        result.add(Cause(it.severity, it.code, it.field, it.rule, it.message, [*positions], it.count))
    result.is_cut_short = scanned.is_unsettled
    return result
