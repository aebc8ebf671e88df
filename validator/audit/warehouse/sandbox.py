"""Runs a contract's own SQL. Anyone who can edit a contract can write it, so it can read the tables and no more.

The query runs in a child process, which is this file as a script. DuckDB cannot interrupt every function, but a process
can be killed. The child's environment holds no secrets.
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

# Only these table functions are allowed. Others can read files, run text as SQL, or change settings.
_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
# Only these errors are shown in full. Others may quote a value from the data.
_SAFE_TO_QUOTE = (duckdb.ParserException, duckdb.CatalogException, duckdb.BinderException, duckdb.PermissionException)
_INHERITED = ("PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "HOME", "SYSTEMROOT")
_CLOCKS = {
    **dict.fromkeys(("now", "get_current_timestamp", "transaction_timestamp"), "timestamptz"),
    **dict.fromkeys(("today", "current_date"), "date"),
}


@dataclass(frozen=True)
class QueryResult:
    rows: int = 0
    false: int = 0
    null: int = 0
    # Why the query gave no result.
    error: str | None = None


def run_query(database: Path, view: str, query: str, now: str, seconds: float) -> QueryResult:
    """Runs a query in the sandbox, and counts its rows by the value of their column `passed`.

    `view` is the statement that creates the table of events. `now` is the time that the query sees, in ISO 8601.
    """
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
        return QueryResult(error=f"the query was stopped after {seconds:g}s; --sql-timeout gives it longer")
    if done.returncode:
        return QueryResult(error=f"the query's process ended with status {done.returncode}, perhaps for want of memory")
    return QueryResult(**json.loads(done.stdout))


def _run_isolated(database: str, view: str, query: str, now: str, seconds: float) -> QueryResult:
    if hasattr(signal, "alarm"):
        # This ends the child even if the parent is killed first.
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
    except _SAFE_TO_QUOTE as error:
        return QueryResult(error=" ".join(str(error).split("\nLINE ")[0].split())[:400])
    except duckdb.Error as error:
        return QueryResult(error=f"the query failed with {type(error).__name__}, whose text could quote the data")


def _run(connection: duckdb.DuckDBPyConnection, query: str) -> QueryResult:
    if [statement.type for statement in connection.extract_statements(query)] != [duckdb.StatementType.SELECT]:
        return QueryResult(error="the query must be one SELECT statement")
    tree = json.loads(connection.execute("select json_serialize_sql(?)", [query]).fetchall()[0][0])
    if tree["error"]:
        return QueryResult(error="the query must be one SELECT statement")
    for node in (node for node in tree_nodes(tree) if node.get("type") == "TABLE_FUNCTION"):
        name = str(node["function"].get("function_name")).lower()
        if name not in _TABLE_FUNCTIONS:
            return QueryResult(error=f"the query may read only the tables given, and not {name}()")
    result = connection.sql(query)
    if ("passed", "BOOLEAN") not in zip(map(str.lower, result.columns), map(str, result.types), strict=True):
        return QueryResult(error="the query must return a boolean column named passed")
    counts = "count(*), count(*) filter (not passed), count(*) filter (passed is null)"
    return QueryResult(*result.aggregate(counts).fetchall()[0])


def tree_nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Yields every node of a syntax tree from `json_serialize_sql`, each before its children."""
    waiting = [tree]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            waiting += reversed(node.values())
        elif isinstance(node, list):
            waiting += reversed(node)


if __name__ == "__main__":
    json.dump(vars(_run_isolated(**json.load(sys.stdin))), sys.stdout)
