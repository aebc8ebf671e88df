import json
from pathlib import Path

import pytest

from validator import ContractError
from validator.loaders.folder import load_contract_set, load_histories
from validator.loaders.sources import DiskSources, MemorySources, RecordingSources
from validator.validation.checker import Checker

SCHEMA = '{"type": "record", "name": "A", "fields": [{"name": "id", "type": "string"}]}'


def contract(name, version, more=""):
    return f"name: {name}\nversion: {version}\n{more}"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def versions(path, **options):
    histories = load_histories(path, **options)
    return {name: [each.version for each in history.versions.values()] for name, history in histories.items()}


def test_contracts_are_known_by_name_and_version_not_by_path(tmp_path):
    files = {"a/1.yaml": contract("x", "1.10"), "b/c/9.YML": contract("x", "1.9"), "y.json": '{"name":"y","version":3}'}
    assert versions(write(tmp_path, files)) == {"x": ["1.9", "1.10"], "y": ["3"]}
    assert versions(tmp_path / "a/1.yaml") == {"x": ["1.10"]}


@pytest.mark.parametrize("relative", [True, False])
def test_what_lies_beside_contracts_is_left_alone(tmp_path, monkeypatch, relative):
    files = {
        "orders/1.yaml": contract("orders", 1, "schema: ../schemas/order.avsc"),
        "orders/2.yaml": contract("orders", 2, "format: avro\nschema: ..\\schemas\\order.json"),
        "orders/3.yaml": contract("orders", 3, "consumers: {name: c, dbt: {manifest: m.json, source: a.b}}"),
        "orders/m.json": "never opened",
        "orders/sample.json": '{"id": "1"}',
        "orders/customer.json": '{"id": "1", "name": "A"}',
        "orders/connect.json": '{"schema": {"type": "struct"}, "payload": {}}',
        "registry/orders.0001.registry.json": '{"action": "register", "name": "orders", "version": "1"}',
        "orders/1.yaml~": "a backup",
        "orders/.1.yaml": "hidden",
        ".github/ci.yaml": "hidden",
        "schemas/order.avsc": SCHEMA,
        "schemas/order.json": SCHEMA,
        "schemas/alone.avsc": SCHEMA,
        "dbt/dbt_project.yml": "name: shop\nversion: 1.0.0",
        "dbt/models/sources.yml": "version: 2\nsources: []",
        "dbt/contracts/inside.yaml": contract("inside", 1, "fields: []"),
        "policy.yaml": "rulesets: []",
        "README.md": "# Contracts",
    }
    monkeypatch.chdir(write(tmp_path, files))
    assert versions("." if relative else tmp_path) == {"alone": ["1"], "inside": ["1"], "orders": ["1", "2", "3"]}


def test_a_config_map_volume_gives_each_contract_once(tmp_path):
    files = {"1.yaml": contract("a", 1, "schema: a.avsc"), "a.avsc": SCHEMA, "more/2.yaml": contract("a", 2)}
    write(tmp_path / "..2025_03_01", files)
    (tmp_path / "..data").symlink_to("..2025_03_01")
    for name in ("1.yaml", "a.avsc", "more"):
        (tmp_path / name).symlink_to(f"..data/{name}")
    assert versions(tmp_path) == {"a": ["1", "2"]}


def test_links_make_no_second_copy_and_no_loop(tmp_path):
    write(tmp_path, {"a/2.yaml": contract("a", 2), "s/2.avsc": SCHEMA})
    (tmp_path / "a/3.yaml").write_text(contract("a", 3, "schema: latest.avsc"))
    (tmp_path / "a/latest.yaml").symlink_to("2.yaml")
    (tmp_path / "a/latest.avsc").symlink_to("../s/2.avsc")
    (tmp_path / "a/loop").symlink_to("..")
    (tmp_path / "s/4.txt").write_text(contract("a", 4))
    (tmp_path / "s/4.yaml").symlink_to("4.txt")
    assert versions(tmp_path) == {"a": ["2", "3", "4"]}


