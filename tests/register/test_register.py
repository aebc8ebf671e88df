import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.paths import CONTRACTS
from tests.support.registries import Registry, write_version
from validator import Validator

NOTE = "{name: note, type: string}"
SHORT_NOTE = "{name: note, type: string, constraints: {max_length: 5}}"
SIGNED = "acknowledge: [{change: field_removed, field: note, reason: unused}]\n"
NO_CHECK = "compatibility: none\n"
FOLDER = ("--registry", "registry")


def outcomes(run):
    return [(it["name"], it["version"], it["outcome"]) for it in run.json()["versions"]]


def states(run):
    return {it["version"]: it["state"] for it in run.json()["versions"]}


def test_a_version_is_registered_once_and_never_changes(validator, registry):
    flags = [*registry.flags, "--format", "json"]
    first = write_version("contracts", 1)
    assert outcomes(validator("register", "contracts", *flags, "--author", "ci")) == [("orders", "1", "registered")]

    write_version("contracts", "1.1", NOTE)
    first.write_text("# A comment changes nothing.\n" + first.read_text())
    again = validator("register", "contracts", *flags)
    assert (again.code, outcomes(again)) == (0, [("orders", "1", "unchanged"), ("orders", "1.1", "registered")])

    edited = validator("register", write_version("contracts", "1.0.0", NOTE), *flags)
    assert (edited.code, outcomes(edited)) == (1, [("orders", "1.0.0", "refused")])
    assert "was registered with other content, by ci" in edited.json()["errors"][0]

    listed = validator("versions", "orders", *flags).json()["versions"]
    assert [(it["version"], it["state"]) for it in listed] == [("1", "active"), ("1.1", "current")]
    assert (listed[0]["author"], listed[0]["digest"]) == ("ci", again.json()["versions"][0]["digest"])


def test_a_withdrawn_version_counts_for_nothing_and_stays_on_record(validator, registry):
    write_version("contracts", 1)
    write_version("contracts", 2, NOTE, more="min_version: 1\n")
    validator("register", "contracts", *registry.flags)

    withdrawal = ("withdraw", "orders", "2.0", "--reason", "too \x1b[2Jearly", "--author", "oncall", *registry.flags)
    assert "Withdrew orders 2. The newest version is now 1." in validator(*withdrawal).out
    assert "already withdrawn, by oncall" in validator(*withdrawal).out
    assert registry.read()["orders"].newest.version == "1"
    assert re.search(r"withdrawn by oncall at \S+: too \\x1b\[2Jearly", validator("versions", *registry.flags).out)

    # The next run of the same pipeline does not bring it back, and it is no baseline: 1.1 may lack its field.
    write_version("contracts", "1.1")
    run = validator("register", "contracts", *registry.flags, "--format", "json")
    assert [outcome for _, _, outcome in outcomes(run)] == ["unchanged", "registered", "withdrawn"]
    assert registry.read()["orders"].newest.version == "1.1"


@pytest.mark.parametrize(
    ("old", "fields", "new", "flags", "code", "said"),
    [
        ("", [], "", [], 1, "field_removed"),
        ("", [], SIGNED, [], 0, "signed off"),
        ("", [SHORT_NOTE], "", ["--immediately"], 1, "breaking"),
        ("", [NOTE, "{name: tip, type: number}"], "", ["--strict"], 1, "breaking"),
        (NO_CHECK, [SHORT_NOTE], NO_CHECK, [], 1, "version 2 is stricter than 1"),
        (NO_CHECK, [SHORT_NOTE], NO_CHECK, ["--immediately"], 0, "Added 1 version"),
        (NO_CHECK, [SHORT_NOTE], f"{NO_CHECK}effective_from: 2999-01-01T00:00:00Z", [], 0, "Added 1 version"),
        (NO_CHECK, [SHORT_NOTE], f"{NO_CHECK}effective_from: 2020-01-01T00:00:00Z", [], 0, "has passed"),
        (NO_CHECK, [NOTE], f"{NO_CHECK}quality: [{{type: uniqueness, column: id}}]", [], 1, "quarantines by"),
    ],
)
def test_what_a_new_version_must_pass(validator, old, fields, new, flags, code, said):
    validator("register", write_version("contracts", 1, NOTE, more=old), *FOLDER)
    run = validator("register", write_version("contracts", 2, *fields, more=new), *FOLDER, *flags)
    assert (run.code, said in run.out) == (code, True), run.out
    assert len(Registry("registry").read()["orders"].versions) == 2 - code


