import pytest

from tests.support.contracts import contract_from
from tests.support.protobuf import proto2, proto3, proto_contract
from validator import ContractError, load_contract
from validator.contract.shape import dotted
from validator.loaders.contract_file import read_contract
from validator.loaders.folder import load_histories
from validator.loaders.sources import DiskSources, MemorySources, RecordingSources, SourceFile

MONEY = 'syntax = "proto3"; package shop; message Money { int64 cents = 1; }'
ORDER = proto3("Money total = 1;", 'import "acme/common/money.proto";')


def load(files, path="order.proto", refs=None):
    held = {name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()}
    return read_contract(SourceFile(path, MemorySources(held), refs))


def raised(files, path="order.proto"):
    with pytest.raises(ContractError) as caught:
        load(files, path)
    return str(caught.value)


def test_the_shape_follows_the_message():
    shapes = {dotted(path): shape for path, shape in proto_contract().shape.walk()}
    assert {name: shapes[name].type for name in ("big", "blob", "created_at", "amount", "by_id", "by_id[].sku")} == {
        "big": "integer",
        "blob": "bytes",
        "created_at": "timestamp",
        "amount": "decimal",
        "by_id": "map",
        "by_id[].sku": "string",
    }
    assert shapes["status"].allowed_values == ("UNKNOWN", "PAID", "SHIPPED")
    assert [name for name, shape in shapes.items() if shape.nullable] == ["coupon"]
    assert [name for name, shape in shapes.items() if shape.opaque] == ["parent"]
    assert load({"order.proto": proto2("required int32 a = 1;")}).shape.fields["a"].required


COMMENTED = """syntax = "proto3";
import "confluent/meta.proto";
// An order,
// once paid.
message Order {
  // Who paid. Café.
  string email = 1 [(confluent.field_meta).tags = "PII"];
  int32 old = 2 [deprecated = true]; // Use another.
}
"""


def test_comments_lines_and_options_give_meaning():
    contract = load({"order.proto": COMMENTED})
    email, old = contract.shape.fields.values()
    assert (contract.name, contract.format, contract.description) == ("order", "protobuf", "An order, once paid.")
    assert (email.description, email.pii, str(email.place)) == ("Who paid. Café.", True, "order.proto:7")
    assert (old.description, old.pii, bool(old.deprecated)) == ("Use another.", None, True)
    assert contract.unenforced == ()


@pytest.mark.parametrize(
    "saved",
    [
        COMMENTED.encode("utf-8-sig"),
        COMMENTED.encode("utf-16"),
        f"\ufeff{COMMENTED}".encode("utf-16-be"),
        COMMENTED.replace("\n", "\r\n").encode(),
        COMMENTED.replace("\n", "\r").encode(),
        COMMENTED.strip().encode(),
    ],
    ids=["BOM", "UTF-16", "UTF-16 big-endian", "CRLF", "CR", "no last newline"],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert load({"order.proto": saved}) == load({"order.proto": COMMENTED})


@pytest.mark.parametrize(
    ("order", "money", "refs"),
    [
        ("order.proto", "acme/common/money.proto", None),
        ("protos/acme/orders/v1/order.proto", "protos/acme/common/money.proto", None),
        ("order.proto", "../acme/common/money.proto", None),
        ("order.proto", "lib/m.txt", {"acme/common/money.proto": "lib/m.txt"}),
        ("order.proto", "lib/common/money.proto", {"acme/": "lib"}),
        ("order.proto", "lib/acme/common/money.proto", {"vendor": "lib"}),
    ],
)
def test_an_import_is_found(order, money, refs):
    assert "total.cents" in load({order: ORDER, money: MONEY}, order, refs).shape.paths


def test_what_was_read_from_a_disk_is_enough_to_load_again(tmp_path):
    for name, text in {"acme/orders/order.proto": ORDER, "acme/common/money.proto": MONEY}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "1.yaml").write_text("name: orders\nversion: 1\nschema: acme/orders/order.proto#shop.Order")
    recording = RecordingSources(DiskSources())
    contract = read_contract(SourceFile(str(tmp_path / "1.yaml"), recording))
    assert load(recording.files, str(tmp_path / "1.yaml")) == contract
    assert list(load_histories(tmp_path)) == ["orders"]
    assert load_contract(tmp_path / "acme/orders/order.proto#shop.Money").schema.message == "shop.Money"


def test_common_imports_need_no_copy():
    imports = ("google/type/money", "google/type/date", "google/api/field_behavior", "confluent/type/variant")
    text = proto3("google.type.Money price = 1;", " ".join(f'import "{name}.proto";' for name in imports))
    assert load({"order.proto": text}).shape.paths.keys() >= {"price.currency_code", "price.units"}


SEVERAL = 'syntax = "proto3"; package p; message Part {} message Paid { Part p = 1; message In {} } message Refund {}'


@pytest.mark.parametrize(
    ("path", "message", "is_guess"),
    [
        ("events.proto", "p.Paid", True),
        ("refunds.proto", "p.Refund", False),
        ("events.proto#p.Refund", "p.Refund", False),
        ("events.proto#Part", "p.Part", False),
        ("events.proto#Paid.In", "p.Paid.In", False),
    ],
)
def test_the_message_is_named_or_inferred(path, message, is_guess):
    contract = load({path.partition("#")[0]: SEVERAL}, path)
    assert (contract.schema.message, bool(contract.unenforced)) == (message, is_guess)