def test_the_problems_of_all_files_come_together(tmp_path):
    files = {
        "a.yaml": "name: [",
        "b.yaml": "nmae: b\nverison: 1",
        "c.yaml": "",
        "d.json": '{"name": "d",',
        "e.yaml": contract("e", 1),
        "f.yaml": contract("e", "1.0.0"),
        "g.yaml": contract("g", 1, "schema: h.avsc"),
        "g2.yaml": contract("g", 2, "schema: h.avsc"),
        "h.avsc": "{",
        "i.yaml": contract("i", 1, "schema: i.yaml\nformat: avro"),
    }
    (write(tmp_path, files) / "j.yaml").symlink_to("gone.yaml")
    with pytest.raises(ContractError) as raised:
        load_histories(tmp_path)
    assert [Path(problem.place.file).stem for problem in raised.value.problems] == list("abcdfhij")


@pytest.mark.parametrize(
    ("name", "message"),
    [("empty", "the folder holds no contract"), ("order.yml", "no such file. Did you mean 'orders.yaml'?")],
)
def test_nothing_to_load_is_an_error(tmp_path, name, message):
    write(tmp_path, {"empty/notes.txt": "", "orders.yaml": contract("a", 1)})
    with pytest.raises(ContractError, match=message):
        load_histories(tmp_path / name)


def test_the_recorded_files_load_the_same_with_no_disk(tmp_path):
    files = {
        "c/1.yaml": contract("a", 1, "schema: ../s/outer.avsc"),
        "s/outer.avsc": '{"type": "record", "name": "Outer", "fields": [{"name": "a", "type": "A"}]}',
        "s/A.avsc": SCHEMA,
        "s/unused.avsc": SCHEMA,
    }
    recording = RecordingSources(DiskSources())
    from_disk = load_histories(write(tmp_path, files) / "c", sources=recording)
    bundle = {str(Path(path).relative_to(tmp_path)): data for path, data in recording.files.items()}
    assert sorted(bundle) == ["c/1.yaml", "s/A.avsc", "s/outer.avsc"]
    assert load_histories(".", sources=MemorySources(bundle))["a"].newest == from_disk["a"].newest


GARBAGE = "{{{"
FLAT = {"orders.yaml": contract("orders", 1), "orders_archive-1.yaml": contract("orders_archive", 1)}
NESTED = {"orders/1.yaml": contract("orders", 1), "team/a.yaml": contract("orders_archive", 1)}


@pytest.mark.parametrize(
    ("files", "path", "text", "affected"),
    [
        (FLAT, "any.yaml", contract("orders", 2, "feilds: []"), ["orders"]),
        (FLAT, "any.yaml", contract("orders", 2, "fields: ["), ["orders"]),
        (
            FLAT,
            "any.yaml",
            "apiVersion: v3.1.0\nkind: DataContract\nschema: [{name: orders, proprties: 1}]",
            ["orders"],
        ),
        (FLAT, "copy.yaml", contract("orders", 1), ["orders"]),
        (FLAT, "orders-v2.yaml", GARBAGE, ["orders"]),
        (FLAT, "orders-draft.yaml", GARBAGE, ["orders"]),
        (FLAT, "v2/orders.yaml", GARBAGE, ["orders"]),
        (FLAT, "orders_archive-2.yaml", GARBAGE, ["orders_archive"]),
        (FLAT, "users.yaml", GARBAGE, []),
        (FLAT, "2.yaml", GARBAGE, ["orders", "orders_archive"]),
        (NESTED, "orders/2.yaml", GARBAGE, ["orders"]),
        (NESTED, "orders/2.yaml", "name: ord", ["orders"]),
        (NESTED, "orders/drafts/next.yaml", GARBAGE, ["orders"]),
        (NESTED, "orders/key.yaml", contract("orders-key", 1, "feilds: []"), []),
        (NESTED, "team/b.yaml", GARBAGE, ["orders_archive"]),
        (NESTED, "users/1.yaml", GARBAGE, []),
    ],
)
def test_a_broken_file_sets_aside_each_contract_that_it_may_belong_to(tmp_path, files, path, text, affected):
    contracts = load_contract_set(str(write(tmp_path, files | {path: text})), DiskSources())

    assert sorted({"orders", "orders_archive"} - contracts.keys()) == affected
    assert contracts.problems
    assert all(contracts.broken[name] for name in affected)


