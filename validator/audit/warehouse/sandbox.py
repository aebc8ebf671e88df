"""Runs a contract's own SQL. Whoever can edit a contract wrote it, so it gets the tables and nothing else.

It runs in a process of its own, which is this file as a script: DuckDB cannot interrupt every function, but a process
can be killed, and its environment holds no secrets.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

# DuckDB then never fetches or loads an extension, and never takes a Python variable for a table.
OFFLINE = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}

# Others read files, run a text as SQL, or change settings.
_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
# The rest may quote a value from the data.
_QUOTABLE = (duckdb.ParserException, duckdb.CatalogException, duckdb.BinderException, duckdb.PermissionException)
_INHERITED = ("PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "HOME", "SYSTEMROOT")
_CLOCKS = {
    **dict.fromkeys(("now", "get_current_timestamp", "transaction_timestamp"), "timestamptz"),
    **dict.fromkeys(("today", "current_date"), "date"),
}


@dataclass(frozen=True)
class Answer:
    rows: int = 0
    false: int = 0
    null: int = 0
    # Why there is no answer.
    refusal: str | None = None


def ask(database: Path, view: str, query: str, now: str, seconds: float) -> Answer:
    """`view` is our own statement that presents the events. `now` is what the query's clock shows, in ISO 8601."""
    request = {"database": str(database), "view": view, "query": query, "now": now, "seconds": seconds}
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    try:
        done = subprocess.run(
            [sys.executable, "-P", __file__],
            input=json.dumps(request).encode(),
            env=environment,
            capture_output=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Answer(refusal=f"the query was stopped after {seconds:g}s; --sql-timeout gives it longer")
    if done.returncode:
        return Answer(refusal=f"the query's process ended with status {done.returncode}, perhaps for want of memory")
    return Answer(**json.loads(done.stdout))


def _answer(database: str, view: str, query: str, now: str, seconds: float) -> Answer:
    if hasattr(signal, "alarm"):
        # In case the parent is killed first.
        signal.alarm(int(seconds) + 5)
    spill = f"{database}.{os.getpid()}"
    connection = duckdb.connect(database, True, {**OFFLINE, "temp_directory": spill})
    connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
    connection.execute(view)
    for name, kind in _CLOCKS.items():
        connection.execute(f"""create temp macro "{name}"() as '{now}'::timestamptz::{kind}""")
    connection.execute("set enable_external_access = false; set lock_configuration = true")
    try:
        return _run(connection, query)
    except _QUOTABLE as error:
        return Answer(refusal=" ".join(str(error).split("\nLINE ")[0].split())[:400])
    except duckdb.Error as error:
        return Answer(refusal=f"the query failed with {type(error).__name__}, whose text could quote the data")


def _run(connection: duckdb.DuckDBPyConnection, query: str) -> Answer:
    if [statement.type for statement in connection.extract_statements(query)] != [duckdb.StatementType.SELECT]:
        return Answer(refusal="the query must be one SELECT statement")
    tree = json.loads(connection.execute("select json_serialize_sql(?)", [query]).fetchall()[0][0])
    if tree["error"]:
        return Answer(refusal="the query must be one SELECT statement")
    for name in _table_functions(tree):
        if name not in _TABLE_FUNCTIONS:
            return Answer(refusal=f"the query may read only the tables given, and not {name}()")
    result = connection.sql(query)
    if ("passed", "BOOLEAN") not in zip(map(str.lower, result.columns), map(str, result.types), strict=True):
        return Answer(refusal="the query must return a boolean column named passed")
    counts = "count(*), count(*) filter (not passed), count(*) filter (passed is null)"
    return Answer(*result.aggregate(counts).fetchall()[0])


def _table_functions(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if node.get("type") == "TABLE_FUNCTION":
            yield str(node["function"].get("function_name")).lower()
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _table_functions(child)


if __name__ == "__main__":
    json.dump(vars(_answer(**json.load(sys.stdin))), sys.stdout)
