"""A small Bruin pipeline."""

ORDERS = """\
/* @bruin
name: mart.orders
type: duckdb.sql
owner: checkout@example.com
description: One row for each order.
tags: [critical]
materialization: {type: table}
depends: [raw.orders]
columns:
  - {name: order_id, type: bigint, primary_key: true, checks: [{name: unique}]}
  - name: customer_id
    type: integer
    foreign_key: {table: mart.customers, column: id}
  - {name: total, type: "decimal(10, 2)", checks: [{name: not_null}, {name: positive}]}
  - {name: note, type: varchar}
custom_checks:
  - name: no large orders
    query: select count(*) from {{ this }} where total > 1000;
@bruin */

select order_id, customer_id, total, note from raw.orders where day >= '{{ start_date }}'
"""

PIPELINE = {
    "shop/pipeline.yml": "name: shop\nschedule: daily\n",
    "shop/assets/raw/orders.asset.yml": "type: duckdb.seed\ncolumns: [{name: total, type: float}]\n",
    "shop/assets/mart/customers.asset.yml": "type: duckdb.seed\ncolumns: [{name: id}, {name: city}]\n",
    "shop/assets/mart/orders.sql": ORDERS,
    "shop/assets/mart/revenue.sql": (
        "/* @bruin\ntype: duckdb.sql\nowner: finance\ndepends: [mart.orders]\n@bruin */\n"
        "select sum(total) as revenue from mart.orders"
    ),
    "shop/assets/mart/report.sql": "/* @bruin\ntype: duckdb.sql\n@bruin */\nselect revenue from mart.revenue",
    "shop/assets/mart/later.sql": "/* @bruin\ndepends: [{asset: mart.orders}]\n@bruin */\nselect 1 as one",
    "shop/assets/helper.sql": "select 'not an asset'",
}
