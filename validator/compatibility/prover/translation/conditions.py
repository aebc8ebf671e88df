"""Translates a CEL condition into formulas for when it is true, when it is false, and when it fails.

A test of one field against a literal becomes a constraint on that field. Any other comparison becomes a constraint on a
number that is known only by name, which is enough to see that one limit on it is looser than another.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from validator.compatibility.prover.logic import formulas as f
from validator.compatibility.prover.logic import vocabulary as v
from validator.compatibility.prover.logic.formulas import FALSE, TRUE, Formula, Kind, all_of, any_of
from validator.compatibility.prover.translation import texts
from validator.compatibility.prover.translation.shapes import (
    COMPARISONS,
    compared,
    json_kind,
    may_be_null,
    present,
    typed,
)
from validator.contract.shape import NUMBERS, TEXTS, TIMES, FieldPath, FieldType, Shape
from validator.contract.timestamps import Instant
from validator.validation.cel import syntax
from validator.validation.cel.decimals import is_exact
from validator.validation.cel.operations import searcher
from validator.validation.cel.projection import scalar_reader
from validator.validation.cel.rule_set import EVENT
from validator.validation.cel.syntax import Call, Has, ListOf, Literal, Loop, Macro, Node, Select, walk
from validator.validation.cel.type_check import reads
from validator.validation.cel.values import Duration
from validator.validation.fields.field_types import exact
from validator.validation.patterns import pattern_problem

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_ORDERED = syntax.NUMERIC | {syntax.Kind.TIMESTAMP, syntax.Kind.DURATION, syntax.Kind.STRING}
_TEXT_TESTS = {"startsWith": "^{}", "endsWith": "{}$", "contains": "{}"}
_SPECIAL = re.compile(r"[\^$\\.*+?()\[\]{}|]")
# The patterns that RE2 and ECMA-262 read alike, but for a dot outside a class.
_COMMON_PATTERN = re.compile(r"(?:[^\\(\[]|\\[dDwW\W]|\((?!\?)|\(\?:|\[\^?(?:[^\\\[\]]|\\[dDwW\W])+\])*", re.ASCII)
_DOT = re.compile(r"(\\.|\[(?:\\.|[^\]])+\])|\.", re.DOTALL)


@dataclass(frozen=True)
class Outcomes:
    """The formulas for each result of a condition, given that the fields have their declared types.

    `true` and `false` are exact. `absent` and `error` may be true of too many values.
    """

    true: Formula
    false: Formula
    # The condition reads an absent field.
    absent: Formula = FALSE
    # The condition fails for some other reason.
    error: Formula = FALSE

    def negated(self) -> "Outcomes":
        return Outcomes(self.false, self.true, self.absent, self.error)


def _conjunction(parts: list[Outcomes]) -> Outcomes:
    return Outcomes(
        all_of(each.true for each in parts),
        any_of(each.false for each in parts),
        any_of(each.absent for each in parts),
        any_of(each.error for each in parts),
    )


@dataclass(frozen=True)
class Conditions:
    """Translates conditions over one variable: the event, or the item of a loop."""

    event: Shape
    variable: str = EVENT
    kind: Kind = Kind.OBJECT

    def outcomes(self, node: Node) -> Outcomes:
        match node:
            case Literal(bool(value)):
                return Outcomes(TRUE, FALSE) if value else Outcomes(FALSE, TRUE)
            case Call("!", (operand,)):
                return self.outcomes(operand).negated()
            case Call("&&", operands):
                return _conjunction([self.outcomes(each) for each in operands])
            case Call("||", operands):
                return _conjunction([self.outcomes(each).negated() for each in operands]).negated()
            case Call("?:", (condition, then, otherwise)):
                return self._choice(*map(self.outcomes, (condition, then, otherwise)))
            case Call("!=", operands):
                return self.outcomes(Call("==", operands, type=node.type)).negated()
            case Call(sign, (left, right)) if sign in _MIRRORED:
                return self.comparison(sign, left, right) or self._opaque(node)
            case Has(operand, name) if (path := self._path(operand)) is not None and operand.type.kind == "map":
                return Outcomes(present((*path, name)), ~present((*path, name)))
        return self._loop(node) or self._field_test(node) or self._opaque(node)

    def _path(self, node: Node) -> FieldPath | None:
        return field_path(node, self.variable)

    def _field(self, node: Node) -> tuple[FieldPath, Shape] | None:
        path, shape = self._path(node), node.type.shape
        return None if path is None or shape is None or shape.type is FieldType.ANY else (path, shape)

    @staticmethod
    def _choice(condition: Outcomes, then: Outcomes, otherwise: Outcomes) -> Outcomes:
        def either(first: Formula, second: Formula) -> Formula:
            return (condition.true & first) | (condition.false & second)

        return Outcomes(
            either(then.true, otherwise.true),
            either(then.false, otherwise.false),
            condition.absent | either(then.absent, otherwise.absent),
            condition.error | either(then.error, otherwise.error),
        )

    def _loop(self, node: Node) -> Outcomes | None:
        if not isinstance(node, Loop) or node.macro not in (Macro.ALL, Macro.EXISTS):
            return None
        field = self._field(node.over)
        if field is None or field[1].type is not FieldType.ARRAY or _free_variables(node.condition) - {node.variable}:
            return None
        path, element = field[0], field[1].element
        if element is None or element.type is FieldType.ANY or may_be_null(element):
            return None
        each = Conditions(self.event, node.variable, json_kind(element)).outcomes(node.condition)
        each = each if node.macro is Macro.ALL else each.negated()
        whole = Outcomes(
            present(path, v.ARRAY & f.Items(each.true)),
            present(path, ~f.Items(~each.false)),
            ~present(path, f.Items(~each.absent)),
            FALSE if each.error == FALSE else present(path, ~f.Items(~each.error)),
        )
        return whole if node.macro is Macro.ALL else whole.negated()

    def _field_test(self, node: Node) -> Outcomes | None:
        match node:
            case Call("in", (subject, ListOf(listed))) if listed and all(isinstance(each, Literal) for each in listed):
                return self._tested(subject, [("==", each.value) for each in listed if isinstance(each, Literal)])
            case Call("in", (Literal(str(text)), subject)):
                return self._tested(subject, [("holds", text)])
            case Call(function, (subject, Literal(str(text)))) if function in (*_TEXT_TESTS, "matches"):
                return self._tested(subject, [(function, text)])
        return self._tested(node, [("==", True)])

    def _tested(self, subject: Node, tests: list[tuple[str, Any]]) -> Outcomes | None:
        """Translates "the field, or its size, passes one of the tests". Returns None if `subject` is neither."""
        sized = isinstance(subject, Call) and subject.function == "size"
        if (field := self._field(syntax.children(subject)[0] if sized else subject)) is None:
            return None
        path, shape = field
        formulas = [(_size_test if sized else _value_test)(shape, *test) for test in tests]
        if None in formulas:
            return None
        formula = any_of(each for each in formulas if each is not None)
        return Outcomes(present(path, typed(shape) & formula), present(path, typed(shape) & ~formula), ~present(path))

    def comparison(self, sign: str, left: Node, right: Node) -> Outcomes | None:
        if isinstance(left, Literal):
            sign, left, right = _MIRRORED[sign], right, left
        if isinstance(right, Literal) and (tested := self._tested(left, [(sign, right.value)])):
            return tested
        kinds = {left.type.kind, right.type.kind}
        if not (kinds <= syntax.NUMERIC or (len(kinds) == 1 and kinds <= _ORDERED)):
            return None
        if isinstance(right, Literal) and (limit := _number(right.value)) is not None:
            whole = left.type.kind is syntax.Kind.INT
            return self._measured([left], self._name(left), v.NUMBER & v.WHOLE if whole else v.NUMBER, sign, limit)
        names = [self._name(left), self._name(right)]
        sign = sign if names == sorted(names) else _MIRRORED[sign]
        return self._measured([left, right], " against ".join(sorted(names)), v.NUMBER, sign, Fraction(0))

    def _name(self, node: Node) -> str:
        if (field := self._field(node)) is None:
            return term_name(node, self.event, self.variable)
        path, shape = field
        # Decimals and integers keep digits that a double loses, so they can compare differently in the same event.
        return f"{path} {node.type.kind} {_epoch_unit(shape)}"

    def _measured(self, terms: list[Node], name: str, numbers: Formula, sign: str, limit: Fraction) -> Outcomes:
        """Translates a comparison as a limit on a number that is known only as `name`."""
        reading = f.Reading(name, f.Opaque(self.kind, f"{name} is a number"), numbers)
        formula = v.exactly(limit) if sign == "==" else COMPARISONS[sign](limit)
        there, absent = self._presence(terms)
        readable = there & reading.readable
        true, false = (readable & f.Reads(self.kind, reading, each) for each in (formula, ~formula))
        if all(self._field(term) for term in terms):
            return Outcomes(true, false, absent)
        unreadable = there & ~reading.readable
        # Every comparison with NaN is false.
        doubles = any(_may_be_nan(term) for term in terms)
        nan = f.Opaque(self.kind, f"{name} is NaN") if doubles else FALSE
        return Outcomes(true, false | (unreadable & nan), absent, unreadable & ~nan)

    def _opaque(self, node: Node) -> Outcomes:
        """Translates a condition that is not understood, as an atom that is known only by name."""
        name = term_name(node, self.event, self.variable)
        there, absent = self._presence([node])
        answers, true = f.Opaque(self.kind, f"{name} has an answer"), f.Opaque(self.kind, name)
        return Outcomes(there & answers & true, there & answers & ~true, absent, there & ~answers)

    def _presence(self, terms: list[Node]) -> tuple[Formula, Formula]:
        """Returns two formulas: what must hold for the terms to have values, and when they may read an absent field."""
        nodes = [each for term in terms for each in walk(term)]
        fields = all_of(present(path) for each in nodes if (path := self._path(each)))
        # Past an index or inside a loop there are values that no path names.
        hidden = any(
            isinstance(each, Loop)
            or (isinstance(each, Select) and self._path(each) is None)
            or (isinstance(each, Call) and each.function == "[]")
            for each in nodes
        )
        needed = fields if all(map(_is_strict, terms)) else TRUE
        return f.Is((self.kind,)) & needed, TRUE if hidden and any(map(_may_be_absent, nodes)) else ~fields


def _may_be_absent(node: Node) -> bool:
    if not (isinstance(node, Select | syntax.Variable) or (isinstance(node, Call) and node.function == "[]")):
        return False
    shape = node.type.shape
    return shape is None or may_be_null(shape) or (isinstance(node, Select) and not shape.required)


def _may_be_nan(term: Node) -> bool:
    """Whether a term can be NaN. A calculation in decimals passes on the NaN of a double that takes part in it."""
    if term.type.kind is syntax.Kind.DECIMAL:
        return any(each.type.kind in (syntax.Kind.DOUBLE, syntax.Kind.DYN) for each in walk(term))
    return term.type.kind is syntax.Kind.DOUBLE


def _number(literal: object) -> Fraction | None:
    if isinstance(literal, Instant | Duration):
        return Fraction(literal.nanos)
    if isinstance(literal, Decimal):
        return Fraction(literal)
    if isinstance(literal, int | float) and not isinstance(literal, bool) and math.isfinite(literal):
        return Fraction(exact(literal))
    return None


def _value_test(shape: Shape, test: str, literal: Any) -> Formula | None:
    if shape.type in TIMES and isinstance(literal, Instant):
        return compared(shape, test, literal)
    if shape.type in NUMBERS and (limit := _number(literal)) is not None:
        # From 2**53 on, a rule rounds even a whole `number`, and a constraint does not.
        is_rounded = shape.type is FieldType.NUMBER and abs(limit) >= 2**53
        return None if is_rounded else compared(shape, test, Decimal(exact(literal)))
    if shape.type is FieldType.BOOLEAN and isinstance(literal, bool) and test == "==":
        return v.one_of_values([literal])
    if shape.type is FieldType.ARRAY and test == "holds" and shape.element and shape.element.type in TEXTS:
        return v.contains(v.one_of_values([literal]))
    return _text_test(test, literal) if shape.type in TEXTS and isinstance(literal, str) else None


def _text_test(test: str, text: str) -> Formula | None:
    if test == "==":
        return v.one_of_values([text])
    if test in _TEXT_TESTS:
        return texts.matching(_TEXT_TESTS[test].format(_SPECIAL.sub(r"\\\g<0>", text)))
    if test != "matches":
        return None
    pattern = _DOT.sub(lambda found: found[1] or r"[^\n]", text)
    if _COMMON_PATTERN.fullmatch(text) and not pattern_problem(pattern):
        return texts.matching(pattern)
    search = searcher(text)
    return f.Opaque(Kind.STRING, f"the RE2 pattern {text}", lambda value: search(value.encode()) is not None)


def _size_test(shape: Shape, sign: str, literal: Any) -> Formula | None:
    if type(literal) is not int or sign not in _MIRRORED or shape.type not in (*TEXTS, FieldType.ARRAY):
        return None
    least = {">": literal + 1, ">=": literal, "==": literal}.get(sign)
    return v.sized(json_kind(shape), least, {"<": literal - 1, "<=": literal, "==": literal}.get(sign))


def term_name(node: Node, event: Shape, variable: str) -> str:
    """Returns a canonical name. Two names are equal only if the expressions compute the same value from every event.

    Spacing and loop variables' names do not count, but the fields' types do.
    """
    read = reads(node)
    # A field of which only the size is read counts too: `size` gives the bytes of a base64 text, not its characters.
    shapes = {path: shape for path in read.whole | read.outline if (shape := event.at(path))}
    shapes |= {path: shape for start in read.whole & shapes.keys() for path, shape in shapes[start].walk(start)}
    readers = {path: f"{shape.type} {_epoch_unit(shape)}" for path, shape in shapes.items() if scalar_reader(shape)}
    return f"{_canonical(node, {variable: 0})} {sorted(readers.items())}"


def _epoch_unit(shape: Shape) -> str:
    return str(shape.encoding) if str(shape.encoding).startswith("epoch") else ""


def _canonical(node: Node, variables: Mapping[str, object]) -> str:
    match node:
        case Literal(value, _, written):
            return f"{type(value).__name__} {value!r} {written or ''}"
        case syntax.Variable(name):
            return f"${variables.get(name, name)}"
        case Loop(macro, variable, over):
            inside = {**variables, variable: f"{len(variables)}{variables.get(variable, '')}+"}
            body = [_canonical(each, inside) for each in syntax.children(node)[1:]]
            return f"{macro}({_canonical(over, variables)}, {body})"
        case Select() | Has():
            label = f"{type(node).__name__} {node.field!r}"
        case Call():
            label = f"exact {node.function}" if is_exact(node) else node.function
        case _:
            label = type(node).__name__
    return f"{label}({', '.join(_canonical(each, variables) for each in syntax.children(node))})"


def field_path(node: Node, variable: str) -> FieldPath | None:
    """Returns the path from `variable` if the node only selects fields, as `event.a.b` does."""
    match node:
        case syntax.Variable(name) if name == variable:
            return ()
        case Select(operand, field) if operand.type.kind is syntax.Kind.MAP:
            start = field_path(operand, variable)
            return None if start is None or field == "[]" else (*start, field)
    return None


def _is_strict(node: Node) -> bool:
    """Whether the expression has a value only if every field in it has one."""
    return not any(
        isinstance(each, Has | Loop) or (isinstance(each, Call) and each.function in ("&&", "||", "?:"))
        for each in walk(node)
    )


def _free_variables(node: Node) -> set[str]:
    if isinstance(node, syntax.Variable):
        return {node.name}
    if isinstance(node, Loop):
        inside = set().union(*map(_free_variables, syntax.children(node)[1:]))
        return _free_variables(node.over) | (inside - {node.variable})
    return set().union(*map(_free_variables, syntax.children(node)))
