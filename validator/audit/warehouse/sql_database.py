"""Reads a table from another database through SQLAlchemy. DuckDB's own connectors would need a download."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchTableError, SAWarning, SQLAlchemyError

from validator.errors import InfrastructureError, Problem, UsageError

_FETCHED_ROWS = 5000
_POSTGRESQL = {"postgres", "postgresql"}


@contextmanager
def open_table(name: str, source: str) -> Iterator[tuple[list[str], Iterator[Mapping[str, Any]]]]:
    """Yields a table's columns and rows. `source` is a URL, which may end in #TABLE if the table is not `name`."""
    address, _, table = source.rpartition("#") if "#" in source.rpartition("@")[2] else (source, "", name)
    engine = _engine(name, address)
    schema, _, table = table.rpartition(".")
    try:
        with engine.connect() as connection:
            with warnings.catch_warnings():
                # A type that SQLAlchemy does not know arrives as text.
                warnings.simplefilter("ignore", SAWarning)
                found = sqlalchemy.Table(
                    table, sqlalchemy.MetaData(schema or None), autoload_with=connection, resolve_fks=False
                )
            rows = connection.execution_options(yield_per=_FETCHED_ROWS).execute(found.select())
            yield list(map(str, rows.keys())), (dict(zip(map(str, rows.keys()), row, strict=True)) for row in rows)
    except NoSuchTableError:
        message = f"the database of table '{name}' has no such table"
        raise UsageError(Problem(None, message, "Name it at the end of the URL, as in #schema.table.")) from None
    except SQLAlchemyError as error:
        raise InfrastructureError(f"cannot read table '{name}': {_reason(error, engine.url)}") from None
    finally:
        engine.dispose()


def _engine(name: str, address: str) -> sqlalchemy.Engine:
    """Creates the engine for a URL. No error message quotes the URL, which may hold a password."""
    try:
        url = sqlalchemy.make_url(address)
        if "@" in f"{url.host}{url.database}":
            raise ValueError
        if url.drivername in _POSTGRESQL:
            url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
        # SQLite would create a missing file.
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
            raise UsageError(Problem(None, f"the SQLite file of table '{name}' does not exist", "Check the path."))
        return sqlalchemy.create_engine(url)
    except ImportError as error:
        message = f"the database of table '{name}' needs the driver {error.name}"
        raise UsageError(Problem(None, message, "Install it with pip.")) from None
    except (ArgumentError, ValueError):
        hint = "Write postgresql://USER@HOST/DATABASE or another SQLAlchemy URL, and percent-encode a password."
        raise UsageError(Problem(None, f"the source of table '{name}' is not a database's URL", hint)) from None


def _reason(error: SQLAlchemyError, url: sqlalchemy.URL) -> str:
    # The first line is the cause; later ones may quote a row.
    reason = str(error.orig).partition("\n")[0] if isinstance(error, DBAPIError) else type(error).__name__
    for secret in filter(None, (url.password, *url.normalized_query.get("password", ()))):
        reason = reason.replace(secret, "[hidden]")
    return reason
