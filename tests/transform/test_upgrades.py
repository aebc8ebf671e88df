"""One step of an upgrade. What is written is read back by other libraries, or compared byte for byte."""

import json
from base64 import b64encode
from decimal import Decimal
from random import Random

import msgspec
import pytest

from tests.support.framed import as_json, from_avro, known, message_class, record, to_avro
from tests.support.revisions import version
from tests.support.schema_registry import frame
from validator.errors import ContractError, InfrastructureError
from validator.formats.codec import ReadOptions
from validator.transform.repairs import RepairFailed
from validator.transform.upgrades import UpgradeStep

RENAME = "set: {buyer: event.cust, qty: event.qty * 12}, drop: [cust]"
OLD, NEW = {"cust": "ann", "qty": 2, "note": "é"}, {"qty": 24, "note": "é", "buyer": "ann"}
AVRO = [record("Order", **{name: "string"}, qty="int", note="string") for name in ("cust", "buyer")]
PROTO = [
    f'syntax = "proto3"; message Order {{ string {it} = 1; int32 qty = 2; string note = 3; }}'
    for it in ("cust", "buyer")
]
FIELDS = [f"fields: [{{name: {it}, type: string}}, {{name: qty, type: integer}}]" for it in ("cust", "buyer")]
ATTRIBUTES = {"specversion": "1.0", "id": "1", "source": "/shop", "type": "order"}


def compact(event):
    return json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode()


def step(old, new, upgrade, files=(None, None), schemas=None):
    old, new = version(1, old, files[0]), version(2, f"{new}\nupgrade: {{{upgrade}}}", files[1])
    return UpgradeStep(old, new, ReadOptions(schemas=schemas))


def written(wire_format, framing, envelope, number, event):
    body = {
        "json": lambda: compact(event),
        "msgpack": lambda: msgspec.msgpack.encode(event),
        "avro": lambda: to_avro(AVRO[number], event),
        "protobuf": lambda: b"".join(
            message_class(PROTO[number], "Order")(**{name: value}).SerializeToString() for name, value in event.items()
        ),
    }[wire_format]()
    tag = b"" if framing == "none" else frame(number + 1, indexes=b"\0" if wire_format == "protobuf" else b"")
    prefix, headers = (b"", [("__value_schema_id", tag)]) if framing == "header" else (tag, [])
    if envelope == "binary":
        headers += [(f"ce_{name}", text.encode()) for name, text in ATTRIBUTES.items()]
    if envelope != "structured":
        return prefix + body, headers
    if wire_format == "json":
        return prefix + compact(ATTRIBUTES | {"data": event}), headers
    return compact(ATTRIBUTES | {"data_base64": b64encode(prefix + body).decode()}), headers


@pytest.mark.parametrize("envelope", ["none", "binary", "structured"])
@pytest.mark.parametrize(
    ("wire_format", "framing"),
    [("msgpack", "none"), *((it, how) for it in ("json", "avro", "protobuf") for how in ("none", "prefix", "header"))],
)
def test_every_format_framing_and_envelope(wire_format, framing, envelope):
    more = f"\nframing: {'none' if framing == 'none' else 'confluent'}\nformat: {wire_format}"
    more += "" if envelope == "none" else "\nenvelope: cloudevents"
    bodies, files, writers = FIELDS, (None, None), (None, None)
    if wire_format == "avro":
        bodies, files, writers = ["schema: s.avsc"] * 2, [{"s.avsc": json.dumps(it)} for it in AVRO], AVRO
    if wire_format == "protobuf":
        bodies, files, writers = ["schema: s.proto"] * 2, [{"s.proto": it} for it in PROTO], PROTO
    upgrade = step(bodies[0] + more, bodies[1] + more, f"{RENAME}, schema_id: 2", files, known(*writers))
    form = wire_format, framing, envelope
    assert upgrade.apply(*written(*form, 0, OLD)) == written(*form, 1, NEW)


def test_a_schema_id_that_is_not_registered_yet_holds_the_record_and_does_not_blame_it():
    old, new = (f"{it}\nframing: confluent" for it in FIELDS)
    with pytest.raises(InfrastructureError, match="version 2"):
        step(old, new, f"{RENAME}, schema_id: 9", schemas=known(None)).apply(frame(1) + compact(OLD), None)


def test_a_nested_protobuf_field_can_take_the_number_of_a_dropped_one():
    texts = [
        f'syntax = "proto3"; message Order {{ message At {{ string {it} = 1; }} At at = 1; }}' for it in ("a", "b")
    ]
    files = [{"s.proto": it} for it in texts]
    upgrade = step("schema: s.proto", "schema: s.proto", "set: {at.b: event.at.a}, drop: [at.a]", files)
    value = message_class(texts[0], "Order")(at={"a": "x"}).SerializeToString()
    assert message_class(texts[1], "Order").FromString(upgrade.apply(value, None)[0]).at.b == "x"


