"""CEL: a contract's rules, and the expressions that commands take.

Text is parsed (`parser`) into a tree (`syntax`) and checked against the contract's fields (`type_check`). What a
rule means is defined by `interpreter`, over the values that `projection` reads from an event. `fast_path` compiles
the common rules to Python that can only say "passes"; whatever else happens, the interpreter decides.
"""

from validator.validation.cel.expression import Expression, with_decimals
from validator.validation.cel.rule_set import RuleSet
from validator.validation.cel.values import ErrorValue

__all__ = ["ErrorValue", "Expression", "RuleSet", "with_decimals"]
