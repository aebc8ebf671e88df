import gzip
import json
from base64 import b64decode
from pathlib import Path

import fastavro
import pytest

from tests.support.avro import container, logical, record
from tests.support.contracts import ORDERS
from tests.support.orders import reference_orders
from validator.errors import UsageError
from validator.files.events import window
from validator.validate.validate import validate_file

CONTRACT = """\
name: payments
version: 1.2
fields:
  - {name: id, type: integer, required: true}
  - {name: note, type: string, severity: warning, constraints: {max_length: 3}}
  - {name: tags, type: map, values: {type: integer}}
"""
# Users' scripts read this, so it may gain keys and must lose none.
QUARANTINE_FORMAT_1 = [
    '{"format": 1, "file": "events", "line": 2, "contract": "payments", "version": "1.2.0", "violations": [{"code": '
    '"type", "path": "/id", "severity": "error", "message": "MESSAGE", "rule": null}], "violations_total": 1, '
    '"value": "{\\"id\\":  \\"\\u00e9\\"}"}',
    '{"format": 1, "file": "events", "line": 3, "contract": "payments", "version": "1.2.0", "violations": [{"code": '
    '"malformed", "path": "", "severity": "error", "message": "MESSAGE", "rule": null}], "violations_total": 1, '
    '"value_base64": "eyL/In0="}',
]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("contract.yaml").write_text(CONTRACT)


def split(events, contract="contract.yaml"):
    Path("events").write_bytes(events)
    report = validate_file(str(contract), "events", valid_path="valid", quarantine_path="quarantine")
    return (
        report,
        Path("valid").read_bytes(),
        [json.loads(line) for line in Path("quarantine").read_text().splitlines()],
    )


def causes(report):
    return [(cause.code, cause.field, cause.records, cause.positions) for cause in report.causes]


def test_every_record_lands_in_one_file_unchanged():
    orders = list(reference_orders(1000, 0.2))
    report, valid, quarantined = split(b"\n".join(value for value, _ in orders), ORDERS)
    assert valid.splitlines() == [value for value, fault in orders if not fault]
    assert [
        (entry["line"], entry["value"].encode(), [(it["code"], it["path"]) for it in entry["violations"]])
        for entry in quarantined
    ] == [(line, value, [fault]) for line, (value, fault) in enumerate(orders, 1) if fault]
    assert (report.total, report.quarantined) == (1000, len(quarantined))


def test_the_quarantine_format_is_frozen():
    _, _, quarantined = split('{"id": 1}\n{"id":  "é"}\n'.encode() + b'{"\xff"}')
    for entry in quarantined:
        entry["violations"][0]["message"] = "MESSAGE"
    assert quarantined == [json.loads(line) for line in QUARANTINE_FORMAT_1]


def test_a_record_past_the_limit_is_quarantined_whole(monkeypatch):
    monkeypatch.setattr(window, "MAX_RECORD_BYTES", 2**20)
    large = b'{"id": 1, "blob": "%s"}' % (b"x" * (3 * 2**20 + 1))
    report, valid, [entry] = split(b'{"id": 1}\n' + large + b'\n{"id": 2}')
    assert (causes(report), valid) == ([("too_large", "", 1, [2])], b'{"id": 1}\n{"id": 2}\n')
    assert b64decode(entry["value_base64"]) == large


def test_items_that_span_lines_become_one_line_with_their_digits_as_written():
    assert split(b'[\r\n {\r\n  "id": 1.00,\r\n  "x": "a  b"\r\n }\r\n]')[1] == b'{"id": 1.00,"x": "a  b"}\n'


def test_causes_count_records_and_name_only_declared_fields():
    events = b'{"id": 1, "note": "long"}\n' * 9 + b'{"id": 1, "tags": {"secret": "a", "other": "b"}}\n' * 7
    report, _, _ = split(events)
    assert causes(report) == [("type", "tags[]", 7, [10, 11, 12, 13, 14]), ("length", "note", 9, [1, 2, 3, 4, 5])]
    assert (report.valid, report.warned, report.quarantined) == (9, 9, 7)


def test_an_output_named_gz_is_gzipped():
    Path("events").write_text('{"id": 1}')
    validate_file("contract.yaml", "events", valid_path="valid.gz")
    assert gzip.decompress(Path("valid.gz").read_bytes()) == b'{"id": 1}\n'


