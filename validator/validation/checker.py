"""Validates a record against one version of a contract: bytes in, verdict out."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, repeat
from typing import Any, Final

from validator import _speedups
from validator.contract.json_schema import JsonSchema
from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.shape import ANYTHING, EACH, AdditionalFields, FieldPath, FieldType
from validator.errors import ContractError, Problem
from validator.formats.codec import Codec, DecodeError, PartialEvent, ReadOptions, SchemaMismatch
from validator.formats.codecs import codec_for
from validator.formats.json.codec import json_codec_for, reads_exact_numbers
from validator.formats.json.values import any_at, to_json_value
from validator.records import Headers
from validator.validation.budget import Budget
from validator.validation.cel import RuleEvaluator, RuleSet
from validator.validation.change_rules import change_conditions, has_row, with_change_conditions
from validator.validation.collector import TooManyViolations, ViolationCollector
from validator.validation.fields.fast_check import FastCheck
from validator.validation.fields.field_types import rounder_for
from validator.validation.fields.shape_check import ShapeCheck
from validator.validation.streaming import DecodeAndCheck, ScanPlan, binary_validator, json_validator
from validator.verdict import CLEAN, Verdict, Violation

# This stands for the event of a record that could not be decoded. None cannot, because `null` decodes to None.
NO_EVENT: Final = object()

# These envelopes decode to dates, timestamps and bytes, which JSON does not have.
_TYPED_ENVELOPES = (Envelope.CONNECT, Envelope.DEBEZIUM)
_DEFAULT_OPTIONS = ReadOptions()


class Checker:
    """Validates records against one version of a contract. Start reading at `decode_and_check`.

    It keeps no state between records. The caller deals with tombstones and version headers.
    """

    def __init__(self, contract: Contract, options: ReadOptions = _DEFAULT_OPTIONS, *, is_chosen: bool = False) -> None:
        """`is_chosen` says that the caller has already chosen this version of a subject, by the records' schema id."""
        self.contract = contract
        self._options = options
        self._codec = codec_for(contract, options)
        self._json_values = contract.format is Format.JSON and contract.envelope not in _TYPED_ENVELOPES
        self._schema, self._schema_rules = None, None
        if contract.schema is not None:
            # These are slow to import, and a contract with no schema does not need them.
            from validator.validation.json_schema.check import SchemaCheck
            from validator.validation.schema_rules import SchemaRuleEvaluator

            self._schema = SchemaCheck(contract.schema, options) if isinstance(contract.schema, JsonSchema) else None
            self._schema_rules = SchemaRuleEvaluator.for_contract(contract)
        self._fields = ShapeCheck(contract.declared or ANYTHING, json_values=self._json_values)
        self._rules = RuleEvaluator(RuleSet(contract.rules, contract.shape), json_values=self._json_values)
        # Whether a verdict may depend on the record's timestamp.
        self.reads_now = self._schema_rules is not None and self._schema_rules.reads_now
        # Whether a record's value is the contract's own Protobuf message, with nothing around it.
        is_bare = contract.framing is Framing.NONE and contract.envelope is Envelope.NONE
        self._is_own_message = is_bare and contract.format is Format.PROTOBUF

        # JSON does not tell integers, doubles and decimals apart, so its numbers need two corrections. A `number`
        # field that was decoded exactly is rounded to a double, and an integer field is checked for a lost fraction.
        json_fields = contract.declared if contract.format is Format.JSON else None
        self._round = rounder_for(json_fields) if json_fields else None
        self._always_rounds = self._round is not None and (reads_exact_numbers(contract) or not self._json_values)
        declared = json_fields.walk() if json_fields else ()
        self._integer_paths = [path for path, shape in declared if shape.type is FieldType.INTEGER]

        # For most contracts, `_passes_fast_checks` comes down to one compiled function. `decode_and_check` calls that
        # function directly, because going through the method makes a small Avro record about 10% slower.
        self._only_fast_check: FastCheck | None = self._fields.passes
        if self._schema and self._json_values and contract.declared is None and not self._schema.backtracks:
            self._only_fast_check = self._schema.passes
        elif self._schema or self._always_rounds:
            self._only_fast_check = None

        self._whole_change = None
        if contract.whole_change is not None and change_conditions(contract):
            self._whole_change = Checker(contract.whole_change, options)
            self.decode_and_check = self._check_row_and_change  # type: ignore[method-assign]
            self.reads_now = True

        if contract.subject is not None and contract.framing is Framing.CONFLUENT and not is_chosen:
            from validator.validation.by_schema_id import BySchemaId

            self._by_schema_id = BySchemaId(contract.subject, options, partial(Checker, is_chosen=True))
            # The method is replaced, so that other contracts pay nothing for the choice.
            self.decode_and_check = self._check_by_schema_id  # type: ignore[method-assign]
            self.reads_now = True

    def check(self, value: bytes, headers: Headers | None = None, timestamp_ms: int | None = None) -> Verdict:
        return self.decode_and_check(value, headers, timestamp_ms)[1]

    def decode_and_check(
        self, value: bytes, headers: Headers | None = None, timestamp_ms: int | None = None
    ) -> tuple[Any, Verdict]:
        """Returns the event in a record's value, or `NO_EVENT`, and the record's verdict.

        The record's timestamp is `now` in the rules of a schema or a subject. Without one, `now` is the present.
        """
        # 1. Decode the value.
        try:
            event = self._codec.decode(value, headers)
        except (DecodeError, SchemaMismatch) as error:
            return self._check_after_decode_error(error, timestamp_ms)

        # 2. Most events pass the fast checks of the schema, the fields and the rules, and end here.
        only_check = self._only_fast_check
        if only_check(event) if only_check else self._passes_fast_checks(event, self._always_rounds):
            if self._schema_rules is not None:
                return event, self._check_rules(event, timestamp_ms, value if self._is_own_message else None)
            return event, self._check_rules(event) if self._rules.undecided(event) else CLEAN

        # 3. If decoding may have hidden a fraction in an integer field, start again with the exact digits.
        if self._may_have_lost_fraction(event):
            # Two copies of a large event would exceed the memory limit.
            del event
            return self.read_and_check(self._fraction_codec.decode, value, headers, timestamp_ms=timestamp_ms)

        # 4. Find out what is wrong. That may be nothing, because a fast check can fail a valid event.
        return event, self._find_violations(event, ViolationCollector(), self._always_rounds, timestamp_ms)

    def _check_by_schema_id(
        self, value: bytes, headers: Headers | None = None, timestamp_ms: int | None = None
    ) -> tuple[Any, Verdict]:
        """Takes the place of `decode_and_check` for a subject, whose versions each have a `Checker`."""
        try:
            checker = self._by_schema_id.choose(value, headers)
        except DecodeError as error:
            return NO_EVENT, Verdict((error.violation,), 1)
        return checker.decode_and_check(value, headers, timestamp_ms)

    def _check_row_and_change(
        self, value: bytes, headers: Headers | None = None, timestamp_ms: int | None = None
    ) -> tuple[Any, Verdict]:
        """Takes the place of `decode_and_check` for a Debezium subject that has conditions on the whole change."""
        row, verdict = Checker.decode_and_check(self, value, headers, timestamp_ms)
        if row is NO_EVENT or self._whole_change is None:
            return row, verdict
        return row, with_change_conditions(verdict, self._whole_change.check(value, headers, timestamp_ms))

    def check_mapping(self, mapping: Mapping[str, object]) -> Verdict:
        """Checks a Python mapping as if a producer had serialised it."""
        verdict = self._check_mapping(mapping)
        if self._whole_change is None or not has_row(mapping):
            return verdict
        return with_change_conditions(verdict, self._whole_change.check_mapping(mapping))

    def _check_mapping(self, mapping: Mapping[str, object]) -> Verdict:
        """The steps are those of `decode_and_check`."""
        try:
            event = self._codec.from_python(mapping)
        except (DecodeError, SchemaMismatch) as error:
            return self._check_after_decode_error(error)[1]
        if self._passes_fast_checks(event, self._always_rounds):
            return self._check_rules(event)
        if self._may_have_lost_fraction(event):
            return self.read_and_check(self._fraction_codec.from_python, mapping)[1]
        return self._find_violations(event, ViolationCollector(), self._always_rounds)

    def read_and_check(
        self, read: Callable[..., Any], *source: object, timestamp_ms: int | None = None
    ) -> tuple[Any, Verdict]:
        """Works like `decode_and_check`, with `read(*source)` in place of the contract's codec."""
        try:
            event = read(*source)
        except (DecodeError, SchemaMismatch) as error:
            return self._check_after_decode_error(error, timestamp_ms)
        return event, self.check_event(event, timestamp_ms)

    def check_event(self, event: Any, timestamp_ms: int | None = None) -> Verdict:
        """Checks an event that is already decoded."""
        if self._passes_fast_checks(event, may_hold_decimals=True):
            has_more = self._schema_rules is not None or self._rules.undecided(event)
            return self._check_rules(event, timestamp_ms) if has_more else CLEAN
        return self._find_violations(event, ViolationCollector(), timestamp_ms=timestamp_ms)

    def streaming_validator(self, paths: Iterable[FieldPath]) -> DecodeAndCheck:
        """Returns a function that works like `decode_and_check`, for a caller that reads only `paths` of the event.

        Where it can, the function validates a record while it scans the bytes, and builds only the fields that the
        caller and the rules read. It hands a record that is not clearly valid to `decode_and_check`.
        """
        top_fields = {path[:1] for path in chain(paths, self._rules.reads)}
        reads_it_all = () in top_fields or (EACH,) in top_fields
        if reads_it_all or (root := self._scanned_check) is None:
            return self.decode_and_check
        plan = ScanPlan(
            root,
            frozenset(name for (name,) in top_fields),
            json_codec_for(self.contract, self._options),
            self._rules.undecided,
            self._check_rules,
            self.decode_and_check,
            self._check_after_decode_error,
        )
        if self.contract.format is Format.JSON:
            return json_validator(plan, self.contract, self._options, self._codec, self._fields)
        return binary_validator(plan, self.contract, self._options, self._codec)

    @cached_property
    def _scanned_check(self) -> Any:
        """The compiled check that stands for all of this contract's checks but its rules, if there is one."""
        contract, speedups = self.contract, _speedups.load("shapes")
        if not speedups or contract.format is Format.MSGPACK or self._schema_rules or self.reads_now:
            return None
        if self._schema is None:
            return None if self._round and reads_exact_numbers(contract) else self._fields.compiled
        is_alone = contract.declared is None and self._json_values and not self._schema.backtracks
        return speedups.check_for_schema(self._schema.schema, self._schema.test_for) if is_alone else None

    def _passes_fast_checks(self, event: Any, may_hold_decimals: bool) -> bool:
        """Whether the event is sure to satisfy the schema and the fields."""
        if (schema := self._schema) is not None:
            # Patterns that backtrack need the record's budget, which only `_find_violations` opens.
            if schema.backtracks or not schema.passes(event if self._json_values else self._as_json(event)):
                return False
            if self.contract.declared is None:
                return True
        return self._fields.passes(self._round(event) if may_hold_decimals and self._round else event)

    def _check_rules(self, event: Any, timestamp_ms: int | None = None, wire: bytes | None = None) -> Verdict:
        with Budget():
            violations = [*self._check_schema_rules(event, timestamp_ms, wire=wire), *self._rules.evaluate(event)]
        return ViolationCollector(violations).verdict() if violations else CLEAN

    def _check_schema_rules(
        self, event: Any, timestamp_ms: int | None, withheld: Set[str] = frozenset(), wire: bytes | None = None
    ) -> list[Violation]:
        if self._schema_rules is None:
            return []
        return self._schema_rules.evaluate(
            self._as_json(event) if self._schema else event, timestamp_ms, withheld, wire
        )

    def _find_violations(
        self, event: Any, collector: ViolationCollector, may_hold_decimals: bool = True, timestamp_ms: int | None = None
    ) -> Verdict:
        """Runs the full checks of the schema, the fields and the rules, in that order."""
        is_decoded_whole = not collector.has_errors
        with Budget():
            try:
                if self._schema is not None:
                    self._schema.report(self._as_json(event), collector)
                collector.end_schema_check(self.contract.shape)
                # A schema's rules rely on its types. An event that lacks them is quarantined already.
                if self._schema_rules and is_decoded_whole and len(collector.unreadable) == len(collector.withheld):
                    for violation in self._check_schema_rules(event, timestamp_ms, collector.withheld):
                        collector.keep(violation)
                self._fields.report(self._round(event) if may_hold_decimals and self._round else event, None, collector)
            except TooManyViolations:
                return collector.verdict()
            for violation in self._rules.evaluate(event, collector.unreadable, is_invalid=collector.has_errors):
                collector.keep(violation)
        return collector.verdict()

    def _check_after_decode_error(
        self, error: DecodeError | SchemaMismatch, timestamp_ms: int | None = None
    ) -> tuple[Any, Verdict]:
        """Reports the codec's violations, and checks as much of the event as the codec could read."""
        if isinstance(error, DecodeError):
            return NO_EVENT, Verdict((error.violation,), 1)
        if not isinstance(error, PartialEvent):
            return error.event, self._find_violations(error.event, ViolationCollector(error.violations, error.total))
        collector = ViolationCollector(error.violations, error.total, error.withheld)
        if error.event is None:
            return NO_EVENT, collector.verdict()
        return error.event, self._find_violations(error.event, collector, timestamp_ms=timestamp_ms)

    def _as_json(self, event: Any) -> Any:
        return event if self._json_values else to_json_value(event, self.contract.shape)

    def _may_have_lost_fraction(self, event: Any) -> bool:
        """Whether an integer field holds a whole double, such as 1.0, which may have been 1.0000000000000000001."""
        return any(map(any_at, repeat(event), self._integer_paths, repeat(_is_whole_double)))

    @cached_property
    def _fraction_codec(self) -> Codec:
        """A codec that keeps tiny fractions. It is slower for every number with a point, so it is a second choice."""
        return codec_for(self.contract, replace(self._options, keep_small_fractions=True))


def _is_whole_double(value: object) -> bool:
    return type(value) is float and value.is_integer()


def require_constraints(contract: Contract) -> None:
    """Refuses a contract that states nothing, as half a file does. A schema that accepts anything is a statement."""
    shape = contract.shape
    has_fields = shape.fields or shape.additional_fields is not AdditionalFields.ALLOW
    if contract.schema is None and not (has_fields or contract.rules):
        message = f"contract '{contract.name}' promises nothing, so every event would pass"
        raise ContractError(Problem(contract.place, message, "Add 'fields', a 'schema' or 'rules'."))
