import gzip
from datetime import timedelta
from pathlib import Path

import duckdb
import fastavro
import pytest

from tests.support.audits import NOW, ago, outcomes, write_lines

CHECKS = [
    "{type: freshness, column: at, max_age: 1h}",
    "{type: completeness, column: address.zip}",
    "{type: distribution, column: address.zip, shares: {'007': {min: 1}}}",
    "{type: distribution, column: gift, shares: {true: {min: 0.5}}}",
    "{type: quarantine_rate, max: 0}",
    "{type: referential_integrity, column: id, ref: same.id}",
]
EXPECTED = [("passed", 60), ("failed", 0.5), ("passed", {"007": 1}), ("passed", {"true": 0.5}), ("failed", 0.5)]
EVENTS = [
    {"id": 1, "at": ago(minutes=1), "status": "paid", "total": 1.5, "gift": True, "address": {"zip": "007"}},
    {"id": 2, "at": ago(hours=2), "status": 'lost, "é"\nfound', "gift": False},
]
CSV = """\
id,at,status,total,gift,address.zip
1,2026-03-01T11:59:00Z,paid,1.5,true,007
2,2026-03-01 10:00:00+00,"lost, ""é""
found",,false,
"""


def saved(name, text, encoding="utf-8", pack=bytes):
    Path(name).write_bytes(pack(text.encode(encoding)))
    return name


def parquet():
    typed = """cast("at" as timestamptz) as "at", {'zip': to_json(address.zip)} as address"""
    source = f"select * replace ({typed}) from '{write_lines('in.jsonl', EVENTS)}'"
    with duckdb.connect() as database:
        database.execute(f"set TimeZone = 'UTC'; copy ({source}) to 'orders' (format parquet)")
    Path("orders1").write_text("matches the pattern")
    return str(Path("orders").rename("orders[1]"))


def avro():
    address = {"type": "record", "name": "Address", "fields": [{"name": "zip", "type": "string"}]}
    types = {"id": "long", "at": {"type": "long", "logicalType": "timestamp-millis"}, "status": "string"}
    types |= {"gift": "boolean", "address": ["null", address]}
    schema = {"type": "record", "name": "Order", "fields": [{"name": k, "type": v} for k, v in types.items()]}
    times = (NOW - timedelta(minutes=1), NOW - timedelta(hours=2))
    with Path("orders.avro").open("wb") as file:
        fastavro.writer(file, schema, [event | {"at": at} for event, at in zip(EVENTS, times, strict=True)])
    return "orders.avro"


FILES = {
    "json-lines": lambda: write_lines("orders.jsonl", EVENTS),
    "avro": avro,
    "parquet": parquet,
    "csv": lambda: saved("orders.csv", CSV),
    "csv-unnamed": lambda: saved("export", CSV),
    "csv-gzip": lambda: saved("orders.csv.gz", CSV, pack=gzip.compress),
    "csv-excel": lambda: saved(
        "o.csv", "sep=;\r\n" + CSV.replace(",", ";").replace("\n", "\r\n") + ";;\r\n", "utf-8-sig"
    ),
    "csv-spreadsheet": lambda: saved(
        "o.csv",
        "Orders;;;;;\n;;;;;\nid;at;status;total;gift;address.zip\n1 ;2026/03/01 11:59;paid  ;1,5;TRUE;007\n"
        '2 ;1 Mar 2026 10:00 AM;"lost, ""é""\nfound";  ;FALSE;\n',
    ),
    "tsv-utf-16": lambda: saved("orders.txt", CSV.replace(",", "\t").replace("id\tat", "ID\t At ")[:-1], "utf-16"),
}


