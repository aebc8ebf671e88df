"""Builds the graph for a schema of any format."""

from validator.contract.json_schema import JsonSchema
from validator.contract.schema_rules import INLINE_RULES, SchemaRule, SubjectRules
from validator.contract.schemas import AvroSchema, SourceSchema
from validator.contract.shape import FieldPath, dotted
from validator.validation.schema_rules.graph import Graph
from validator.validation.schema_rules.programs import compile_problem

_NO_SUBJECT = SubjectRules()
# A compiled schema names each of its imports, so these show which options it can have.
_OPTION_FILES = (b"buf/validate/validate.proto", b"confluent/meta.proto")


def may_have_rules(schema: SourceSchema | None, subject: SubjectRules | None = None) -> bool:
    """Tells quickly whether a graph is worth building, which for most schemas it is not."""
    if schema is None:
        return False
    if subject is not None and subject.conditions:
        return True
    if isinstance(schema, AvroSchema):
        return INLINE_RULES in repr(schema.definition)
    if isinstance(schema, JsonSchema):
        return any(INLINE_RULES in part for part in schema.walk())
    return any(name in schema.descriptors for name in _OPTION_FILES)


def graph_of(schema: SourceSchema, subject: SubjectRules | None = None) -> Graph:
    """Builds the graph. A rule that cannot be run stays in it, and is also listed in its `unenforced`."""
    subject = subject or _NO_SUBJECT
    graph = _schema_graph(schema, subject)
    for path, rule in graph.rules():
        if rule.is_cel and (problem := compile_problem(rule)):
            graph.unenforced.append(f"{_describe(path, rule)} is not enforced: {problem}.")
    graph.apply(subject)
    return graph


def _describe(path: FieldPath, rule: SchemaRule) -> str:
    return f"rule '{rule.name}' of field '{dotted(path)}'" if path else f"rule '{rule.name}'"


def _schema_graph(schema: SourceSchema, subject: SubjectRules) -> Graph:
    # Each format's modules are slow to import, and a contract needs only one.
    if isinstance(schema, AvroSchema):
        from validator.validation.schema_rules.avro import avro_graph

        return avro_graph(schema)
    if isinstance(schema, JsonSchema):
        from validator.validation.schema_rules.json_schema import json_schema_graph

        return json_schema_graph(schema, subject)
    from validator.validation.schema_rules.protobuf import protobuf_graph

    return protobuf_graph(schema, subject)
