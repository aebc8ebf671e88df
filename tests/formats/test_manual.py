"""The contracts on the pages about framing and envelopes check the event inside."""

import re

import pytest

from tests.support.contracts import faults
from tests.support.manual import page
from validator import Validator, load_contract

PAYMENT = '{"type": "record", "name": "Payment", "fields": [{"name": "cents", "type": "long"}]}'


@pytest.mark.parametrize(
    ("name", "value", "fault"),
    [
        ("schema-registry", b"\x00\x00\x00\x00\x07\x00", ("range", "/cents")),
        ("envelopes", b'{"op": "u", "after": {"id": 1}}', ("required", "/email")),
    ],
)
def test_the_example_finds_a_fault(tmp_path, name, value, fault):
    [example] = re.findall(r"```yaml\n(.*?)```", page(f"reference/{name}.md"), re.DOTALL)
    (tmp_path / "1.yaml").write_text(example)
    (tmp_path / "payment.avsc").write_text(PAYMENT)
    validator = Validator(load_contract(tmp_path / "1.yaml"), schemas={7: str(tmp_path / "payment.avsc")})
    assert faults(validator.validate(value)) == [fault]
