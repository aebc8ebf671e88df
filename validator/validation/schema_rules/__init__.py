"""Runs the rules that come with a source schema or its subject: Confluent's, and protovalidate's.

Start at `graph`, which describes a schema as those rules see it. `avro`, `json_schema` and `protobuf` each build that
graph for one format. Then read `evaluator`, which walks an event along it. `programs` compiles Confluent's expressions
for our own CEL interpreter, and `protovalidate` hands annotations to the package of that name.
"""

from validator.validation.schema_rules.building import graph_of, may_have_rules
from validator.validation.schema_rules.evaluator import SchemaRuleEvaluator

__all__ = ["SchemaRuleEvaluator", "graph_of", "may_have_rules"]
