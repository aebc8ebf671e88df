"""Each workload must hold just the faults that it plants, and be routed alike with and without the fast paths."""

import json
from random import Random

import pytest

from benchmarks.workloads import WORKLOADS
from tests.support.contracts import faults
from tests.support.framed import known
from tests.support.gates import message
from tests.support.mutations import mutated
from tests.support.twins import RouterTwins
from validator.loaders.folder import load_histories
from validator.settings.model import StreamSettings
from validator.streams.validators import validator_for

KEY = b"customer-1"


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WORKLOADS if name not in ("json-clean", "json-lone")])
def test_the_planted_fault_is_all_that_is_found_and_damage_gets_the_same_result_on_each_path(name, tmp_path):
    workload, schemas, random = WORKLOADS[name], None, Random(1)
    histories = load_histories(workload.write_contract(tmp_path))
    if (schema := workload.writer_schema) is not None:
        schemas = known(json.loads(schema.read_text()) if schema.suffix == ".avsc" else schema.read_text())
    stream = StreamSettings(source="raw", valid="good", quarantine="bad", **workload.settings())
    twins, events = RouterTwins(lambda: validator_for(stream, histories, schemas)), list(workload.events(1500))

    verdicts = [twins.validator.validate(KEY, value, None, 1).verdict for value, _ in events]
    assert list(map(faults, verdicts)) == [[fault] if fault else [] for _, fault in events]
    assert name == "wikimedia" or len({fault for _, fault in events}) > 4

    assert twins.agree_on([message(value, key=KEY) for value, _ in events]) > 1450
    assert twins.agree_on([message(mutated(value, random), key=KEY) for value, _ in events]) > 0
