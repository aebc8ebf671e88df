import re

import pytest

from tests.support.paths import ROOT
from validator.console.settings import KEYS, load_console_settings
from validator.errors import UsageError

OIDC = "console: {oidc_issuer: 'https://login.example.com', oidc_client_id: console}\n"
MANUAL = (ROOT / "docs/reference/console.md").read_text()


@pytest.fixture
def load(tmp_path):
    def run(text, host="127.0.0.1", **variables):
        (tmp_path / "gate.yaml").write_text(text)
        return load_console_settings(str(tmp_path / "gate.yaml"), variables, host, 0)

    return run


def test_the_manuals_example_loads_and_it_names_every_setting(load):
    settings = load(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1], "0.0.0.0", OIDC_SECRET="open-sesame")

    assert [(grant.group, grant.owners) for grant in settings.grants][:2] == [
        ("platform", None),
        ("checkout-dev", {"checkout"}),
    ]
    assert "open-sesame" not in repr(settings)
    assert [key for key in KEYS if f"`{key}`" not in MANUAL] == []


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example.com"])
def test_an_address_beyond_loopback_needs_a_way_to_sign_in(load, host):
    with pytest.raises(UsageError, match="nothing says who may sign in"):
        load("", host, VALIDATOR_CONSOLE_TOKEN="")
    with pytest.raises(UsageError, match="needs `url`"):
        load(OIDC, host)
    assert load("", host, VALIDATOR_CONSOLE_TOKEN="given\n").token == "given"


MISTAKES = {
    "Did you mean 'owners'": OIDC + "access: [{group: a, allow: view, owner: b}]",
    "`owners` needs a name": OIDC + "access: [{group: a, allow: view, owners: }]",
    "`owners` needs a name,": OIDC + "access: [{group: a, allow: view, owners: []}]",
    "no right 'reply'": OIDC + "access: [{group: a, allow: [reply]}]",
    "needs one `group`": OIDC + "access: [{allow: [view]}]",
    "not a list of groups": OIDC + "access: [a]",
    "only OpenID Connect can name": "access: [{group: a, allow: view}]",
    "needs `oidc_issuer`": "console: {oidc_client_id: a}",
    "It needs https": OIDC.replace("https", "http"),
    "with no path": "console: {url: 'https://example.com/console'}",
    "Did you mean 'session_lifetime'": "console: {session_life: 1h}",
    "such as 30m": "console: {session_lifetime: 0s}",
    "without spaces": "console: {token: open sesame}",
}


@pytest.mark.parametrize("complaint", MISTAKES)
def test_mistakes_are_refused(load, complaint):
    with pytest.raises(UsageError) as refusal:
        load(MISTAKES[complaint])
    assert complaint in str(refusal.value)
    assert "sesame" not in str(refusal.value)