@pytest.mark.parametrize(
    ("op", "before", "after"), [("c", None, OLD), ("u", OLD, OLD), ("d", OLD, None), ("t", None, None)]
)
def test_both_rows_of_a_debezium_change_are_upgraded(op, before, after):
    schemas = [record("Envelope", before=["null", it], after=["null", "Order"], op="string") for it in AVRO]
    old, new = (f"{it}\nenvelope: debezium\nframing: confluent\nformat: avro" for it in FIELDS)
    upgrade = step(old, new, f"{RENAME}, schema_id: 2", schemas=known(*schemas))
    value, _ = upgrade.apply(frame(1) + to_avro(schemas[0], {"before": before, "after": after, "op": op}), None)
    assert value[:5] == frame(2)
    assert from_avro(schemas[1], value[5:]) == {"before": before and NEW, "after": after and NEW, "op": op}


def test_a_renamed_column_keeps_its_connect_type():
    money = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}

    def wrapped(price, day, value):
        fields = [{**money, "field": price}, {"type": "int32", "optional": True, "field": day}]
        row = {price: "BOI=", day: value}
        sides = [{"type": "struct", "fields": fields, "field": side} for side in ("before", "after")]
        return {"schema": {"type": "struct", "fields": sides}, "payload": {"before": row, "after": row, "op": "u"}}

    old, new = (
        f"envelope: debezium\nfields: [{{name: {a}, type: decimal}}, {{name: {b}, type: integer}}]"
        for a, b in ("ab", "cd")
    )
    upgrade = step(old, new, "set: {c: event.a, d: event.b}, drop: [a, b]")
    for value in (7, None):
        assert json.loads(upgrade.apply(as_json(wrapped("a", "b", value)), None)[0]) == wrapped("c", "d", value)


def new_decimal(scale):
    name = "org.apache.kafka.connect.data.Decimal"
    return {"type": "bytes", "optional": True, "name": name, "version": 1, "parameters": {"scale": str(scale)}}