@pytest.mark.parametrize(
    ("files", "path", "expected"),
    [
        ({"a.proto": SEVERAL}, "a.proto#p.Refnud", "a.proto: the file has no message called 'p.Refnud'. Did you mean"),
        ({"a.proto": 'syntax = "proto3";'}, "a.proto", "a.proto: the file defines no message. Add"),
        ({"a.proto": proto3("\n\nstrng a = 1;")}, "a.proto", 'a.proto:3: "strng" is not defined. Check the spelling'),
        ({"a.proto": proto3("\nint32 a = 1\nint32 b = 2;")}, "a.proto", 'a.proto:3: Expected ";". Correct the syntax'),
        ({"a.proto": proto3("int32 a = 1;\nint32 b = 1;")}, "a.proto", "a.proto:2: Field number 1 has already been"),
        ({"a.proto": "\n" + ORDER}, "a.proto", "a.proto:2: import 'acme/common/money.proto' was not found. Put it"),
        (
            {"p/a.proto": ORDER, "p/acme/common/money.proto": "\n\n" + MONEY.replace("int64", "long")},
            "p/a.proto",
            'p/acme/common/money.proto:3: "long" is not defined',
        ),
        ({"1.yaml": "name: a\nversion: 1\nschema: a.proto#A"}, "1.yaml", "1.yaml:3: "),
    ],
)
def test_a_mistake_gets_its_file_line_and_hint(files, path, expected):
    text = raised(files, path)
    assert text.startswith(expected)
    assert "\n" not in text


CONSTRAINED = """syntax = "proto3";
import "validate/validate.proto";
import "google/api/field_behavior.proto";
import "google/protobuf/any.proto";
message Order {
  option (validate.message).cel = { id: "a;b", expression: "this.qty in [1, 2] // ]" };
  int32 qty = 1 [(validate.rules).int32 = { in: [1, 2] }, deprecated = true];
\tstring id = 2 [json_name = "ID", (validate.rules).string.uuid = true,
    (google.api.field_behavior) = REQUIRED];
  string a = 3 [(validate.rules).required = true, (validate.rules).string.min_len = 1]; string b = 4;
  google.protobuf.Any detail = 5; // [(validate.rules).required = true]
}
message Other { int32 n = 1 [(validate.rules).int32.gt = 0]; }
"""


def test_constraints_in_options_are_listed_even_where_their_import_is_absent():
    contract = load({"order.proto": CONSTRAINED})
    assert [sentence.partition(". ")[0] for sentence in contract.unenforced] == [
        "order.proto:6: option (validate.message).cel of message Order is not enforced",
        "order.proto:7: option (validate.rules).int32 of field 'qty' is not enforced",
        "order.proto:8: option (validate.rules).string.uuid of field 'id' is not enforced",
        "order.proto:9: option (google.api.field_behavior) of field 'id' is not enforced",
        "order.proto:10: option (validate.rules).required of field 'a' is not enforced",
        "order.proto:10: option (validate.rules).string.min_len of field 'a' is not enforced",
        "order.proto:11: what field 'detail' holds as an Any is not checked",
    ]
    assert contract.shape.fields["qty"].deprecated


@pytest.mark.parametrize(
    ("field", "declared", "listed"),
    [
        ("int64 a = 1;", "required: true", "a"),
        ("repeated string a = 1;", "required: true", "a"),
        ("Kind a = 1;", "required: true", "a"),
        ("Line a = 1;", "required: true, fields: [{name: sku, required: true}]", "a.sku"),
        ("repeated Line a = 1;", "items: {fields: [{name: sku, required: true}]}", "a[].sku"),
        ("optional int64 a = 1;", "required: true", None),
        ("int64 a = 1;", "required: true, constraints: {minimum: 1}", None),
        ("string a = 1;", "required: true, constraints: {min_length: 1}", None),
        ("Kind a = 1;", "required: true, allowed_values: [PAID]", None),
    ],
)
def test_a_required_that_can_never_fail_is_listed(field, declared, listed):
    text = proto3(field, "message Line { string sku = 1; } enum Kind { NONE = 0; PAID = 1; }")
    contract = proto_contract(text, f"fields: [{{name: a, {declared}}}]", "Order")
    assert [f"field '{listed}': 'required' can never fail" in it for it in contract.unenforced] == [True] * bool(listed)


@pytest.mark.parametrize(
    "promise",
    ["primary_key: [a]", "quality: [{type: completeness, column: a}]", "rules: [{name: r, check: has(event.a)}]"],
)
@pytest.mark.parametrize(("field", "listed"), [("string a = 1;", 1), ("optional string a = 1;", 0)])
def test_other_checks_for_presence_that_can_never_fail_are_listed(promise, field, listed):
    contract = proto_contract(proto3(field), promise, "Order")
    assert ["Protobuf reads an absent value" in it for it in contract.unenforced] == [True] * listed


@pytest.mark.parametrize(
    ("declared", "hint"),
    [
        ("type: integer", "'optional'"),
        ("type: string, allowed_values: [NONE, PAID]", "'optional'"),
        ("type: array, items: {type: string}", "min_items"),
        ("type: integer, allowed_values: [1, 2]", None),
        ("type: string, constraints: {min_length: 1}", None),
        ("type: timestamp", None),
        ("type: object", None),
    ],
)
def test_without_a_schema_file_a_required_that_may_never_fail_is_listed(declared, hint):
    body = f"framing: confluent\nfields: [{{name: a, required: true, {declared}}}]\nformat: "
    notices = contract_from(body + "protobuf").unenforced
    assert ["'required' may never fail" in it and hint in it for it in notices] == [True] * bool(hint)
    assert not contract_from(body + "avro").unenforced
