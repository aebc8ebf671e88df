import re
from pathlib import Path

import pytest

from tests.support.contracts import ORDERS
from tests.support.odcs import document
from tests.support.paths import ROOT
from validator import ContractError, load_contract
from validator.lint import apply_policy, lint_paths
from validator.lint.policy import metadata
from validator.lint.policy_file import BUILT_IN, METADATA
from validator.validation.fields.shape_check import ShapeCheck

FROZEN = Path(__file__).with_name("policy_1.yaml").read_text()
FIELDS = "fields: [{name: a, type: string}]\n"
PERSONAL = "fields: [{name: a, type: string, pii: true}]\n"
OWNED = "owner: checkout\ndescription: Orders.\n"
NEEDS_OWNER = "rulesets: [{name: basics, rules: [has-owner]}]"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text, version=None):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text if version is None else f"name: orders\nversion: {version}\n{text}")

    return write


def found(*paths, policy=None):
    return [f"{it.severity} {it.rule}" for it in lint_paths(paths, policy).findings]


GOLD = ["warning gold/has-primary-key", "warning gold/has-checks", "info gold/has-consumers"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (OWNED + PERSONAL, []),
        (FIELDS, ["error basics/has-owner", "warning basics/has-description"]),
        (OWNED + "additional_fields: reject", ["error basics/has-fields"]),
        (OWNED + FIELDS + "x-tier: bronze", []),
        (OWNED + FIELDS + "x-tier: gold", GOLD),
        (OWNED + PERSONAL + "x-tier: gold", [*GOLD, "error gold/closed"]),
        (OWNED + FIELDS + "x-tier: gold\nprimary_key: a\nquality: {type: uniqueness}\nconsumers: crm", []),
    ],
)
def test_the_frozen_policy_gives_the_findings_it_always_has(write, body, expected):
    write("contracts/policy.yaml", FROZEN)
    write("contracts/orders/1.yaml", body, 1)
    assert found("contracts") == found("contracts/orders/1.yaml") == expected


def test_only_the_newest_version_is_checked(write):
    write("c/policy.yaml", NEEDS_OWNER)
    write("c/9.yaml", FIELDS, "1.9")
    write("c/10.yaml", OWNED + FIELDS, "1.10")
    assert (found("c"), found("c/9.yaml")) == ([], ["error basics/has-owner"])


def test_the_nearest_policy_governs_unless_one_is_named(write):
    write("c/policy.yaml", NEEDS_OWNER)
    write("c/legacy/policy.yml", "rulesets: []")
    write("c/legacy/1.yaml", FIELDS, 1)
    write("c/strict.yaml", "version: 1\nrulesets: [{name: strict, rules: [has-checks]}]")
    assert (found("c"), found("c", policy="c/strict.yaml")) == ([], ["error strict/has-checks"])


def test_a_policy_outside_the_repository_or_for_kubernetes_is_not_ours(write):
    write("policy.yaml", NEEDS_OWNER)
    write("repo/.git/HEAD", "")
    write("repo/policy.yaml", "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy")
    write("repo/c/1.yaml", FIELDS, 1)
    assert found("repo/c") == []


def test_a_selector_sees_the_domain_of_an_odcs_document(write):
    write(
        "policy.yaml", NEEDS_OWNER.replace("rules:", "selector: \"contract.extensions['x-domain'] == 'shop'\", rules:")
    )
    write("c.yaml", document("{name: a}", rest="domain: shop"))
    assert [it.text for it in lint_paths(["c.yaml"]).findings] == [
        "contract 'orders': it has no owner. Add 'owner' ('team' in ODCS)."
    ]


@pytest.mark.parametrize("key", ["selector", "check"])
def test_a_rule_that_cannot_be_evaluated_fails(write, key):
    keys = {"selector": "'true'", "check": "'true'", key: "\"contract.extensions['x-tier'] == 1\""}
    write(
        "policy.yaml",
        f"rulesets: {{name: s, rules: {{name: r, selector: {keys['selector']}, check: {keys['check']}}}}}",
    )
    write("1.yaml", FIELDS, 1)
    (finding,) = lint_paths(["1.yaml"]).findings
    assert (finding.severity, "could not be evaluated" in finding.text) == ("error", True)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("version: 2\nnews: true", "policy.yaml:1: policy: this release reads only version 1"),
        ("rules: [has-owner]", "Put them in a ruleset"),
        ("version: 1", "'rulesets' is missing"),
        ("rulesets: [{name: s}]", "it has no rules"),
        ("rulesets:\n- {name: s, rules: [has-ownr]}", "policy.yaml:2: rule 'has-ownr': it is not built in"),
        ("rulesets: [{name: s, severity: eror, rules: has-owner}]", "Did you mean 'error'?"),
        ("rulesets: [{name: s, rules: [has-owner, has-owner]}]", "the name is already used"),
        ("rulesets: [{name: s, rules: {name: has-owner, check: 'true'}}]", "a built-in rule has this name"),
        ("rulesets: [{name: s, rules: {name: r, check: contract.ownr.team != ''}}]", "owner"),
        ("rulesets: [{name: s, rules: {name: r, check: contract.name}}]", "in 'check', its result"),
        ("rulesets: [{name: s, rules: {name: r, check: contract.grain != null}}]", "Metadata is never null"),
        ("rulesets: [{name: s, rules: {name: r, check: has(contract.owner)}}]", "always true of 'owner'"),
        ("rulesets: [{name: s, rules: {name: r, check: 'contract.fields.all(f, has(f.unit))'}}]", "always true"),
        ("rulesets: [{name: s, selector: orders, rules: has-owner}]", "Write CEL over 'contract'"),
    ],
)
def test_a_bad_policy_is_refused_with_its_hint(write, policy, message):
    write("policy.yaml", policy)
    write("1.yaml", FIELDS, 1)
    with pytest.raises(ContractError, match=re.escape(message)):
        apply_policy([load_contract("1.yaml")])
    assert found("1.yaml") == found("policy.yaml") == ["error invalid"]


def test_a_caller_is_stopped_by_errors_and_handed_the_rest(write):
    write("policy.yaml", FROZEN)
    write("1.yaml", FIELDS, 1)
    write("2.yaml", FIELDS + "owner: checkout", 2)
    with pytest.raises(ContractError, match=r"^1\.yaml:1: policy basics/has-owner: contract 'orders': it has no owner"):
        apply_policy([load_contract("1.yaml")])
    assert [problem.message for problem in apply_policy([load_contract("2.yaml")])] == [
        "policy basics/has-description: contract 'orders': say what the events are"
    ]


@pytest.mark.parametrize("path", [ORDERS, ROOT / "tests/loaders/format_1.yaml"], ids=lambda path: path.name)
def test_rules_are_given_the_metadata_that_they_are_checked_against(path):
    given = metadata(load_contract(path))
    assert ShapeCheck(METADATA, json_values=True).passes(given)
    assert given.keys() == METADATA.fields.keys()
    for name in ("fields", "rules", "quality", "consumers"):
        assert all(item.keys() == METADATA.fields[name].element.fields.keys() for item in given[name])


def test_the_manual_names_every_built_in_rule_and_all_metadata():
    words = {*BUILT_IN, *(path[-1] for path, _ in METADATA.walk())} - {"[]"}
    assert words - set(re.findall(r"`([\w-]+)`", (ROOT / "docs/reference/lint.md").read_text())) == set()
