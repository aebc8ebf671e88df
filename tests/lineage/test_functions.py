"""SQL over a column that holds the whole event as JSON."""

import pytest

from tests.lineage.test_scripts import uses_of
from validator.contract.shape import dotted

TRACED = [
    ("json_value(payload, '$.status')", "status"),
    ('json_value(payload, "$.address.zip")', "address.zip"),
    ("json_value(payload, 'lax $.address.zip' returning varchar)", "address.zip"),
    ("json_query(payload, '$.items[0].sku')", "items[].sku"),
    ("json_value_array(payload, '$.tags')", "tags"),
    ("json_extract_array(payload, '$[\"tags\"]')", "tags"),
    ("json_extract(payload, '/address/zip')", "address.zip"),
    ("json_unquote(json_extract(payload, '$.status'))", "status"),
    ("get_json_object(cast(value as string), '$.total')", "Total"),
    ("get_json_object(payload, '$.after.total')", "Total"),
    ("parse_json(payload):status", "status"),
    ("try_parse_json(payload):address.zip::string", "address.zip"),
    ("record_content:id, json_extract(record_content, '$.status')", "id status"),
    ("get_path(payload, 'items[0].qty'), get(payload, 'id')", "items[].qty id"),
    ("variant_get(payload, '$.status', 'string')", "status"),
    ("from_json(payload, 'status string, total double').status", "status"),
    ("from_json(payload, 'struct<status:string,total:double>')", "status Total"),
    ("from_json(payload, 'status string').*", "status"),
    ('from_json(payload, \'{"id": "VARCHAR"}\')', "id"),
    ("from_json(payload, 'map<string,string>')['id']", "id"),
    ("JSONExtractString(payload, 'address', 'zip')", "address.zip"),
    ("JSONExtractInt(payload, 'items', 1, 'qty')", "items[].qty"),
    ("JSONExtract(payload, 'total', 'Float64')", "Total"),
    ("json_extract_path_text(payload, 'after', 'address', 'zip')", "address.zip"),
    ("json_extract_path_text(payload, 'address.zip')", "address.zip"),
    ("convert_from(blob, 'utf8')::json ->> 'status'", "status"),
    ("coalesce(payload, '{}') ->> 'status'", "status"),
    ("my_function(payload -> 'address' ->> 'zip')", "address.zip"),
    ("my_function(json_value(payload, '$.id'))", "id"),
    ("(select 1 from other o where o.n = json_value(payload, '$.id'))", "id"),
    # None of these can take a field out of an event.
    ("count(payload), sum(case when payload is null then 1 end)", ""),
    ("payload ->> 'undeclared'", ""),
    ("upper(region), date_trunc('day', shipped), round(weight * 2), sum(weight) over (partition by region)", ""),
    ("md5(kafka_partition || '-' || kafka_offset), my_function(_loaded_at), record_metadata:CreateTime", ""),
    ("util.clean(total), list_transform(tags, (tag, n) -> tag)", "Total tags"),
]
UNKNOWN = [
    ("select my_function(payload) from orders", "my_function()"),
    ("select order_date(blob) from orders", "order_date()"),
    ("select util.clean(trim(payload)) from orders", "clean()"),
    ("select payload.json_extract('$.id') from orders", "json_extract()"),
    ("select regexp_extract(payload, 'status\":(.*)') from orders", "regexp_extract()"),
    ("select md5(p) from (select payload as p from orders)", "md5()"),
    ("select 1 from orders where payload like '%status%'", "LIKE"),
    ("select 1 from orders where payload @> '{\"id\": 1}'", "whole event"),
    ("select json_value(payload, '$..zip') from orders", "whole event"),
    ("select json_extract(payload, '$.*') from orders", "any field"),
    ("select json_extract(payload, wanted) from orders", "any field"),
    ("select payload[wanted] from orders", "any of its members"),
    ("select length(payload -> wanted) from orders", "any field"),
    ("select f.key from orders, lateral flatten(input => payload) f", "flatten()"),
    ("select e.key from orders, json_each(payload) e", "json_each()"),
    ("select x.id from orders, json_to_record(payload) as x(id text)", "json_to_record()"),
    ("select j.a from orders, json_table(payload, '$' columns (a int path '$.id')) j", "json_table()"),
    ("select j.a from [orders] cross apply openjson(payload) with (a int '$.id') j", "whole event"),
    ("select t.a from orders lateral view json_tuple(payload, 'id') t as a", "json_tuple()"),
    ("select payload from orders", "passes on"),
    ("select parse_json(record_content) as event from orders", "passes on"),
    ("select payload -> 'after' from orders", "passes on"),
    ("select o from (select payload from orders) o", "passes on"),
]


@pytest.mark.parametrize(("expression", "fields"), TRACED)
def test_a_path_into_the_payload_uses_these_fields_and_no_others(expression, fields):
    uses = uses_of(f"select {expression} from orders")
    assert {(dotted(use.origin.path), use.certain) for use in uses} == {(it, True) for it in fields.split()}


@pytest.mark.parametrize(("sql", "why"), UNKNOWN)
def test_anything_else_that_is_done_with_the_payload_may_use_any_field(sql, why):
    uses = uses_of(sql)
    assert {(use.origin.path, use.certain) for use in uses} == {((), False)}
    assert why in uses[0].how