def test_one_refusal_keeps_all_out(validator):
    write_version("contracts", 1, name="customers")
    write_version("contracts", 1, NOTE)
    write_version("contracts", 2)
    assert validator("register", "contracts", *FOLDER).code == 1
    assert not Path("registry").exists()


def test_a_version_below_the_newest_is_refused(validator):
    validator("register", write_version("contracts", 2), *FOLDER)
    run = validator("register", write_version("contracts", 1), *FOLDER)
    assert (run.code, "version_inserted" in run.out) == (1, True)


def test_policy_holds_for_new_versions_only(validator):
    validator("register", write_version("contracts", 1), *FOLDER)
    rule = "{name: owned, check: \"contract.owner.team != ''\", message: it has no owner}"
    Path("contracts/policy.yaml").write_text(f"rulesets: [{{name: all, rules: [{rule}]}}]")
    assert validator("register", "contracts", *FOLDER).code == 0
    write_version("contracts", 2)
    run = validator("register", "contracts", *FOLDER)
    assert (run.code, "all/owned" in run.out) == (1, True)


def test_the_state_of_each_version(validator):
    for version, more in {1: "", 2: "", 3: "", 4: "effective_from: 2999-01-01T00:00:00Z\nmin_version: 2\n"}.items():
        signed = "acknowledge: [{change: min_version_raised, reason: old, approved_by: platform}]" if more else ""
        write_version("contracts", version, more=more + signed)
    assert (run := validator("register", "contracts", *FOLDER)).code == 0, run.out
    listed = states(validator("versions", *FOLDER, "--format", "json"))
    assert listed == {"1": "retired", "2": "active", "3": "current", "4": "pending"}


ADDRESS = {"type": "record", "name": "Address", "fields": [{"name": "zip", "type": "int"}]}
REFERRING = {
    "json-schema": (
        {
            "orders/1.yaml": "name: orders\nversion: 1\nschema: ../schemas/order.json",
            "schemas/order.json": '{"properties": {"address": {"$ref": "../../common/address.json"}}}',
            "../common/address.json": '{"properties": {"zip": {"type": "integer"}}}',
        }
    ),
    "avro": {
        "orders/1.yaml": "name: orders\nversion: 1\nschema: order.avsc",
        "orders/order.avsc": json.dumps({**ADDRESS, "name": "O", "fields": [{"name": "address", "type": "Address"}]}),
        "orders/Address.avsc": json.dumps(ADDRESS),
    },
    "protobuf": {
        "orders/1.yaml": "name: orders\nversion: 1\nschema: order.proto#O",
        "orders/order.proto": 'syntax = "proto3"; import "common/a.proto"; message O { A address = 1; }',
        "common/a.proto": 'syntax = "proto3"; message A { int32 zip = 1; }',
    },
}


@pytest.mark.parametrize("files", REFERRING.values(), ids=REFERRING)
def test_a_version_needs_none_of_its_files_afterwards(validator, files, tmp_path):
    digests = set()
    for folder, encoding, newline in (("one/contracts", "utf-8", "\n"), (tmp_path / "two/contracts", "utf-16", "\r\n")):
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding, newline=newline)
        run = validator("register", f"{folder}/orders/1.yaml", "--registry", f"r-{encoding}", "--format", "json")
        digests.add(run.json()["versions"][0]["digest"])
        shutil.rmtree(Path(folder).parent)
    assert len(digests) == 1
    checker = Validator(Registry("r-utf-16").read()["orders"].newest)
    assert [checker.validate({"address": {"zip": zip_code}}).valid for zip_code in (1, "x")] == [True, False]