@pytest.mark.parametrize(
    ("valid", "quarantine", "words"),
    [
        ("./events", None, "overwrite the input"),
        ("kept", "link", "overwrite the input"),
        (None, "contract.yaml", "overwrite the contract"),
        ("event.avsc", None, "overwrite the contract"),
        ("new", "./new", "overwrite the output of --valid"),
        ("kept", "missing/new", "folder that does not exist"),
    ],
)
def test_refuses_outputs_that_would_destroy_something(valid, quarantine, words):
    files = {"contract.yaml": "name: a\nversion: 1\nschema: event.avsc", "event.avsc": json.dumps(record(id="int"))}
    files |= {"events": '{"id": 1}', "kept": "earlier"}
    for name, text in files.items():
        Path(name).write_text(text)
    Path("link").hardlink_to("events")
    with pytest.raises(UsageError, match=words):
        validate_file("contract.yaml", "events", valid_path=valid, quarantine_path=quarantine)
    assert {name: Path(name).read_text() for name in files} == files


def test_a_wrong_input_leaves_earlier_outputs_alone():
    Path("valid").write_text("earlier")
    with pytest.raises(UsageError, match="XML"):
        split(b"<id>1</id>")
    assert Path("valid").read_text() == "earlier"


def test_swapped_arguments_are_named():
    Path("events.jsonl").write_text('{"id": 1}\n{"id": 2}')
    with pytest.raises(UsageError, match="wrong way round"):
        validate_file("events.jsonl", "contract.yaml")


def test_refuses_a_contract_that_promises_nothing():
    Path("contract.yaml").write_text("name: empty\nversion: 1\nfields: []")
    with pytest.raises(UsageError, match="promises nothing"):
        split(b"{}")


def test_a_container_is_resolved_to_the_contracts_schema_and_split():
    written = record(id="int", key="string")
    Path("event.avsc").write_text(json.dumps(record(id="long", key=logical("string", "uuid"))))
    good = {"id": 1, "key": "00000000-0000-0000-0000-000000000000"}
    report, _, [entry] = split(container(written, [good, {"id": 2, "key": "order-7"}]), "event.avsc")
    assert causes(report) == [("format", "key", 1, [2])]
    assert (entry["record"], b64decode(entry["value_base64"])) == (2, b"\x04\x0eorder-7")
    with Path("valid").open("rb") as valid:
        assert list(fastavro.reader(valid)) == [good]


def test_a_container_is_validated_against_a_contract_of_fields():
    report, _, _ = split(container(record(id=["null", "long"]), [{"id": 1}, {"id": None}]))
    assert (report.valid, causes(report)) == (1, [("required", "id", 1, [2])])


def test_json_is_validated_against_an_avro_contract():
    price = logical("bytes", "decimal", precision=4, scale=2)
    schema = record(at=logical("long", "timestamp-millis"), price=price, note=["null", "string"])
    Path("event.avsc").write_text(json.dumps(schema))
    Path("contract.yaml").write_text("name: a\nversion: 1\nschema: event.avsc\nadditional_fields: reject")
    report, _, _ = split(
        b'{"at": "2025-03-01T08:00:00Z", "price": 19.99, "note": "plain"}\n'
        b'{"at": 1740816000000, "price": "\\u0007\\u00cf", "note": {"string": "wrapped"}}\n'
        b'{"at": "2025-03-01T08:00:00", "price": 19.999, "tip": 1}\n'
    )
    assert causes(report) == [("format", "at", 1, [3]), ("range", "price", 1, [3]), ("unknown_field", "", 1, [3])]


def test_every_weather_record_validates(corpora):
    files = sorted((corpora / "apache-avro/data").glob("weather*"))
    assert len(files) == 6
    for file in files:
        report = validate_file(str(corpora / "apache-avro/schemas/weather.avsc"), str(file))
        assert (report.valid, causes(report)) == (5, []), file.name


def test_every_fink_alert_validates(corpora):
    valid = 0
    for file in (corpora / "fink-ztf-avro/alerts").iterdir():
        with file.open("rb") as stream:
            Path("alert.avsc").write_text(fastavro.reader(stream).metadata["avro.schema"])
        report = validate_file("alert.avsc", str(file))
        assert causes(report) == [], file.name
        valid += report.valid
    assert valid == 18


@pytest.mark.parametrize("layout", [b"%s\n%s\n", b"[\n%s,\n%s\n]"], ids=["lines", "array"])
def test_a_repeated_key_is_quarantined(layout):
    report, valid, _ = split(layout % (b'{"id": "a", "id": 1}', b'{"id": 2}'))
    assert ([cause[:3] for cause in causes(report)], valid) == ([("malformed", "", 1)], b'{"id": 2}\n')
