import pytest

from tests.support.gates import COUNTS, history_of
from validator.contract.history import History
from validator.contract.version import Version
from validator.run.log import startup_warnings
from validator.settings.model import StreamSettings
from validator.streams.validators import validator_for

UNIQUE = history_of(f"{COUNTS}quality: [{{type: uniqueness, column: n}}]")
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
    ("history", "settings", "warning"),
    [
        (UNIQUE, {}, None),
        (UNIQUE, {"references": "users=users.csv"}, "no check refers to the table 'users'"),
        (REFERRING, {"references": "users=kafka:users"}, None),
        (SQL, {}, "does not run 'positive'"),
        (WITHDRAWN, {"version": "1"}, None),
        (WITHDRAWN, {"version": "2"}, "version 2.0.0 of 'counts' is withdrawn"),
        (LAYOUTS, {}, "differ in Avro layout"),
        (LAYOUTS, {"version": "1"}, None),
    ],
)
def test_what_a_stream_warns_of(history, settings, warning):
    stream = StreamSettings(source="raw", valid="good", quarantine="bad", **settings)

    found = startup_warnings(stream, validator_for(stream, {"counts": history}))

    assert [warning in reason for _, reason in found] == ([True] if warning else [])