def schema(**more):
    return json.dumps({"type": "object", "required": ["a"], **more})


ONE, TWO = schema(), schema(required=["b"])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"a/1.0.0.yaml": ONE, "a/1.10.0.json": TWO, "t/b/v2.avsc": SCHEMA, "a/money.json": ONE},
            {"a": ["1.0.0", "1.10.0"], "b": ["2"], "money": ["1"]},
        ),
        ({"a/1.yaml": ONE, "a/1.json": ONE, "a/current.yaml": schema(**{"$ref": "gone"})}, {"a": ["1"]}),
        ({"x/a/b/1.json": schema(**{"$id": "/a/b/1"})}, {"a.b": ["1"]}),
        ({"a/b/1.json": schema(**{"$id": "https://example.com/a/b/1"})}, {"b": ["1"]}),
        ({"shop/events/1.json": ONE, "billing/events/2.json": ONE}, {"billing.events": ["2"], "shop.events": ["1"]}),
        ({"a/1.json": "{}", "a/2.json": ONE, "samples/1.json": '{"id": 1}', "s/2.json": "{}"}, {"a": ["1", "2"]}),
        ({"a/1.json": '{"type": "object"}'}, {"a": ["1"]}),
        ({"any.schema.json": "{}", "empty.json": "{}"}, {"any": ["1"]}),
        ({"a/1.json": ONE, "a/2.json": TWO, "a/2.yaml": contract("a", 2, "schema: 2.json")}, {"a": ["1", "2"]}),
        (
            {"a/1.json": ONE, "a/2.json": TWO, "c.yaml": contract("c", 1, "schema: a/1.json")},
            {"a": ["1", "2"], "c": ["1"]},
        ),
        ({"a.json": schema(**{"$ref": "file://b.json#"}), "b.json": TWO}, {"a": ["1"], "b": ["1"]}),
    ],
)
def test_schemas_are_contracts_by_their_paths(tmp_path, files, expected):
    assert versions(write(tmp_path, files)) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a/1.yaml": ONE, "a/1.json": TWO}, "version 1 of 'a' is also in"),
        ({"a/1.yaml": contract("a", 1, "fields: []"), "a/2.json": ONE}, "would lack what"),
    ],
)
def test_a_schema_that_conflicts_with_another_version_is_refused(tmp_path, files, message):
    with pytest.raises(ContractError, match=message):
        load_histories(write(tmp_path, files))


@pytest.mark.parametrize(
    "text", [GARBAGE, schema(type="objekt", **{"$schema": "http://json-schema.org/draft-07/schema#"})]
)
def test_a_broken_schema_sets_aside_the_contract_of_its_folder(tmp_path, text):
    files = {"x/a/b/1.json": schema(**{"$id": "/a/b/1"}), "x/a/b/2.json": text, "x/c/1.json": ONE}

    assert list(load_contract_set(str(write(tmp_path, files)), DiskSources())) == ["c"]


@pytest.mark.parametrize("address", ["file://b.json", "file:b.json", "file://./b.json", "file://../s/b.json"])
def test_a_file_address_names_the_file_beside_the_schema(tmp_path, address):
    root = {"$id": "https://example.com/a", "$ref": f"{address}#/definitions/B"}
    write(tmp_path, {"s/a.json": json.dumps(root), "s/b.json": json.dumps({"definitions": {"B": json.loads(ONE)}})})

    checker = Checker(load_histories(tmp_path / "s/a.json")["a"].newest)

    assert [checker.check(value).valid for value in (b'{"a": 1}', b"{}")] == [True, False]


def test_a_stream_may_name_a_folder_of_schemas_by_its_path(tmp_path):
    files = {"x/a/b/1.json": schema(**{"$id": "/a/b/1"}), "x/c/1.json": ONE, "y/c/1.json": ONE, "y/d/1.json": ONE}
    write(tmp_path, files | {"y/d/2.json": GARBAGE})

    contracts = load_contract_set(str(tmp_path), DiskSources(), wanted={"x.a.b", "x/a/b", "b", "c", "y.d", "y/d"})

    assert sorted(contracts) == ["a.b", "b", "x.a.b", "x.c", "x/a/b", "y.c"]