def unscaled(number):
    return b64encode(number.to_bytes(number.bit_length() // 8 + 1, signed=True)).decode()


def upgraded_column(declared, value, old, new, upgrade):
    """Upgrades a row of the one column `a` in Connect's wrapper, and returns the schema and value of its one column."""
    old, new = (f"envelope: connect\nfields: [{{name: {it}}}]" for it in (f"a, type: {old}", new))
    row = {"schema": {"type": "struct", "fields": [{**declared, "field": "a"}]}, "payload": {"a": value}}
    upgraded = json.loads(step(old, new, upgrade).apply(as_json(row), None)[0])
    (column,) = upgraded["schema"]["fields"]
    return column, upgraded["payload"][column.pop("field")]


@pytest.mark.parametrize(
    ("declared", "cents", "old", "name", "more", "scale", "expected"),
    [
        # A double would have made 90071992547409.94 of this.
        ({"type": "int64"}, 2**53 + 1, "integer", "b", ", constraints: {scale: 2}", 2, 2**53 + 1),
        ({"type": "int64"}, 100, "integer", "a", "", 18, 10**18),
        ({"type": "int64", "optional": True}, None, "integer", "b", "", 18, None),
        (new_decimal(0), unscaled(1234), "decimal", "a", ", constraints: {scale: 2}", 2, 1234),
        (new_decimal(4), unscaled(10**6), "decimal", "a", ", constraints: {scale: 2}", 4, 10**4),
    ],
)
def test_a_computed_decimal_is_a_decimal_for_connect(declared, cents, old, name, more, scale, expected):
    upgrade = f"set: {{{name}: decimal(event.a) / 100}}" + (", drop: [a]" if name == "b" else "")
    found = upgraded_column(declared, cents, old, f"{name}, type: decimal{more}", upgrade)
    assert found == (new_decimal(scale), expected and unscaled(expected))


def test_a_computed_list_declares_the_fields_of_all_its_items_for_connect():
    new = "b, type: array, items: {type: object, fields: [{name: d, type: decimal}, {name: s, type: string}]}"
    upgrade = """set: {b: "[{'d': dyn(decimal(event.a) / 100)}, {'s': dyn('x')}]"}, drop: [a]"""
    column, value = upgraded_column({"type": "int64"}, 1, "integer", new, upgrade)
    text = {"type": "string", "optional": True, "field": "s"}
    assert column["items"]["fields"] == [new_decimal(18) | {"field": "d"}, text]
    assert value == [{"d": unscaled(10**16)}, {"s": "x"}]


@pytest.mark.parametrize(
    ("declared", "value", "kind"),
    [
        ({"type": "int32", "name": "io.debezium.time.Date"}, -2147472692, "date"),
        ({"type": "int64", "name": "io.debezium.time.MicroTimestamp"}, 9223372036825200000, "timestamp"),
        ({"type": "string", "name": "io.debezium.time.ZonedTimestamp"}, "-infinity", "timestamp"),
        ({"type": "double"}, "NaN", "number"),
    ],
)
def test_a_renamed_column_keeps_an_infinite_value(declared, value, kind):
    found = upgraded_column(declared, value, kind, f"b, type: {kind}", "set: {b: event.a}, drop: [a]")
    assert found == (declared, value)


def test_nothing_is_computed_from_debeziums_placeholder():
    old, new = (f"{it}\nenvelope: debezium" for it in FIELDS)
    value = as_json({"op": "u", "after": {"cust": "__debezium_unavailable_value"}})
    assert b'"buyer":"__debezium_unavailable_value"' in step(old, new, RENAME).apply(value, None)[0]
    with pytest.raises(RepairFailed, match="left out"):
        step(old, new, "set: {buyer: event.cust + 'x'}").apply(value, None)


TYPES = {
    "s": "string",
    "t": "string",
    "i": "integer",
    "n": "number",
    "d": "decimal",
    "at": "timestamp",
    "ms": "timestamp, encoding: epoch_millis",
    "ds": "decimal, encoding: string",
    "tags": "array, items: {type: string}",
    "items": "array, items: {type: object, fields: [{name: a, type: integer}, {name: b, type: decimal}]}",
}
WIDE = "fields: [" + ", ".join(f"{{name: {name}, type: {kind}}}" for name, kind in TYPES.items()) + "]"


@pytest.mark.parametrize(
    ("upgrade", "old", "new"),
    [
        ("set: {t: event.s}, drop: [s]", "{}", "{}"),
        ("set: {t: event.s}, drop: [s]", '{"s":null}', '{"t":null}'),
        ("set: {t: event.s, s: event.t}", '{"s":"a"}', '{"t":"a"}'),
        ("set: {d: decimal(event.i) / 100}", '{"d":5}', "{}"),
        ("set: {d: decimal(event.i) / 100}", '{"i":null}', '{"i":null,"d":null}'),
        ("set: {d: event.d / 0.1}", '{"d":100}', '{"d":1000}'),
        ("set: {i: event.d * 100}, drop: [d]", '{"d":19.99}', '{"i":1999}'),
        ("set: {d: event.n * 1.1}, drop: [n]", '{"n":1.1}', '{"d":1.21}'),
        ("set: {d: event.n}, drop: [n]", '{"n":0.12345678901234567890}', '{"d":0.12345678901234567890}'),
        ("set: {ds: event.d}, drop: [d]", '{"d":1.50}', '{"ds":"1.50"}'),
        ("set: {d: event.ds}, drop: [ds]", '{"ds":"1.50"}', '{"d":1.50}'),
        ("set: {at: event.ms}, drop: [ms]", '{"ms":1000}', '{"at":"1970-01-01T00:00:01Z"}'),
        ("set: {ms: event.at}, drop: [at]", '{"at":"1970-01-01T01:00:01+01:00"}', '{"ms":1000}'),
        ("set: {s: event.at}, drop: [at]", '{"at":"2020-01-01T01:00:00+01:00"}', '{"s":"2020-01-01T01:00:00+01:00"}'),
        ("set: {s: \"has(event.s) ? event.s : 'EUR'\", i: 5}", "{}", '{"s":"EUR","i":5}'),
        ("set: {'tags[]': item + '!'}", '{"tags":["a","b"]}', '{"tags":["a!","b!"]}'),
        ("set: {'items[].b': item.a}, drop: ['items[].a']", '{"items":[{"a":1},{}]}', '{"items":[{"b":1},{}]}'),
        (
            "set: {'items[].b': decimal(item.a) / event.i}",
            '{"i":4,"items":[{"a":1}]}',
            '{"i":4,"items":[{"a":1,"b":0.25}]}',
        ),
    ],
)
@pytest.mark.parametrize("how", ["clean", "with warnings", "in the editor"])
def test_values(upgrade, old, new, how):
    # Only text that starts with its brace takes the short way.
    value = (" " + old if how == "in the editor" else old).encode()
    assert step(WIDE, WIDE, upgrade).apply(value, None, is_clean=how == "clean")[0].strip() == new.encode()


def test_a_result_that_would_lose_a_present_field_fails():
    with pytest.raises(RepairFailed, match=r"'s': .*has\(\)"):
        step(WIDE, WIDE, "set: {s: event.s + event.t}, drop: [t]").apply(b'{"s":"a"}', None, is_clean=True)


@pytest.mark.parametrize("wire_format", ["json", "msgpack"])
def test_a_new_event_that_is_taken_for_an_old_one_does_not_lose_its_values(wire_format):
    upgrade = step(*(f"{it}\nformat: {wire_format}" for it in FIELDS), RENAME)

    def upgraded(event):
        value = upgrade.apply(*written(wire_format, "none", "none", 0, event))[0]
        return getattr(msgspec, wire_format).decode(value)

    for event in (NEW, OLD | {"buyer": "bo"}):
        with pytest.raises(RepairFailed, match="already has 'buyer', which version 1 does not declare"):
            upgraded(event)
    assert upgraded(OLD | {"buyer": "ann"}) == upgraded(OLD | {"buyer": None}) == NEW


def test_a_new_protobuf_event_that_is_taken_for_an_old_one_does_not_lose_its_values():
    texts = PROTO[0], PROTO[1].replace("buyer = 1", "buyer = 4")
    upgrade = step("schema: s.proto", "schema: s.proto", RENAME, [{"s.proto": it} for it in texts])
    old, new = (message_class(it, "Order") for it in texts)
    with pytest.raises(RepairFailed, match="already has 'buyer'"):
        upgrade.apply(new(**NEW).SerializeToString(), None)
    for more in (b"", new(buyer="ann").SerializeToString()):
        assert new.FromString(upgrade.apply(old(**OLD).SerializeToString() + more, None)[0]) == new(**NEW)


def test_generated_code_computes_what_the_interpreter_does():
    upgrade = step(
        WIDE, WIDE, "set: {d: decimal(event.i) / 3 + event.d, n: event.n / 7.0, i: event.i / 7 % 5 - event.i}"
    )
    random = Random(1)
    for _ in range(300):
        number = random.randint(-(10 ** random.randint(0, 19)), 10**6)
        value = b'{"i":%d,"n":%r,"d":%s}' % (number, random.random(), str(Decimal(number) / 1000).encode())
        results = []
        for is_clean in (True, False):
            try:
                results.append(upgrade.apply(value, None, is_clean=is_clean))
            except RepairFailed as failure:
                results.append(str(failure))
        assert results[0] == results[1]


@pytest.mark.parametrize("factor", [1, 100, 10**9, 12])
def test_an_amount_is_scaled_as_decimals_would_do_it(factor):
    upgrade, random = step(WIDE, WIDE, f"set: {{i: decimal(event.n) * {factor}}}"), Random(1)
    amounts = ["null", "0", "-0.0", "19.99", "1.005", "0.30000000000000004", "1e-300", "1e300", "9" * 15, "9" * 400]
    for _ in range(1000):
        size = 10 ** random.randint(1, 18)
        amounts.append(f"{random.randrange(-size, size)}e-{random.choice([0, 1, 2, 2, 3, 9])}")

    def result(value, is_clean):
        try:
            return upgrade.apply(value, None, is_clean=is_clean)
        except RepairFailed as failure:
            return str(failure)

    values = [b"{}", *(b'{"n":%b}' % amount.encode() for amount in amounts)]
    assert [result(value, True) for value in values] == [result(value, False) for value in values]


def test_many_items_are_edited_in_json_and_refused_at_once_in_a_slower_format():
    event, upgrade = {"items": [{"a": 1}] * 5000}, "set: {'items[].b': item.a}, drop: ['items[].a']"
    assert json.loads(step(WIDE, WIDE, upgrade).apply(compact(event), None)[0]) == {"items": [{"b": 1}] * 5000}
    with pytest.raises(RepairFailed, match="10,000 edits are too many"):
        step(*[f"{WIDE}\nformat: msgpack"] * 2, upgrade).apply(msgspec.msgpack.encode(event), None)


@pytest.mark.parametrize(
    ("upgrade", "message"),
    [
        ("set: {s: event.tt}", "upgrade of 's': version 1 declares no field 'tt'"),
        ("set: {ss: event.t}", "declares no field 'ss'"),
        ("drop: [tagz]", "version 1 declares no field 'tagz'"),
        ("set: {s: event.i}", "type int, but the field's type is string"),
        ("set: {d: event.i / 100}", "drops the fraction"),
        ("set: {d: decimal(event.i / 100)}", "drops the fraction"),
        ("set: {s: event.}", "upgrade of 's'"),
        ("set: {s: item}", "item"),
        ("set: {s: }", "no expression"),
        ("set: [s]", "a mapping"),
        ("set: {s: event.t}, drop: [s]", "overlaps"),
        ("drop: ['items[0]']", "not a field's path"),
        ("rename: {s: t}", "Set the new name and drop the old one"),
        ("from: 2", "not below this version"),
        ("schema_id: latest", "a schema id"),
    ],
)
def test_a_mistake_is_reported_with_its_line(upgrade, message):
    with pytest.raises(ContractError) as caught:
        step(WIDE, WIDE, upgrade)
    assert message in str(caught.value)
    assert caught.value.problems[0].place.line
