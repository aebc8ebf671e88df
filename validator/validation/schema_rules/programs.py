"""Compiles the expression of one schema rule for our CEL interpreter, and turns its result into a violation."""

from collections.abc import Mapping
from functools import lru_cache

from validator.contract.schema_rules import RuleKind, SchemaRule
from validator.validation.budget import current_budget
from validator.validation.cel.cost import expression_steps
from validator.validation.cel.interpreter import TOO_COSTLY, Program
from validator.validation.cel.syntax import DYN, CompileError, Literal, Node, Variable, walk
from validator.validation.cel.type_check import check
from validator.validation.cel.values import ErrorValue, type_name
from validator.verdict import Code

# This stands for a value that is encrypted, or that the envelope leaves out. A rule that needs it passes.
HIDDEN = ErrorValue("it reads a value that the record does not show")

_VARIABLES = {
    RuleKind.CEL: ("message", "now"),
    RuleKind.CEL_FIELD: ("value", "name", "fullName", "typeName", "tags", "message", "now"),
    RuleKind.INLINE: ("this", "now"),
}


class RuleProgram:
    def __init__(self, rule: SchemaRule) -> None:
        """Raises CompileError if the rule cannot be run."""
        self._kind = rule.kind
        # Confluent ends a guard at the first semicolon, wherever that is.
        has_guard = rule.kind is not RuleKind.INLINE and ";" in rule.expr
        guard, body = rule.expr.split(";", 1) if has_guard else ("", rule.expr)
        self.trees = [_tree(text, rule.kind) for text in ([guard, body] if guard.strip() else [body])]
        *self._guards, self._body = map(Program, self.trees)
        nodes = [node for tree in self.trees for node in walk(tree)]
        self.reads_now = any(isinstance(node, Variable) and node.name == "now" for node in nodes)
        self._steps = sum(map(expression_steps, self.trees))
        self._texts = {node.value for node in nodes if isinstance(node, Literal) and type(node.value) is str}
        self._message = " ".join((rule.doc or f"expected {body}").split())

    def failure(self, variables: Mapping[str, object]) -> tuple[Code, str] | None:
        """Returns the code and message of the violation, or None if the rule passes. Can raise `OutOfSteps`."""
        current_budget().spend(self._steps)
        for guard in self._guards:
            # A guard that fails counts as false. Running out of steps must not let a record pass, though.
            if (applies := guard.run(variables)[0]) is TOO_COSTLY:
                return evaluation_error(applies)
            if not applies:
                return None
        result = self._body.run(variables)[0]
        if result is True or result is HIDDEN:
            return None
        if isinstance(result, ErrorValue):
            return evaluation_error(result)
        if result is False or (self._kind is RuleKind.CEL and not result):
            return Code.RULE, self._message
        if self._kind is not RuleKind.INLINE or result == "":
            return None
        if type(result) is not str:
            return evaluation_error(ErrorValue(f"it gives a value of type {type_name(result)}, not a boolean or text"))
        # Text that the rule has built may hold values from the payload, so only its own literals are shown.
        return Code.RULE, result if result in self._texts else self._message


@lru_cache(maxsize=4096)
def program_of(rule: SchemaRule) -> RuleProgram:
    return RuleProgram(rule)


def compile_problem(rule: SchemaRule) -> str | None:
    """Says why a rule cannot be run, or returns None if it can."""
    try:
        program_of(rule)
    except CompileError as error:
        return error.message
    return None


def evaluation_error(error: ErrorValue) -> tuple[Code, str]:
    return Code.RULE_ERROR, f"the rule could not be evaluated: {error.reason}"


def _tree(text: str, kind: RuleKind) -> Node:
    tree, errors = check(text, dict.fromkeys(_VARIABLES[kind], DYN), extended=True)
    if errors:
        raise errors[0]
    return tree
