import pytest

from validator.console.access import Grant, Right, User
from validator.console.settings import ConsoleSettings
from validator.console.web.sign_in import user_from

GRANTS = (
    Grant("readers", frozenset({Right.VIEW})),
    Grant("billing", frozenset({Right.REPLAY}), frozenset({"billing"})),
    Grant("shipping", frozenset({Right.UNMASK, Right.REPLAY}), frozenset({"shipping"})),
)


@pytest.mark.parametrize(
    ("groups", "owners", "rights"),
    [
        ([], ["billing"], ""),
        (["readers"], [], "view"),
        (["billing"], ["billing"], "view replay"),
        (["billing"], ["shipping"], ""),
        (["billing"], [], ""),
        (["billing"], ["billing", "shipping"], ""),
        (["billing", "shipping"], ["billing", "shipping"], "view replay"),
        (["readers", "shipping"], ["billing"], "view"),
    ],
)
def test_rights(groups, owners, rights):
    user = User("a", "a", tuple(grant for grant in GRANTS if grant.group in groups))
    assert [right for right in Right if user.may(right, owners)] == rights.split()


@pytest.mark.parametrize(
    ("claim", "claims", "groups"),
    [
        ("groups", {"groups": ["billing", "other", {}]}, ["billing"]),
        ("groups", {"groups": "billing"}, ["billing"]),
        ("groups", {"groups": "not-billing"}, []),
        ("groups", {}, []),
        ("realm_access.roles", {"realm_access": {"roles": ["readers"]}}, ["readers"]),
        ("https://example.com/groups", {"https://example.com/groups": ["readers"]}, ["readers"]),
    ],
)
def test_groups_come_from_the_named_claim(claim, claims, groups):
    user = user_from({"sub": "7", "email": "token", **claims}, ConsoleSettings(oidc_groups_claim=claim, grants=GRANTS))
    assert ([grant.group for grant in user.grants], user.name) == (groups, "token (7)")
