"""Finds every way in which a value breaks its shape."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from validator import _speedups
from validator.contract.shape import EACH, AdditionalFields, FieldPath, FieldType, Shape
from validator.validation.collector import LinkedPath, ViolationCollector
from validator.validation.fields.constraints import constraint_checks
from validator.validation.fields.fast_check import FastCheck, fast_check_for
from validator.validation.fields.field_types import TypeMismatch, reader_for
from validator.verdict import Code, Severity

_UNKNOWN_FIELD_SEVERITY = {AdditionalFields.REJECT: Severity.ERROR, AdditionalFields.WARN: Severity.WARNING}


class ShapeCheck:
    """One for each shape in a contract. `report` has the last word, and is needed only where `passes` says no."""

    def __init__(self, shape: Shape, path: FieldPath = (), *, json_values: bool) -> None:
        self._shape = shape
        self._path = path
        self._json_values = json_values
        self._read = reader_for(shape)
        self._demands = tuple(constraint_checks(shape, self._read))
        self._fields = {name: self._child(name, field) for name, field in shape.fields.items()}
        self._element = None if shape.element is None else self._child(EACH, shape.element)
        is_record = shape.type is FieldType.OBJECT and shape.element is None
        self._unknown_field_severity = _UNKNOWN_FIELD_SEVERITY.get(shape.additional_fields) if is_record else None

    def _child(self, step: str, shape: Shape) -> "ShapeCheck":
        return ShapeCheck(shape, (*self._path, step), json_values=self._json_values)

    @cached_property
    def passes(self) -> FastCheck:
        return self.compiled.passes if self.compiled else fast_check_for(self._shape, json_values=self._json_values)

    @cached_property
    def compiled(self) -> Any:
        """The fast check in compiled code, which is faster still. None without the speedups."""
        if not (speedups := _speedups.load("shapes")):
            return None
        fields = {name: check.compiled for name, check in self._fields.items()}
        element = None if self._element is None else self._element.compiled
        return speedups.check_for(self._shape, fields, element, json_values=self._json_values)

    @cached_property
    def _suspects(self) -> Callable[[dict[str, Any]], list[str]]:
        """Of an object's declared fields, those that are missing though required, or do not pass their screen."""
        if self.compiled:
            return self.compiled.failing_fields  # type: ignore[no-any-return]
        screens = [(name, check.passes, check._shape.required) for name, check in self._fields.items()]
        return lambda fields: [
            name for name, passes, required in screens if (not passes(fields[name]) if name in fields else required)
        ]

    def report(self, value: Any, trail: LinkedPath, tally: ViolationCollector) -> None:
        shape = self._shape
        if value is None and (shape.nullable or shape.required or shape.type is FieldType.ANY):
            if not shape.nullable:
                self._report_missing("null", trail, tally)
            return
        if shape.deprecated:
            successor = f"; use {shape.deprecated.replaced_by}" if shape.deprecated.replaced_by else ""
            tally.add(Code.DEPRECATED, trail, f"this field is deprecated{successor}", Severity.INFO)
        value = self._read(value)
        if type(value) is TypeMismatch:
            tally.unreadable.add(self._path)
            tally.add(value.code, trail, value.message)
            return
        for code, kinds, complaint in self._demands:
            if isinstance(value, kinds) and (message := complaint(value)):
                if code is Code.FORMAT:
                    tally.unreadable.add(self._path)
                tally.add(code, trail, message, shape.severity)
        if type(value) is dict:
            self._report_fields(value, trail, tally)
        if self._element is not None and type(value) in (list, dict):
            self._report_elements(self._element, value, trail, tally)

    def _report_missing(self, found: str, trail: LinkedPath, tally: ViolationCollector) -> None:
        tally.unreadable.add(self._path)
        tally.add(
            Code.REQUIRED, trail, f"expected a value for this required field, found {found}", self._shape.severity
        )

    def _report_fields(self, fields: dict[str, Any], trail: LinkedPath, tally: ViolationCollector) -> None:
        for name in self._suspects(fields):
            if name in fields:
                self._fields[name].report(fields[name], (trail, name), tally)
            else:
                self._fields[name]._report_missing("none", (trail, name), tally)
        if self._unknown_field_severity and not fields.keys() <= self._fields.keys():
            message = "expected only the fields that the contract declares, found another"
            for name in fields:
                if name not in self._fields:
                    tally.add(Code.UNKNOWN_FIELD, (trail, name), message, self._unknown_field_severity)

    def _report_elements(
        self, check: "ShapeCheck", container: Any, trail: LinkedPath, tally: ViolationCollector
    ) -> None:
        passes = check.passes
        for step, item in container.items() if type(container) is dict else enumerate(container):
            if not passes(item) and step not in self._fields:
                check.report(item, (trail, step), tally)