def test_a_path_that_cannot_be_carried_along_is_refused(validator, tmp_path):
    (tmp_path / "order.json").write_text('{"type": "object", "required": ["id"]}')
    Path("1.yaml").write_text(f"name: orders\nversion: 1\nschema: {tmp_path}/order.json")
    run = validator("register", "1.yaml", *FOLDER)
    assert (run.code, "relative paths" in run.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("register contracts", "no registry is named"),
        ("register contracts --registry contracts", "is not a registry"),
        ("register contracts --registry contracts/orders/1.yaml", "this is a file"),
        ("register contracts --registry kafka:contracts", "Give --bootstrap-servers"),
        ("register missing.yaml --registry registry", "no such file"),
        ("versions --registry missing", "no such folder"),
        ("versions ordres --registry registry", "Did you mean 'orders'?"),
        ("withdraw orders 7 --reason x --registry registry", "Use one of: 1."),
        ("withdraw orders 1 --reason x --registry registry", "the only one of 'orders' in force"),
        ("withdraw orders 1 --reason ' ' --registry registry", "the reason is empty"),
    ],
)
def test_a_mistake_is_named(validator, arguments, said):
    validator("register", write_version("contracts", 1), *FOLDER)
    run = validator(*shlex.split(arguments))
    assert (run.code, said in run.err) == (2, True), run.err


def test_the_gates_settings_name_the_registry(validator, registry):
    servers = registry.connection.bootstrap_servers if registry.connection else "127.0.0.1:9"
    Path("gate.yaml").write_text(f"bootstrap_servers: {servers}\ncontracts: {registry.location}\nsource: orders.raw")
    assert validator("register", CONTRACTS, "--config", "gate.yaml").code == 0
    assert "orders" in registry.read()


def test_what_a_consumers_sql_read_is_kept_with_the_version(validator):
    first = write_version("contracts", 1, NOTE, more="consumers: [{name: report, sql: report.sql}]")
    first.with_name("report.sql").write_text("select note from orders")
    validator("register", first, *FOLDER)
    shutil.rmtree("contracts")
    assert Registry("registry").read()["orders"].newest.consumers[0].reads == ("note",)

    run = validator("register", write_version("contracts", 2), *FOLDER, "--format", "json")
    assert (run.code, [it["name"] for it in run.json()["check"]["contracts"][0]["affected"]]) == (1, ["report"])


def test_a_registered_contract_downstream_is_named(validator):
    derived = write_version("contracts", 1, name="sales", more="upstream: {contract: orders, fields: [note]}")
    assert validator("register", write_version("contracts", 1, NOTE), derived, *FOLDER).code == 0
    run = validator("register", write_version("contracts", 2), *FOLDER, "--format", "json")
    assert [it["name"] for it in run.json()["check"]["contracts"][0]["affected"]] == ["sales"]


def test_a_sign_off_copied_from_the_registered_version_admits_nothing(validator):
    signed = "acknowledge: [{change: constraint_tightened, field: note, reason: Notes are short}]\n"
    for number, length, more, code in ((1, 64, "", 0), (2, 40, signed, 0), (3, 4, signed, 1)):
        path = write_version("contracts", number, SHORT_NOTE.replace("5", str(length)), more=more)
        run = validator("register", path, *FOLDER, "--immediately")
        assert run.code == code
    assert "carried over from version 2" in run.out + run.err


def test_schemas_keep_the_name_and_version_of_their_paths_in_a_registry(validator):
    Path("schemas/shop/orders").mkdir(parents=True)
    for version in ("1.0.0", "1.1.0"):
        schema = {"$id": f"/shop/orders/{version}", "type": "object", "required": ["id"]}
        Path(f"schemas/shop/orders/{version}.json").write_text(json.dumps(schema))

    assert validator("register", "schemas", *FOLDER).code == 0

    with Registry("registry").reader() as reader:
        assert [it.version for it in reader.read()["shop.orders"].active] == ["1.0.0", "1.1.0"]
