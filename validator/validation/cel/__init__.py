"""Compiles and runs CEL: a contract's rules, and the expressions that commands take.

Start at `rule_set`, which compiles rules. It has `parser` turn text into a tree (`syntax`), and `type_check` check the
tree against the contract's fields. Then read `evaluator`, which runs rules on an event. `interpreter` defines what a
rule means, over the values that `projection` reads from the event. `fast_path` turns common rules into Python code that
can only confirm that an event passes. The interpreter decides every other case.
"""

from validator.validation.cel.evaluator import RuleEvaluator
from validator.validation.cel.expression import Expression, with_decimals
from validator.validation.cel.rule_set import RuleSet
from validator.validation.cel.values import ErrorValue

__all__ = ["ErrorValue", "Expression", "RuleEvaluator", "RuleSet", "with_decimals"]
