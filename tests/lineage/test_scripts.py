"""The fields that SQL uses, construct by construct."""

import pytest

from validator.contract.shape import EACH, dotted
from validator.lineage.origins import Fields
from validator.lineage.scripts import script_uses

PATHS = [("id",), ("Total",), ("status",), ("address",), ("address", "zip"), ("address", "city"), ("items",)]
PATHS += [("items", EACH), ("items", EACH, "sku"), ("items", EACH, "qty"), ("tags",), ("tags", EACH)]
ALL = "id Total status address items tags"

CASES = [
    ("select total from orders", "Total"),
    ('SELECT O."TOTAL" AS status FROM db.Shop.Orders o', "Total"),
    ("select shop.orders.id from shop.orders", "id"),
    ("select count(*) from orders", ""),
    ("select 'total' as status, _loaded_at from orders -- id", ""),
    ("select * from orders", ALL),
    ("select o.* from orders o join other x on true", ALL),
    ("select x.* from orders o join other x on x.total = o.id", "id"),
    ("with a as (select * from orders), b as (select id as n from a) select * from b", "id"),
    ("with a as (select id, total from orders) select id from a", "id Total"),
    ("with orders as (select id from shop.orders) select * from orders", "id"),
    ("with a(x, y) as (select address, 1 from orders) select x.zip from a", "address.zip"),
    ("select n from (select * exclude (status) rename (id as n) from orders)", "id status"),
    ("select id from (select * replace (1 as status) from orders)", "id status"),
    ("select 1 from orders where status = 'a' group by id having sum(total) > 0", "status id Total"),
    ("select id as total from orders order by total", "id"),
    ("select 1 as status from orders order by status || 'x'", "status"),
    ("select total.round(id), address.zip.upper() from orders", "Total id address.zip"),
    ("select id from orders o for update of o", "id"),
    ("select id as n, n + 1 from orders order by total", "id Total"),
    ("select sum(1) over w from orders window w as (partition by status order by id)", "status id"),
    ("select distinct on (status) id from orders", "status id"),
    ("select count(*) from (select distinct * from orders)", ALL),
    ("select 1 from orders join other using (id)", "id"),
    ("select 1 from (orders o join other x on o.id = x.id)", "id"),
    ("select 1 from (select * from orders) a join (select 1 as n) b on n = total", "Total"),
    ("select 1 from other x where exists (select * from orders o where o.id = x.total)", "id"),
    ("select 1 from orders o where exists (select 1 from (select 1 as n) where n = total)", "Total"),
    ("select 1 from orders where status in (select id from other)", "status"),
    ("select n from orders o, lateral (select o.total as n) as l", "Total"),
    ("select a.zip from (select null as a union all select address from orders)", "address address.zip"),
    ("select id from (select * from orders union all by name select * from other)", "id"),
    ("select id from orders except select total from orders order by 1", "id Total"),
    (
        "with recursive r(a, b) as (select id, 0 from orders union all select b, a from r) select b from r",
        "id",
    ),
    ("select * from orders join (values (1, 2)) v(a, b) on a = id", ALL),
    ("select to_json(o) from orders o", ALL),
    ("select hash(*) from orders", ALL),
    ("select address.zip, o.address['city'] from orders o", "address.zip address.city"),
    ("select (address).zip, struct_extract(address, 'city') from orders", "address.zip address.city"),
    ("select a.zip from (select address as a from orders)", "address.zip"),
    ("select address, address.zip from orders", "address address.zip"),
    ("select zip from (select address.* from orders)", "address.zip"),
    ("select address ->> '$.zip', json_extract(items, '$[0].sku') from orders", "address.zip items[].sku"),
    ("select coalesce(address -> 'zip', '0') from orders", "address.zip"),
    ("select address #>> '{zip}' from orders", "address.zip"),
    ("select address:zip::string from orders", "address.zip"),
    ("select address.unheard_of from orders", "address"),
    ("select address_zip from orders", "address.zip"),
    ("select payload ->> 'total' from orders", "Total"),
    ("with a as (select payload::json as p from orders) select p -> 'address' ->> 'zip' from a", "address.zip"),
    ("select items[1].sku, items[id].qty, tags['a'] from orders", "items[].sku items[].qty id tags[]"),
    ("select i.sku from orders, unnest(items) as t(i)", "items[].sku"),
    ("select i.qty from (select unnest(items) as i from orders)", "items[].qty"),
    ("select count(*) from orders, unnest(items)", "items"),
    ("select i.sku from `p.d.orders` o, o.items i", "items[].sku"),
    ("select sku from `p.d.orders`, unnest(items)", "items[].sku"),
    ("select i.sku from `orders` lateral view explode(items) e as i", "items[].sku"),
    ("select f.value:sku from orders, lateral flatten(input => items) f", "items[].sku"),
    ("select e ->> 'sku' from orders, jsonb_array_elements(items) e", "items"),
    ("select list_transform(items, total -> total.qty) from orders", "items"),
    ("select top 5 [total] from [dbo].[orders]", "Total"),
    (
        "create view v as select id from orders; insert into t select total from orders; drop table u; -- end",
        "id Total",
    ),
    ("with a as (select id from orders) insert into t select * from a", "id"),
    (" union all ".join(["select id from orders"] * 600), "id"),
    ("select 1 from orders where " + " or ".join(["id = 1"] * 2000), "id"),
]


def uses_of(sql, table="orders"):
    return script_uses(sql, table, Fields(PATHS))


@pytest.mark.parametrize(("sql", "fields"), CASES, ids=[sql[:70] for sql, _ in CASES])
def test_sql_uses_these_fields_and_no_others(sql, fields):
    assert {(dotted(use.origin.path), use.certain) for use in uses_of(sql)} == {(it, True) for it in fields.split()}


@pytest.mark.parametrize(
    ("sql", "why"),
    [
        ("select id\nfrom orders where (", "cannot be parsed at line 2"),
        ("select 'id from orders", "cannot be parsed"),
        ("", "queries no table named orders"),
        ("select id from order_view", "queries no table named orders"),
        ("select id from {{ ref('orders') }}", "template"),
        ("select columns('t.*') from orders", "COLUMNS"),
        ("select * from orders pivot (sum(total) for status in ('a'))", "PIVOT"),
        ("select 1 from orders, (pivot orders on status using sum(total))", "PIVOT"),
        ("select #2 from orders", "position"),
        ("select 1 from orders natural join other", "NATURAL"),
        ("select id from orders; update t set a = o.total from orders o", "UPDATE"),
        ("select " + "(" * 3000 + "id" + ")" * 3000 + " from orders", "cannot be parsed"),
    ],
    ids=lambda value: value[:40],
)
def test_what_cannot_be_traced_may_use_anything(sql, why):
    [use] = uses_of(sql)
    assert (use.origin.path, use.certain) == ((), False)
    assert why in use.how


def test_a_column_that_may_be_the_subquerys_own_is_unknown():
    [use] = uses_of("select 1 from orders where exists (select 1 from other where total > 0)")
    assert (use.origin.path, use.certain) == (("Total",), False)


@pytest.mark.parametrize("table", ["shop.order_events", '"shop.order-events"', "db.shop_order_events"])
def test_a_table_is_named_like_its_contract(table):
    assert uses_of(f"select id from {table}", "shop.order-events")[0].origin.path == ("id",)
