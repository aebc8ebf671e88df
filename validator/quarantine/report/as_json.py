"""The quarantine commands' reports as JSON. Their keys are a released interface."""

import json
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from validator.quarantine.context import Notes
from validator.quarantine.discard import DiscardReport
from validator.quarantine.purge import PurgeReport
from validator.quarantine.replay.attempt import Hold
from validator.quarantine.replay.run import Preview, ReplayReport
from validator.quarantine.replay.supersession import Superseded
from validator.quarantine.report.values import json_text, time_text
from validator.quarantine.reset_ledger import LedgerReset
from validator.quarantine.show import ShownRecord
from validator.quarantine.storage.ledger import ClosedRecords, Resolution
from validator.quarantine.storage.records import State
from validator.quarantine.summary import CauseReport, Summary, Timeline
from validator.transform.paths import ABSENT
from validator.validation.checker import NO_EVENT
from validator.verdict import Violation

EXPORT_FORMAT = 1
_STEPS = 24

_Object = dict[str, Any]


def summary(report: Summary) -> str:
    return _document(
        {
            **{state: report.states[state] for state in State},
            "expired": report.expired,
            **{kind: None if report.notes.order_unchecked else report.superseded[kind] for kind in Superseded},
            "topic": report.topic,
            "oldest_open": _time(report.oldest_ms),
            "oldest_open_expires": _time(report.retention.ends_ms(report.oldest_ms)),
            "causes": [_cause(each, report.timeline) for each in report.causes],
            "producers": [{"name": name, **_seen(timeline, report.timeline)} for name, timeline in report.producers],
            "runs": [
                {**_resolution(resolution), "count": closed.records, **_range(closed)}
                for resolution, closed in report.runs
            ],
            **_notes(report.notes),
        }
    )


def record(shown: ShownRecord) -> str:
    held, evidence = shown.record, shown.record.evidence
    origin = evidence.origin
    line: _Object = {
        "format": EXPORT_FORMAT,
        "state": shown.state,
        "source": {
            "topic": origin.topic,
            "partition": origin.partition,
            "offset": origin.offset,
            "timestamp": origin.timestamp_ms,
        },
        "quarantine": {"partition": held.partition, "offset": held.offset, "timestamp": held.stored_ms},
        "contract": evidence.contract,
        "version": evidence.version,
        "owner": evidence.owner or None,
        "violations": _violations(evidence.violations),
        "violations_total": evidence.total,
        "omitted": evidence.omitted,
        "closed": shown.resolution and _resolution(shown.resolution),
        "masked": not shown.unmasked,
    }
    if shown.state is not State.DISCARDED:
        line |= _content("key", held.key) | _content("value", held.value)
        line["headers"] = [{"name": name, **_content("value", content)} for name, content in held.headers]
    if shown.superseded is not None:
        line["superseded"] = {"kind": shown.superseded.kind, "reason": shown.superseded.reason}
    if shown.decoded_key is not NO_EVENT:
        line["decoded_key"] = shown.decoded_key
    if shown.event is not NO_EVENT:
        line["event"] = shown.event
    return json_text(line)


def replay(report: ReplayReport) -> str:
    reasons = report.reasons.most_common()
    return _document(
        {
            "dry_run": report.dry_run,
            "stopped": report.stopped,
            "chosen": report.chosen,
            "replayed": report.replayed.records,
            **{hold: report.held[hold] for hold in Hold},
            "closed_otherwise": report.closed_otherwise,
            "backfill": _range(report.replayed),
            "reasons": [{"outcome": hold, "reason": text, "count": count} for (hold, text), count in reasons],
            "previews": list(map(_preview, report.previews)),
            **_notes(report.notes),
        }
    )


def discard(report: DiscardReport) -> str:
    outcome = {"dry_run": report.dry_run, "stopped": report.stopped, "discarded": report.discarded}
    reasons = [{"reason": text, "count": count} for text, count in report.kept.most_common()]
    return _document(outcome | {"left_open": report.kept.total(), "reasons": reasons} | _notes(report.notes))


def ledger_reset(report: LedgerReset) -> str:
    return _document(asdict(report))


def purge(report: PurgeReport) -> str:
    partitions = [
        {
            "partition": it.partition,
            "deleted": it.deleted,
            "remaining": {"open": it.open, "replayed": it.replayed, "discarded": it.discarded, "foreign": it.foreign},
            "blocked_at": it.blocked_at,
            "closed_remain_until": _time(report.retention.ends_ms(it.last_closed_ms)),
        }
        for it in report.partitions
    ]
    deleted = sum(partition.deleted for partition in report.partitions)
    return _document({"dry_run": report.dry_run, "topic": report.topic, "deleted": deleted, "partitions": partitions})


def _document(members: _Object) -> str:
    """Formats a report with one line for each member, and one for each item of a list."""

    def formatted(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(f"    {json_text(item)}" for item in value) + "\n  ]"
        return json_text(value)

    return "{\n" + ",\n".join(f"  {json.dumps(name)}: {formatted(value)}" for name, value in members.items()) + "\n}"


def _cause(explained: CauseReport, whole: Timeline) -> _Object:
    group = explained.group
    return {
        **explained.cause._asdict(),
        **_seen(group.timeline, whole),
        "message": group.message,
        "owner": explained.owner and explained.owner.team,
        "consumers": explained.consumers,
        "producers": [{"name": name, "count": count} for name, count in group.producers.most_common()],
        "samples": [
            {"position": it.position, "values": {path: held for path, held in it.values.items() if held is not ABSENT}}
            for it in group.samples
        ],
    }


def _seen(timeline: Timeline, whole: Timeline) -> _Object:
    return {
        "count": timeline.count,
        "first_seen": time_text(timeline.first_ms),
        "last_seen": time_text(timeline.last_ms),
        "timeline": timeline.over(whole.first_ms, whole.last_ms, _STEPS),
    }


def _preview(preview: Preview) -> _Object:
    changes = [
        {"path": path, **{side: held for side, held in (("before", old), ("after", new)) if held is not ABSENT}}
        for path, old, new in preview.changes
    ]
    return {
        "position": preview.position,
        "outcome": preview.hold or State.REPLAYED,
        "before": _violations(preview.before),
        "changes": changes,
        "after": _violations(preview.after),
    }


def _resolution(resolution: Resolution) -> _Object:
    about = {"state": resolution.state, "run": resolution.run, "by": resolution.by, "at": time_text(resolution.at)}
    return {**about, "reason": resolution.reason, "repairs": resolution.repairs}


def _notes(notes: Notes) -> _Object:
    return {
        "foreign": notes.skipped.foreign.total(),
        "other_streams": notes.skipped.other_streams,
        "settings_from_gate": notes.from_gate,
        "unevaluated": notes.unevaluated.total(),
        "possible_keys": notes.possible_keys.total(),
        "unsettled_partitions": tuple(sorted(notes.skipped.unsettled)),
    }


def _violations(violations: Iterable[Violation]) -> list[_Object]:
    return list(map(asdict, violations))


def _content(name: str, content: bytes | None) -> _Object:
    try:
        return {name: None if content is None else content.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": b64encode(content or b"").decode()}


def _range(closed: ClosedRecords) -> _Object:
    return {"from": _time(closed.first_ms), "to": _time(closed.last_ms)}


def _time(epoch_ms: int | None) -> str | None:
    return None if epoch_ms is None else time_text(epoch_ms)
