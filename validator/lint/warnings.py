"""Warnings about contracts that load, but may not do what their authors meant."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from validator.compatibility.upstream import upstream_problems
from validator.contract.history import versions_by_name
from validator.contract.json_schema import ANNOTATIONS, JsonSchema
from validator.contract.model import Contract, Framing
from validator.contract.schemas import AvroSchema
from validator.contract.shape import FieldPath, Shape, dotted
from validator.errors import ContractError, Place, Problem
from validator.formats.avro.resolution import layout
from validator.formats.codecs import envelope_problem
from validator.lint.results import Finding, Source
from validator.loaders.bruin.asset import is_from_bruin
from validator.validation.cel import RuleSet
from validator.validation.checker import require_constraints
from validator.validation.fields.constraints import constraint_checks
from validator.validation.fields.field_types import TypeMismatch, reader_for
from validator.validation.patterns import needs_backtracking
from validator.verdict import Severity

_FILE_LINE_MESSAGE = re.compile(r"(.+?):([0-9]+): (.*)", re.DOTALL)


@dataclass(frozen=True)
class _Context:
    contract: Contract
    # The versions of every contract that is linted in this run, oldest first.
    versions_by_name: Mapping[str, list[Contract]]
    today: date

    @property
    def is_newest(self) -> bool:
        return self.versions_by_name[self.contract.name][-1].number == self.contract.number

    @property
    def is_active(self) -> bool:
        """Whether `min_version` has not retired this version. The gate compiles only the active ones."""
        oldest = self.versions_by_name[self.contract.name][-1].min_version
        return oldest is None or self.contract.number >= oldest

    def field_problem(self, path: FieldPath, field: Shape, message: str, hint: str) -> Problem:
        return Problem(field.place or self.contract.place, f"field '{dotted(path)}': {message}", hint)

    def deprecated(self) -> Iterator[tuple[FieldPath, Shape]]:
        """Yields the deprecated fields if this is the newest version. An older one can no longer be changed."""
        return ((path, field) for path, field in self.contract.shape.walk() if field.deprecated and self.is_newest)


def _no_promises(context: _Context) -> Iterator[Problem]:
    try:
        # A Bruin asset need not list its columns. The policy rule `asset-has-columns` can require them.
        if context.is_active and not is_from_bruin(context.contract):
            require_constraints(context.contract)
    except ContractError as error:
        yield from error.problems


def _unreadable_topic(context: _Context) -> Iterator[Problem]:
    if context.is_active:
        yield from filter(None, (context.contract.topic_problem, envelope_problem(context.contract)))


def _accepts_anything(context: _Context) -> Iterator[Problem]:
    contract = context.contract
    linked = contract.schema.linked if isinstance(contract.schema, JsonSchema) else False
    is_open = linked is True or (isinstance(linked, dict) and linked.keys() <= ANNOTATIONS)
    if is_open and not (contract.shape.fields or contract.rules):
        message = f"the schema of '{contract.name}' accepts anything, so only malformed records are quarantined"
        yield Problem(contract.place, message, "Describe the fields that consumers rely on.")


def _unenforced(context: _Context) -> Iterator[Problem]:
    for sentence in context.contract.unenforced:
        match = _FILE_LINE_MESSAGE.fullmatch(sentence)
        place = Place(match[1], int(match[2])) if match else context.contract.place
        yield Problem(place, match[3] if match else sentence, "")


def _rule_warnings(context: _Context) -> Iterator[Problem]:
    yield from RuleSet(context.contract.rules, context.contract.shape).warnings


def _backtracking(context: _Context) -> Iterator[Problem]:
    contract = context.contract
    places: dict[str | None, Place] = {}
    if isinstance(contract.schema, JsonSchema):
        for schema in contract.schema.walk():
            places |= dict.fromkeys([schema.get("pattern"), *schema.get("patternProperties", ())], contract.place)
    places |= {field.constraints.pattern: field.place or contract.place for _, field in contract.shape.walk()}
    for pattern, place in places.items():
        if pattern is not None and needs_backtracking(pattern):
            message = f"the pattern {pattern} needs backtracking, so it is slow, and text that exhausts the limit fails"
            yield Problem(place, message, "Write it without look-around and back-references.")


def _unreachable_values(context: _Context) -> Iterator[Problem]:
    for path, field in context.contract.shape.walk():
        if not field.allowed_values or not field.constraints.stated():
            continue
        read = reader_for(field)
        constraints = list(constraint_checks(field, read))
        for written in field.allowed_values:
            value = read(written)
            applicable = (
                it for it in constraints if isinstance(value, it.kinds) and not isinstance(value, TypeMismatch)
            )
            if error := next(filter(None, (constraint.error_for(value) for constraint in applicable)), None):
                message = f"the allowed value '{written}' breaks a constraint ({error.partition(', found')[0]})"
                yield context.field_problem(path, field, message, "Remove the value, or loosen the constraint.")


def _overdue_deprecations(context: _Context) -> Iterator[Problem]:
    for path, field in context.deprecated():
        if field.deprecated and (day := field.deprecated.remove_after) and day < context.today:
            yield context.field_problem(
                path, field, f"it was to be removed after {day}", "Remove it, or move the date."
            )


def _deprecated_successors(context: _Context) -> Iterator[Problem]:
    shape = context.contract.shape
    for path, field in context.deprecated():
        if field.deprecated and (name := field.deprecated.replaced_by):
            successor = shape.at((*path[:-1], name)) or shape.at(shape.paths.get(name, ()))
            if successor and successor.deprecated:
                message = f"it is replaced by '{name}', which is deprecated too"
                yield context.field_problem(path, field, message, "Name the field that will stay.")


def _deprecated_reads(context: _Context) -> Iterator[Problem]:
    for path, _ in context.deprecated():
        for consumer in context.contract.consumers:
            if dotted(path) in (consumer.reads or ()):
                message = f"consumer '{consumer.name}' reads the deprecated field '{dotted(path)}'"
                yield Problem(consumer.place, message, "Move it off the field before that is removed.")


def _avro_layouts(context: _Context) -> Iterator[Problem]:
    contract = context.contract
    if not context.is_newest:
        return
    layouts = {
        layout(other.schema): other.version
        for other in context.versions_by_name[contract.name]
        if isinstance(other.schema, AvroSchema) and other.framing is Framing.NONE
    }
    if len(layouts) > 1:
        message = f"versions {', '.join(layouts.values())} are unframed Avro of different layouts"
        yield Problem(contract.place, message, "Have producers send the version header, or pin the stream's version.")


def _upstream_fields(context: _Context) -> Iterator[Problem]:
    if context.is_newest and context.contract.upstream:
        newest = {name: versions[-1] for name, versions in context.versions_by_name.items()}
        yield from (problem for _, problem in upstream_problems(context.contract, newest))


def _inferred_draft(context: _Context) -> Iterator[Problem]:
    schema = context.contract.schema
    if isinstance(schema, JsonSchema) and schema.draft_inferred:
        message = f"the JSON Schema names no known draft, and is read as draft {schema.draft}"
        yield Problem(context.contract.place, message, "State the draft in '$schema'.")


# The keys are the rule ids that reports show. They are permanent.
WARNINGS: dict[str, tuple[Severity, Callable[[_Context], Iterator[Problem]]]] = {
    "no-promises": (Severity.ERROR, _no_promises),
    "unreadable-topic": (Severity.ERROR, _unreadable_topic),
    "accepts-anything": (Severity.WARNING, _accepts_anything),
    "unenforced": (Severity.WARNING, _unenforced),
    "doubtful-rule": (Severity.WARNING, _rule_warnings),
    "backtracking-pattern": (Severity.WARNING, _backtracking),
    "unreachable-value": (Severity.WARNING, _unreachable_values),
    "overdue-deprecation": (Severity.WARNING, _overdue_deprecations),
    "deprecated-successor": (Severity.WARNING, _deprecated_successors),
    "deprecated-read": (Severity.WARNING, _deprecated_reads),
    "avro-layouts": (Severity.WARNING, _avro_layouts),
    "upstream-field": (Severity.WARNING, _upstream_fields),
    "inferred-draft": (Severity.INFO, _inferred_draft),
}


def find_warnings(contracts: list[Contract], today: date) -> Iterator[Finding]:
    by_name = versions_by_name(contracts)
    for contract in contracts:
        for name, (severity, find) in WARNINGS.items():
            for problem in find(_Context(contract, by_name, today)):
                yield Finding(Source.MEANING, name, severity, problem, contract.name)
