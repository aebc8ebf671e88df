"""Finds every way in which a value breaks its shape."""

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
    """Checks one shape of a contract. `passes` is the fast check, and `report` decides the values that fail it."""

    def __init__(self, shape: Shape, path: FieldPath = (), *, json_values: bool) -> None:
        self._shape = shape
        self._path = path
        self._json_values = json_values
        self._read = reader_for(shape)
        self._constraints = tuple(constraint_checks(shape, self._read))
        self._fields = {name: self._child(name, field) for name, field in shape.fields.items()}
        self._element = None if shape.element is None else self._child(EACH, shape.element)
        is_record = shape.type is FieldType.OBJECT and shape.element is None
        self._unknown_field_severity = _UNKNOWN_FIELD_SEVERITY.get(shape.additional_fields) if is_record else None

    def _child(self, step: str, shape: Shape) -> "ShapeCheck":
        return ShapeCheck(shape, (*self._path, step), json_values=self._json_values)

    def of_field(self, name: str) -> "ShapeCheck":
        return self._fields[name]

    @cached_property
    def passes(self) -> FastCheck:
        """The fast check. It is a stored function, so that each record makes a single call into compiled code."""
        return self.compiled.passes if self.compiled else fast_check_for(self._shape, json_values=self._json_values)

    @cached_property
    def compiled(self) -> Any:
        """The fast check in Cython, which is faster than that of `fast_check_for`. It is None without the speedups."""
        if not (speedups := _speedups.load("shapes")):
            return None
        fields = {name: check.compiled for name, check in self._fields.items()}
        element = None if self._element is None else self._element.compiled
        return speedups.check_for(self._shape, fields, element, json_values=self._json_values)

    def report(self, value: Any, location: LinkedPath, collector: ViolationCollector) -> None:
        """Adds the violations of the value, and of everything in it, to the collector."""
        shape = self._shape
        if value is None and (shape.nullable or shape.required or shape.type is FieldType.ANY):
            if not shape.nullable:
                self._report_missing("null", location, collector)
            return
        if shape.deprecated:
            successor = f"; use {shape.deprecated.replaced_by}" if shape.deprecated.replaced_by else ""
            collector.add(Code.DEPRECATED, location, f"this field is deprecated{successor}", Severity.INFO)
        value = self._read(value)
        if type(value) is TypeMismatch:
            collector.unreadable.add(self._path)
            collector.add(value.code, location, value.message)
            return
        for code, kinds, error_for in self._constraints:
            if isinstance(value, kinds) and (message := error_for(value)):
                if code is Code.FORMAT:
                    collector.unreadable.add(self._path)
                collector.add(code, location, message, shape.severity)
        if type(value) is dict:
            self._report_fields(value, location, collector)
        if self._element is not None and type(value) in (list, dict):
            self._report_elements(self._element, value, location, collector)

    def _report_missing(self, found: str, location: LinkedPath, collector: ViolationCollector) -> None:
        collector.unreadable.add(self._path)
        collector.add(
            Code.REQUIRED, location, f"expected a value for this required field, found {found}", self._shape.severity
        )

    def _report_fields(self, fields: dict[str, Any], location: LinkedPath, collector: ViolationCollector) -> None:
        for name in self._failing_fields(fields):
            if name in fields:
                self._fields[name].report(fields[name], (location, name), collector)
            else:
                self._fields[name]._report_missing("none", (location, name), collector)
        if self._unknown_field_severity and not fields.keys() <= self._fields.keys():
            message = "expected only the fields that the contract declares, found another"
            for name in fields:
                if name not in self._fields:
                    collector.add(Code.UNKNOWN_FIELD, (location, name), message, self._unknown_field_severity)

    def _failing_fields(self, fields: dict[str, Any]) -> list[str]:
        """Returns the declared fields that are missing though required, or that fail their fast check."""
        if self.compiled:
            return self.compiled.failing_fields(fields)  # type: ignore[no-any-return]
        return [
            name
            for name, check in self._fields.items()
            if (not check.passes(fields[name]) if name in fields else check._shape.required)
        ]

    def _report_elements(
        self, check: "ShapeCheck", container: Any, location: LinkedPath, collector: ViolationCollector
    ) -> None:
        passes = check.passes
        for step, item in container.items() if type(container) is dict else enumerate(container):
            if not passes(item) and step not in self._fields:
                check.report(item, (location, step), collector)
