"""`check` applies the policy to the contracts that changed."""

import json

import pytest

from tests.support.revisions import Repo, orders, run_check
from validator.errors import ContractError

POLICY = "rulesets: [{name: basics, rules: [has-owner, {name: has-description, severity: warning}]}]"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    repo = Repo(tmp_path)
    repo.commit({"contracts/policy.yaml": POLICY, "contracts/orders/1.yaml": orders(1)})
    monkeypatch.chdir(tmp_path)
    return repo


def checked(*arguments):
    run = run_check(*arguments, "--format=json")
    contracts = json.loads(run.stdout)["contracts"]
    breaches = [
        (it["file"], it["message"]) for c in contracts for it in c["findings"] if it["change"] == "policy_violated"
    ]
    return run.exit_code, breaches, [note for it in contracts for note in it["notes"]]


@pytest.mark.parametrize("arguments", [["--base=HEAD"], ["contracts/orders/1.yaml", "contracts/orders/2.yaml"]])
def test_a_breach_fails_and_cannot_be_signed_off(repo, arguments):
    entry = "acknowledge: [{change: policy_violated, field: basics/has-owner, reason: Later}]"
    repo.write({"contracts/orders/2.yaml": orders(2, more=entry)})
    said = "It breaks the policy rule 'basics/has-owner': it has no owner. Add 'owner' ('team' in ODCS)."
    assert checked(*arguments)[:2] == (1, [("contracts/orders/2.yaml", said)])


def test_a_warning_is_a_note_and_an_unchanged_contract_is_left_alone(repo):
    repo.write({"contracts/refunds/1.yaml": orders(1, more="owner: finance", name="refunds")})
    note = "Policy warning from 'basics/has-description': it has no description. Add 'description'."
    assert checked("--base=HEAD") == (0, [], [note])


def test_only_the_newest_version_must_meet_it(repo):
    repo.write({"contracts/orders/2.yaml": orders(2), "contracts/orders/3.yaml": orders(3, more="owner: checkout")})
    assert checked("--base=HEAD")[:2] == (0, [])


def test_a_named_policy_replaces_the_nearest_and_must_load(repo):
    repo.write({"contracts/orders/2.yaml": orders(2), "lax.yaml": "rulesets: [{name: lax, rules: [has-fields]}]"})
    assert checked("--base=HEAD", "--policy=lax.yaml") == (0, [], [])
    with pytest.raises(ContractError, match="no such file"):
        checked("--base=HEAD", "--policy=missing.yaml")
