"""Bruin's policy.yml."""

import pytest

from tests.support.bruin import PIPELINE
from tests.support.revisions import Repo, orders
from validator.lint import Source, lint_paths

OTHERS = {"raw.orders", "mart.customers", "mart.revenue", "mart.report", "mart.later"}


@pytest.fixture
def linted(tmp_path):
    def run(policy, files=PIPELINE):
        Repo(tmp_path).write({**files, "policy.yml": policy})
        return [it for it in lint_paths([str(tmp_path)]).findings if it.source is not Source.MEANING]

    return run


@pytest.mark.parametrize(
    ("rule", "failing"),
    [
        ("asset-has-owner", OTHERS - {"mart.revenue"}),
        ("asset-has-description", OTHERS),
        ("asset-has-columns", OTHERS - {"raw.orders", "mart.customers"}),
        ("asset-has-primary-key", OTHERS),
        ("asset-has-checks", OTHERS),
        ("asset-has-tags", OTHERS),
        ("asset-name-is-lowercase", set()),
        ("asset-name-is-schema-dot-table", set()),
        ("column-has-description", {"raw.orders", "mart.customers", "mart.orders"}),
    ],
)
def test_a_built_in_rule(linted, rule, failing):
    assert {it.contract for it in linted(f"rulesets: [{{name: std, rules: [{rule}]}}]")} == failing


def test_an_asset_without_columns_is_no_error(tmp_path):
    Repo(tmp_path).write(PIPELINE)
    assert lint_paths([str(tmp_path)]).findings == ()


def test_rules_about_names_and_tags_leave_other_contracts_alone(linted):
    rules = "asset-has-owner, asset-has-tags, asset-name-is-lowercase, asset-name-is-schema-dot-table"
    files = {"1.yaml": orders(1, name="Events"), "Orders.asset.yml": "{owner: a, tags: [b]}"}
    assert {(it.contract, it.rule) for it in linted(f"rulesets: [{{name: s, rules: [{rules}]}}]", files)} == {
        ("Events", "s/asset-has-owner"),
        ("Orders", "s/asset-name-is-lowercase"),
        ("Orders", "s/asset-name-is-schema-dot-table"),
    }


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        ("{path: .*/raw/.*}", {"raw.orders"}),
        ("{asset: mart}", set()),
        (r"{asset: 'mart\.c.*'}, {pipeline: shop}", {"mart.customers"}),
        ("{pipeline: other}", set()),
        ("{tag: crit}", {"mart.orders"}),
    ],
)
def test_a_selector(linted, selector, selected):
    policy = f"rulesets: [{{name: std, selector: [{selector}], rules: [column-has-description]}}]"
    assert {it.contract for it in linted(policy)} == selected


def test_a_simple_custom_rule_runs_and_any_other_is_left_to_bruin(linted):
    found = linted("""
custom_rules:
  - {name: marts, description: It is a mart, criteria: asset.Name startsWith 'mart.' or len(asset.Tags) > 0}
  - {name: three-parts, description: It has a layer, criteria: "len(split(asset.Name, '.')) == 3"}
rulesets: [{name: std, rules: [marts, three-parts, pipeline-has-retries]}]
""")
    assert {(it.rule, it.severity, it.contract) for it in found} == {
        ("std/marts", "error", "raw.orders"),
        ("std/three-parts", "info", None),
        ("std/pipeline-has-retries", "info", None),
    }


@pytest.mark.parametrize(
    ("ruleset", "said"),
    [
        ("rules: [asset-has-ownr]", "Did you mean 'asset-has-owner'?"),
        ("selector: [{path: '('}], rules: [asset-has-owner]", "'path' is not a regular expression"),
        ("selector: [{tags: a}], rules: [asset-has-owner]", "Did you mean 'tag'?"),
    ],
)
def test_a_mistake_is_refused(linted, ruleset, said):
    [finding] = linted(f"rulesets: [{{name: std, {ruleset}}}]")
    assert (finding.source, said in finding.text) == (Source.LOADING, True)
