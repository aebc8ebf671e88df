"""Which declared fields a query reads. A question mark follows one that is only tested for null."""

from tests.support.audits import write_contract
from validator import load_contract
from validator.audit.warehouse.database import open_warehouse
from validator.audit.warehouse.query_fields import fields_read
from validator.contract.shape import dotted

CASES = {
    "select count(*) from orders": "",
    "select 1 from customers": None,
    'select min(o."TOTAL") from Orders o': "total",
    "select count(total), count(distinct fee) from orders where id is null": "id? total? fee",
    "select 1 from orders where total is null or total > 0": "total",
    "select 'total', interval 1 day from orders -- fee": "",
    "with recent as (select * from orders) select recent.fee from recent": "fee",
    "select status.lower() from orders": "status",
    "select address.zip from orders": "address address.zip",
    "select address['zip'] from orders": "address address.zip",
    "select items[1].sku from orders": "items items[] items[].sku",
    "select i.qty from orders, unnest(items) t(i)": "items items[] items[].qty",
    "select list_filter(items, lambda x: x.qty > 0) from orders": "items items[] items[].qty",
    "select c.total from orders o join customers c on c.id = o.customer": "customer",
    "select 1 from orders join customers using (id)": "id",
    "select 1 from customers where id in (select id from orders)": "id",
    "select min(columns('^(fee|total)$')) from orders": "total fee",
}


def test_the_fields_that_a_query_reads(tmp_path):
    shape = load_contract(write_contract("{type: uniqueness}", path=tmp_path / "orders.yaml")).shape
    found = {}
    with open_warehouse() as warehouse:
        warehouse.load_rows("customers", [{"id": 1, "total": 2}])
        for query in CASES:
            read = fields_read(warehouse, query, "orders", shape)
            found[query] = None if read is None else " ".join(dotted(it) + "?" * (not read[it]) for it in read)
    assert found == CASES
