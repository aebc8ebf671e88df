"""A draft from a dbt properties file."""

from pathlib import Path

import pytest

from validator import Validator
from validator.errors import UsageError

SCHEMA = """
version: 2
sources:
  - name: shop
    tables:
      - name: payments
        columns: [{name: id, data_type: bigint, constraints: [{type: primary_key}]}]
models:
  - name: empty
  - name: orders
    description: One row for each order.
    config: {meta: {owner: checkout}}
    data_tests:
      - dbt_utils.unique_combination_of_columns: {combination_of_columns: [customer_id, STATUS], severity: warn}
    columns:
      - {name: id, data_type: int64, description: "{{ doc('id') }}", tests: [unique, not_null]}
      - name: status
        data_tests:
          - accepted_values: {arguments: {values: [paid, NO]}}
          - not_null: {config: {where: id > 9}}
      - name: customer_id
        data_type: varchar(20)
        tests:
          - relationships: {to: ref('customers'), field: id}
          - not_null: {config: {severity: warn}}
      - name: total
        data_type: numeric(10, 2)
        tests: [{dbt_utils.accepted_range: {min_value: 0, inclusive: false}}, is_even]
      - {name: email, data_type: text}
"""


@pytest.fixture
def schema(tmp_path):
    (tmp_path / "schema.yml").write_text(SCHEMA)


def test_columns_and_tests_become_fields_and_checks(init, schema):
    contract, text = init("schema.yml#orders")
    assert (contract.name, contract.owner.team, contract.primary_key) == ("orders", "checkout", ("id",))
    assert [(it.name, it.severity) for it in contract.quality] == [
        ("uniqueness_customer_id_status", "warning"),
        ("uniqueness_id", "error"),
        ("referential_integrity_customer_id", "error"),
        ("completeness_customer_id", "warning"),
    ]
    events = [{"id": 1, "status": "NO", "total": 0.5}, {"id": 1}, {}, {"id": 1, "status": "new"}, {"id": 1, "total": 0}]
    assert [Validator(contract).validate(it).valid for it in events] == [True, True, False, False, False]
    assert contract.shape.fields["email"].pii
    assert "could not be carried over: not_null on status; is_even on total." in text
    assert "doc(" not in text


@pytest.mark.parametrize("arguments", [["schema.yml#shop.payments"], ["schema.yml", "--name=payments"]])
def test_a_source_table_is_picked_by_its_name(init, schema, arguments):
    contract, _ = init(*arguments)
    assert (contract.name, contract.primary_key) == ("payments", ("id",))


def test_the_only_table_names_the_draft(init):
    Path("schema.yml").write_text("models: [{name: users, columns: [{name: id}]}]")
    assert init("schema.yml")[0].name == "users"


@pytest.mark.parametrize(
    ("text", "sample", "said"),
    [
        (SCHEMA, "schema.yml", "2 tables with columns: orders, shop.payments. Pick one, as in schema.yml#orders"),
        (SCHEMA, "schema.yml#order", "Did you mean 'orders'?"),
        ("models: [{name: users}]", "schema.yml", "no table here lists its columns"),
    ],
)
def test_a_file_that_gives_no_one_table_is_refused(init, text, sample, said):
    Path("schema.yml").write_text(text)
    with pytest.raises(UsageError, match=said):
        init(sample)
