"""Reads dbt's semantic models, metrics and saved queries from their entries in a manifest."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from validator.loaders.dbt_properties import mapping

# Filters and groupings name an element as in Dimension('order__status') or TimeDimension('order__day', 'month').
_ELEMENT = re.compile(r"""(?:Dimension|Entity)\s*\(\s*\\?["']([\w]+)""")


class _Element(msgspec.Struct):
    name: str = ""
    expr: Any = None
    agg_time_dimension: str | None = None


class SemanticKeys(msgspec.Struct):
    """The keys that only these three kinds of entry have."""

    entities: list[_Element] | None = None
    dimensions: list[_Element] | None = None
    measures: list[_Element] | None = None
    defaults: Any = None
    primary_entity: str | None = None
    type_params: Any = None
    filter: Any = None
    query_params: Any = None


def elements_of(model: SemanticKeys) -> tuple[tuple[str, str], ...]:
    """Returns the name and the SQL of each entity, dimension and measure. Without `expr`, the name is a column's."""
    elements = (*(model.entities or ()), *(model.dimensions or ()), *(model.measures or ()))
    return tuple((it.name.lower(), str(it.expr or it.name)) for it in elements)


def elements_read(entry: SemanticKeys, models: Mapping[str, SemanticKeys]) -> Iterator[tuple[str, str]]:
    """Yields the semantic model and the name of each element that a metric or a saved query uses itself."""
    parameters = mapping(entry.type_params)
    conversion = mapping(parameters.get("conversion_type_params"))
    inputs = (parameters.get("measure"), conversion.get("base_measure"), conversion.get("conversion_measure"))
    measures = {mapping(it).get("name") for it in inputs}
    filters = msgspec.json.encode((entry.filter, entry.type_params, entry.query_params)).decode()
    paths = [set(path.split("__")) for path in _ELEMENT.findall(filters)]
    for key, model in models.items():
        for measure in (it for it in model.measures or () if it.name in measures):
            time = measure.agg_time_dimension or mapping(model.defaults).get("agg_time_dimension")
            yield from ((key, name.lower()) for name in (measure.name, time) if name)
        entities = {it.name for it in model.entities or ()}
        for path in (path for path in paths if path & {*entities, model.primary_entity}):
            # A dimension is reached through its entity, which matters only if there is a join or it stands alone.
            named = entities if len(path) == 1 else {it.name for it in model.dimensions or ()}
            yield from ((key, name.lower()) for name in sorted(path & named))


def own_expression(metric: SemanticKeys, name: str) -> str:
    """Returns the SQL of a metric that aggregates a column without a measure, as dbt 2 allows, or else ""."""
    parameters = mapping(metric.type_params)
    aggregation = mapping(parameters.get("metric_aggregation_params"))
    stated = (parameters.get("expr") or aggregation.get("expr") or name, aggregation.get("agg_time_dimension") or "")
    return " ".join(map(str, stated)) if aggregation else ""
