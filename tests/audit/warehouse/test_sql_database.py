import sqlite3
from contextlib import closing
from urllib.parse import quote

import psycopg
import pytest

from tests.support.audits import outcomes, sql
from tests.support.ports import LOOPBACK, free_port
from tests.support.postgres import PASSWORD, local_postgres

KNOWN = "{type: referential_integrity, column: customer, ref: customers.id}"
COUNT = "{type: row_count, min: 1}"
EVENTS = [{"id": 1, "customer": 12_000}, {"id": 2, "customer": 12_001}]
TABLES = """
create schema crm;
create table customers as select n::bigint as id from generate_series(1, 12000) n;
create table crm."Odd ""name"
    (id int, credit numeric, since timestamptz, token uuid, notes jsonb, tags text[], photo bytea);
insert into crm."Odd ""name" values
    (12001, 12345678901234567.891, '2026-01-01 01:00+01', gen_random_uuid(), '{"tier": "gold"}', '{a,b}', 'x'),
    (null, 'NaN', null, null, null, null, null);
create view nobody as select * from customers where false;
"""


def url(port, password=PASSWORD):
    return f"postgresql://audit:{quote(password, safe='')}@{LOOPBACK}:{port}/postgres"


@pytest.fixture(scope="module")
def postgres():
    with local_postgres() as port:
        with psycopg.connect(url(port)) as connection:
            connection.execute(TABLES)
        yield port


@pytest.mark.slow
def test_tables_from_postgresql(audit, postgres):
    exact = "credit = 12345678901234567.891 and since = '2026-01-01T00:00:00Z' and (notes ->> 'tier') = 'gold'"
    checks = [KNOWN, sql(f"select {exact} as passed from odd join orders on odd.id = customer")]
    checks.append(KNOWN.replace("customers.", "nobody."))
    tables = {"customers": "", "odd": '#crm.Odd "name', "nobody": ""}
    flags = [part for name, table in tables.items() for part in ("--table", f"{name}={url(postgres)}{table}")]
    assert outcomes(audit(checks, EVENTS, *flags)) == [("failed", 1), ("passed", True), ("failed", 2)]

    missing = audit([KNOWN], EVENTS, "--table", f"customers={url(postgres)}#absent")
    assert (missing.code, "has no such table" in missing.err) == (2, True)

    for port, said in ((postgres, "password authentication failed"), (free_port(), "refused")):
        run = audit([KNOWN, COUNT], EVENTS, "--table", f"customers={url(port, 'WRONG-SECRET')}")
        assert (run.code, outcomes(run)) == (1, [("not_run", None), ("passed", 2)])
        assert (said in run.out, "SECRET" in run.out + run.err) == (True, False)


def test_any_sqlalchemy_url_will_do(audit):
    with closing(sqlite3.connect("crm.db")) as database:
        database.executescript("create table customers (id integer); insert into customers values (12000), (12001)")
    assert outcomes(audit([KNOWN], EVENTS, "--table", "customers=sqlite:///crm.db")) == [("passed", 0)]


@pytest.mark.parametrize(
    "source", ["nosuch://u:SECRET@127.0.0.1/x", "postgresql://u:SECRET@127.0.0.1:x/", "sqlite:///no.db"]
)
def test_a_bad_url_is_refused_unquoted(audit, source):
    run = audit([KNOWN], EVENTS, "--table", f"customers={source}")
    assert (run.code, "table 'customers'" in run.err, "SECRET" in run.err) == (2, True, False)