@pytest.mark.parametrize("write", FILES.values(), ids=FILES)
def test_every_kind_of_file_gives_the_same_result(audit, write):
    path = write()
    assert outcomes(audit(CHECKS, path, "--table", f"same={path}")) == [*EXPECTED, ("passed", 0)]


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("a.csv", b"id,total\n1,2\n1,2,5\n", "a.csv:3: the row has 3 cells"),
        ("a.csv", b'id,status\n1,"paid\n', "a.csv:2: the row is not CSV"),
        ("a.csv", b"id,status\n1,pay\xe9\n", "legacy encoding"),
        ("a.csv", b"1,paid\n2,open\n", "none of its columns is a field"),
        ("a.csv", b'id\n"1,234"\n', "a.csv:2: column 'id' has a number whose separator"),
        ("a.csv", b"id,at\n1,3/1/2026 11:59\n", "--date-format %d/%m/%Y"),
        ("a.csv", b"id,id\n1,2\n", "columns 1 and 2 have the same name"),
        ("a.csv.gz", gzip.compress(b"id\n1\n" * 99, mtime=0)[:-9], "gzip data is damaged"),
        ("a.parquet", b"PAR1 and no more", "begins as Parquet"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(audit, name, data, said):
    Path(name).write_bytes(data)
    run = audit(CHECKS[:1], name)
    assert (run.code, said in run.err) == (2, True), run.err


def test_a_table_is_read_only_if_a_check_names_it(audit):
    assert audit(CHECKS[:1], EVENTS, "--table", "same=missing.csv").code == 0
    assert "missing.csv: there is no such file" in audit(CHECKS, EVENTS, "--table", "same=missing.csv").err
    assert "line 2" in audit(CHECKS, EVENTS, "--table", f"same={write_lines('t.jsonl', [{'id': 1}, '{'])}").err
    assert "Did you mean 'idd'?" in audit(CHECKS, EVENTS, "--table", f"same={write_lines('t.jsonl', [{'idd': 1}])}").out


def test_the_first_row_of_a_table_without_a_heading_is_not_quoted(audit):
    table = saved("t.csv", "secret,1\nother,2")
    report = audit(CHECKS, EVENTS, "--table", f"same={table}").out
    assert ("has no column 'id'" in report, "secret" in report) == (True, False)


def test_a_cell_that_is_no_number_in_any_locale_counts_as_null(audit):
    run = audit(["{type: completeness, column: total}"], saved("a.csv", "id;total\n1;n/a\n2;2.5"))
    assert (outcomes(run), "write a number as 1234.5" in run.out) == ([("failed", 0.5)], True)


def test_a_parquet_decimal_fits_a_field_that_events_hold_as_text(audit):
    with duckdb.connect() as database:
        database.execute("copy (select 0.00000001::decimal(9, 8) as fee) to 'a.parquet'")
    fields = "fields: [{name: fee, type: decimal, encoding: string}]\n"
    assert outcomes(audit(["{type: quarantine_rate, max: 0}"], "a.parquet", fields=fields)) == [("passed", 0)]


def json_cells(kind, cells):
    with duckdb.connect() as database:
        rows = ", ".join(f"('{cell}'::json)" for cell in cells)
        database.execute(f"copy (select 1 as id, tags from (values {rows}) t(tags)) to 'a.{kind}'")
    return f"a.{kind}"


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl"])
def test_json_that_repeats_a_key_is_an_invalid_record(audit, kind):
    cells = ['{"a":-500,"a":5}', '{"a":-500,"b":5}']
    lines = [f'{{"id":1,"tags":{cell}}}' for cell in cells]
    run = audit(["{type: quarantine_rate, max: 0}"], lines if kind == "jsonl" else json_cells(kind, cells))
    assert outcomes(run) == [("failed", 0.5)]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_decimal_in_a_json_cell_keeps_its_digits(audit, kind):
    fields = "fields: [{name: tags, type: map, values: {type: decimal, constraints: {maximum: 1}}}]\n"
    source = json_cells(kind, ['{"a":1.000000000000000001}', '{"a":1.0}'])
    assert outcomes(audit(["{type: quarantine_rate, max: 0}"], source, fields=fields)) == [("failed", 0.5)]


def test_a_table_saved_by_a_spreadsheet_is_read_like_the_audited_file(audit):
    table = saved("t.csv", "Limits\nday;most;note\n01.03.2026;1.000,5;1,234\n")
    checks = [
        "{type: referential_integrity, column: day, ref: limits.day}",
        "{type: custom_sql, query: 'select max(most) = 1000.5 as passed from limits'}",
    ]
    events, flags = [{"id": 1, "day": "2026-03-01"}], ("--table", f"limits={table}")
    assert "t.csv:3: column 'day' has a date that may" in audit(checks, events, *flags).err
    assert outcomes(audit(checks, events, *flags, "--date-format", "%d.%m.%Y")) == [("passed", 0), ("passed", True)]


def test_a_value_that_a_query_mentions_does_not_hide_the_rows_of_a_table(audit):
    check = """{type: custom_sql, query: "select count(*) = 3 and 'paid' <> 'open' as passed from states"}"""
    table = saved("t.csv", "before,after\nnew,open\nopen,paid\npaid,sent\n")
    assert outcomes(audit([check], EVENTS, "--table", f"states={table}")) == [("passed", True)]
