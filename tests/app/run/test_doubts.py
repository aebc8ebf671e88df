import pytest

from tests.support.gates import COUNTS, history_of
from validator.app.run.doubts import doubts
from validator.app.run.judges import judges_for
from validator.contract.history import History
from validator.contract.version import Version
from validator.gate.session import TopicDemands
from validator.settings.model import StreamSettings

UNIQUE = history_of(f"{COUNTS}quality: [{{type: uniqueness, column: n}}]")
COUNTING = history_of(f"{COUNTS}quality: [{{type: uniqueness, column: n, severity: warning}}]")
REFERRING = history_of(f"{COUNTS}quality: [{{type: referential_integrity, column: n, ref: users.id}}]")
SQL = history_of(f"{COUNTS}quality: [{{type: custom_sql, name: positive, query: SELECT true AS passed}}]")
WITHDRAWN = History(history_of(COUNTS, COUNTS).active, [Version(2)])
LAYOUTS = history_of(
    "schema: int.avsc",
    "schema: string.avsc",
    files={
        f"{kind}.avsc": f'{{"type": "record", "name": "R", "fields": [{{"name": "n", "type": "{kind}"}}]}}'
        for kind in ("int", "string")
    },
)


@pytest.mark.parametrize(
    ("history", "settings", "demands", "warning"),
    [
        (UNIQUE, {}, {}, None),
        (UNIQUE, {}, {"source_partitions": 2}, "only within a partition"),
        (UNIQUE, {}, {"retention_ms": 3_600_000}, "Raise the retention of 'good'"),
        (UNIQUE, {}, {"needs_key": True}, "compaction"),
        (COUNTING, {"delivery": "at-least-once"}, {"needs_key": True}, None),
        (UNIQUE, {"references": "users=users.csv"}, {}, "no check refers to the table 'users'"),
        (REFERRING, {"references": "users=kafka:users"}, {}, None),
        (SQL, {}, {}, "does not run 'positive'"),
        (WITHDRAWN, {"version": "1"}, {}, None),
        (WITHDRAWN, {"version": "2"}, {}, "version 2.0.0 of 'counts' is withdrawn"),
        (LAYOUTS, {}, {}, "differ in Avro layout"),
        (LAYOUTS, {"version": "1"}, {}, None),
    ],
)
def test_what_a_stream_warns_of(history, settings, demands, warning):
    stream = StreamSettings(source="raw", valid="good", quarantine="bad", **settings)

    found = doubts(stream, judges_for(stream, {"counts": history}), TopicDemands(**{"source_partitions": 1, **demands}))

    assert [warning in reason for _, reason in found] == ([True] if warning else [])
