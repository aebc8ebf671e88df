"""Scans the source topic of every stream. One that cannot be checked does not keep the others from it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice

from validator.errors import InfrastructureError, Problem, UsageError
from validator.kafka.scan import Scanner
from validator.kafka.topic_list import TopicList
from validator.loaders.folder import EmptyFolder
from validator.records import Record
from validator.run import Reloader
from validator.scan.newest import NewestRecords
from validator.scan.results import Scan, TopicResult
from validator.scan.routing import count_verdicts
from validator.settings.model import LogLevel, Settings, StreamSettings
from validator.streams.discovery import find_streams
from validator.telemetry.logs import json_logs

# A progress callback gets the name of the task, the amount done and the total.
Progress = Callable[[str, int, int], None]

# This many topics are fetched ahead of the one that is being validated. Fetching is mostly waiting for the brokers.
_READERS = 8


def scan_topics(settings: Settings, last: int | None, progress: Progress) -> Scan:
    """Checks the newest `last` records of each topic, or all of them."""
    with ExitStack() as stack:
        # Whatever matters to the user is in the report, so warnings are not logged too.
        is_debugging = settings.log_level is LogLevel.DEBUG
        stack.enter_context(json_logs(LogLevel.DEBUG if is_debugging else LogLevel.ERROR, settings.secrets()))
        progress("Loading the contracts", 0, 0)
        reloader = _load_contracts(settings, stack)
        found = find_streams(settings)
        if not found.streams and not found.refused:
            raise UsageError(_no_topic(settings, list(found.skipped)))
        # A shadow changes no verdict.
        results = [TopicResult(stream.model_copy(update={"shadow": None})) for stream in found.streams]
        if reloader is not None:
            reloader.add((result.stream for result in results), thread="scan")
        ready = [result for result in results if _has_contracts(result, reloader)]
        if reloader is not None and ready:
            _check(ready, settings, reloader, last, progress)
        results += (TopicResult(StreamSettings(source=it), error=UsageError(why)) for it, why in found.refused.items())
        return Scan(results, dict(found.skipped), reloader.unnamed_problems if reloader else ())


def _load_contracts(settings: Settings, stack: ExitStack) -> Reloader | None:
    """Loads the contracts as the gate does. Returns None for an empty folder, which is where a new user starts."""
    try:
        return Reloader(settings, stack, sleeps=True)
    except EmptyFolder:
        if any(not stream.pattern for stream in settings.streams):
            raise
        return None


def _no_topic(settings: Settings, skipped: Sequence[str]) -> Problem:
    patterns = " or ".join(f"'{it.pattern}'" for it in settings.patterns)
    if skipped:
        message = f"only outputs and internal topics match {patterns}, such as '{skipped[0]}'"
        return Problem(None, message, "Change the pattern.")
    hint = r"It is a regular expression for the whole name, such as 'shop\..*'. A topic needs the Describe permission."
    return Problem(None, f"no topic matches {patterns}", hint)


def _has_contracts(result: TopicResult, reloader: Reloader | None) -> bool:
    """Notes the stream's contracts in the result, or else why it has none."""
    stream = result.stream
    if reloader is None:
        result.lacks_contract = True
    elif (fault := reloader.unavailable(stream.name)) is None:
        result.contracts = [it.history.newest for it in reloader.snapshot(stream.name).validator.versions.values()]
    elif fault.missing and stream.pattern:
        result.lacks_contract = True
    elif isinstance(fault.error, UsageError | InfrastructureError):
        result.error = fault.error
    else:
        raise fault.error
    return bool(result.contracts)


def _check(
    results: Sequence[TopicResult], settings: Settings, reloader: Reloader, last: int | None, progress: Progress
) -> None:
    with ExitStack() as stack:
        # Without brokers this fails once, and not for each topic in turn.
        brokers = stack.enter_context(closing(TopicList(settings)))
        brokers.names()
        scanner = stack.enter_context(closing(Scanner.of(settings)))
        pool = ThreadPoolExecutor(_READERS, "scan")
        stack.callback(pool.shutdown, cancel_futures=True)
        fetches = (pool.submit(NewestRecords, scanner, result.stream.source, last) for result in results)
        ahead: deque[Future[NewestRecords]] = deque(islice(fetches, _READERS))
        for done, result in enumerate(results):
            stream, fetch = result.stream, ahead.popleft()
            ahead.extend(islice(fetches, 1))
            progress(f"Scanning {stream.source}", done, len(results))
            try:
                newest = fetch.result()
                result.is_unsettled = bool(newest.extent.unsettled)
                runs = _reporting(newest, progress) if len(results) == 1 else newest.runs()
                validator = reloader.snapshot(stream.name).validator
                count_verdicts(result, runs, settings, validator, reloader.histories, reloader.schemas)
            except UsageError as error:
                result.error = error
            except InfrastructureError as error:
                result.error = error
                # If the brokers have gone, each further topic would wait for them too.
                brokers.names()


def _reporting(newest: NewestRecords, progress: Progress) -> Iterator[tuple[int, list[Record]]]:
    """Shows the progress within a topic, for a scan that has only one."""
    done = 0
    for partition, records in newest.runs():
        yield partition, records
        done += len(records)
        progress(f"Scanning {newest.extent.topic}", done, newest.extent.size)
