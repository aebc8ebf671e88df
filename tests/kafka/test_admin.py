from concurrent.futures import Future
from threading import Event
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError
from confluent_kafka.admin import ConsumerGroupListing, ListConsumerGroupsResult

from validator.errors import InfrastructureError
from validator.kafka.admin import Admin


def admin_whose_first_listing_has(code):
    """A real broker gives such an error only in the moment after it starts, so the client's answers are made up."""
    groups = [ConsumerGroupListing(name, False) for name in ("one", "two")]
    answers = [ListConsumerGroupsResult(groups[:1], [KafkaError(code)]), ListConsumerGroupsResult(groups, [])]

    def list_consumer_groups(**_):
        answer = Future()
        answer.set_result(answers.pop(0))
        return answer

    client = SimpleNamespace(list_consumer_groups=list_consumer_groups)
    return Admin(SimpleNamespace(admin=lambda: client, stream=SimpleNamespace(source="raw"), explain=str), Event())


@pytest.mark.parametrize("code", [KafkaError.COORDINATOR_LOAD_IN_PROGRESS, KafkaError.COORDINATOR_NOT_AVAILABLE])
def test_the_groups_are_listed_again_while_a_coordinator_loads(code):
    assert admin_whose_first_listing_has(code).group_names() == ["one", "two"]


def test_a_listing_that_lacks_a_broker_is_not_taken_for_all_groups():
    with pytest.raises(InfrastructureError, match="cannot list the groups"):
        admin_whose_first_listing_has(KafkaError.UNKNOWN).group_names()
