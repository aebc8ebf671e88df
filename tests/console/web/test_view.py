"""Whose streams a user gets as their contracts change."""

import pytest

from tests.quarantine.conftest import incident, new_incident
from tests.support.indexes import current, indexed
from tests.support.quarantines import PAYMENTS
from tests.support.waiting import wait_until
from validator.console.access import Grant, Right, User
from validator.console.web.view import UserView

__all__ = ["incident", "new_incident"]
pytestmark = pytest.mark.kafka

REFUNDS = "name: refunds\nversion: 1\nfields: [{name: id, type: integer}]\n"


def teams_that_see(index):
    def sees(team):
        user = User(team, team, (Grant(team, frozenset(Right), frozenset({team})),))
        return UserView(user, current(index), None, is_deliberate=True).streams

    return [team for team in ("billing", "treasury") if sees(team)]


def test_rights_go_to_the_newest_owner_and_end_with_the_contract(incident):
    (incident.folder / "refunds.yaml").write_text(REFUNDS)
    incident.write_contract(2, PAYMENTS.replace("team: billing", "team: treasury"))
    with indexed(incident, contract="payments", version="1") as index:
        assert (index.stream(incident.source).contracts[0].version, teams_that_see(index)) == ("1", ["treasury"])

        # The stream's problem now names other contracts, which this team may not know of.
        for name in ("1.yaml", "2.yaml"):
            (incident.folder / name).unlink()
        wait_until(lambda: "refunds" in current(index).stream(incident.source).problem)
        assert teams_that_see(index) == []


def test_owning_one_of_a_stream_s_contracts_gives_no_right_to_one_without_an_owner(incident):
    (incident.folder / "refunds.yaml").write_text(REFUNDS)
    with indexed(incident, type_header="type", types="paid=payments,refunded=refunds") as index:
        assert (index.stream(incident.source).owners, teams_that_see(index)) == (("billing",), [])
