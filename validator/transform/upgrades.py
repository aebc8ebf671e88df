"""Turns a record of one version into one of the next, by the edits that the contract's `upgrade` describes."""

import json
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Raw

from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.schemas import ProtobufSchema
from validator.contract.shape import EACH, FieldPath, FieldType, Shape, dotted, overlap
from validator.contract.timestamps import Encoding
from validator.contract.upgrade import Upgrade
from validator.errors import ContractError, InfrastructureError, Problem, UsageError
from validator.formats import protobuf
from validator.formats.codec import DecodeError, ReadOptions
from validator.formats.edits import DROP, Edit, EditPath, Unwritable
from validator.formats.envelopes.debezium import unavailable_columns
from validator.formats.json.codec import JsonCodec, encode_json
from validator.formats.json.editing import read_members, write_members
from validator.formats.json.values import to_json_value
from validator.formats.writer_schemas import SchemaId
from validator.records import Headers
from validator.transform import paths
from validator.transform.paths import ABSENT, value_at
from validator.transform.repairs import RepairFailed
from validator.transform.rewriting import Rewriter
from validator.validation.budget import Budget
from validator.validation.cel import ErrorValue
from validator.validation.cel.formula import Formula, undeclared

# Most editors go through the whole record for each edit, so the product of the two is limited. Plain JSON is not.
MAX_EDITS_TIMES_BYTES = 20_000_000


class VersionField(NamedTuple):
    """The field in which events name their version, and the function that gives its new value from the old one."""

    path: FieldPath
    renew: Callable[[Any], Any]


class UpgradeStep:
    """Rewrites the records of `old` for `new`, without validating them. If `new` has no `upgrade`, no field changes."""

    def __init__(
        self, old: Contract, new: Contract, options: ReadOptions, version_field: VersionField | None = None
    ) -> None:
        """Type-checks the upgrade against both versions. Raises `ContractError`."""
        self.old, self.new, self._options = old, new, options
        upgrade = new.upgrade or Upgrade()
        self.formulas = _compile(upgrade, old, new)
        self._drops = [removal.path for removal in upgrade.drops]
        if version_field and any(overlap(version_field.path, path) for path in self.formulas):
            version_field = None
        self._version_field = version_field
        self._copies = {path: formula.source for path, formula in self.formulas.items() if formula.source}
        self._edits_json = old.format is Format.JSON and old.envelope in (Envelope.NONE, Envelope.CLOUDEVENTS)
        self._new_fields = {path for path in self.formulas if any(undeclared(path, old.shape))}
        # Without framing, the old Protobuf schema does not show the fields that it lacks, so the new one reads those.
        self._unseen_fields = {path for path in self._new_fields if _has_new_number(path, old, new)}
        self._new_reader = Rewriter(new, options) if self._unseen_fields else None
        self._top_level = None if version_field else _TopLevelEdits.of(old, self.formulas, self._drops, options)

    def apply(self, value: bytes, headers: Headers | None, *, is_clean: bool = False) -> tuple[bytes, Headers | None]:
        """Returns the new value and headers. `is_clean` says that `old` has found no violation at all in the record.

        Raises `RepairFailed`, or `InfrastructureError` if a schema cannot be had.
        """
        try:
            if self._top_level is not None and value[:1] == b"{" and (new := self._top_level.apply(value, is_clean)):
                return new, headers
            with Budget():
                as_new = self._read_as_new(value, headers)
                return self._rewriter.rewrite_each(
                    value, headers, lambda event: self._edits(event, as_new, len(value)), self._copies
                )
        except DecodeError as error:
            raise RepairFailed(str(error)) from None
        except Unwritable as error:
            raise RepairFailed(f"the record cannot hold it: {error}") from None
        except RecursionError:
            raise RepairFailed("the event nests too deeply") from None

    @cached_property
    def _rewriter(self) -> Rewriter:
        """It is built for the first record, since it may ask the Schema Registry."""
        try:
            return Rewriter(self.old, self._options, schema_id_of(self.new), self.new)
        except UsageError as error:
            # The records are not to blame for a schema that is yet to be registered, so they wait.
            cause = error.problems[0].message.removeprefix("--schema-id: ")
            message = f"the schema of version {self.new.version} of '{self.new.name}' cannot be used: {cause}"
            raise InfrastructureError(f"{message}. Register it, or correct the upgrade's 'schema_id'.") from None

    def _read_as_new(self, value: bytes, headers: Headers | None) -> Any:
        try:
            return self._new_reader and self._new_reader.raw(value, headers)
        except DecodeError:
            return None

    def _edits(self, event: Any, as_new: Any, record_bytes: int) -> list[Edit]:
        # Drops go first, since in Protobuf a new field may have the number of a dropped one.
        edits = [Edit(place, DROP) for path in self._drops for place in reversed(_places(path, event))]
        withheld = unavailable_columns(event) if self.old.envelope is Envelope.DEBEZIUM else set()
        for path, formula in self.formulas.items():
            places = _places(path, event)
            if formula.source is None and any(read[0] in withheld for read in formula.inputs if read):
                raise RepairFailed(f"'{dotted(path)}': Debezium left out a large value that the expression reads")
            values = formula.values(event, places) if formula.source is None else _copied(formula.source, event, places)
            for place, new in zip(places, values, strict=False):
                edits.append(Edit(place, _checked(path, new)))
                if path in self._unseen_fields:
                    # Protobuf reads a field that was never written as zero or empty.
                    self._refuse_to_overwrite(path, value_at(as_new, place) or None, new)
                elif path in self._new_fields:
                    self._refuse_to_overwrite(path, value_at(event, place), new)
        if (named := self._version_field) is not None:
            edits.append(Edit(named.path, named.renew(value_at(event, named.path))))
        edits = [edit for edit in edits if edit.value is not DROP or value_at(event, edit.path) is not ABSENT]
        many = len(edits) - len(self.formulas) - len(self._drops)
        if not self._edits_json and many > 1 and many * record_bytes > MAX_EDITS_TIMES_BYTES:
            raise RepairFailed(f"{len(edits):,} edits are too many for a record of {record_bytes:,} bytes")
        return edits

    def _refuse_to_overwrite(self, path: FieldPath, held: Any, new: Any) -> None:
        """Saves the values of a new producer that does not name its version, and whose record is taken for an old one.

        A producer that sends both the old and the new field loses nothing, so its record passes if they agree.
        """
        if held is ABSENT or held is None:
            return
        target = self.formulas[path].target
        if new is DROP or _comparable(held, target) != _comparable(new, target):
            raise RepairFailed(
                f"the event already has '{dotted(path)}', which version {self.old.version} does not declare, and that "
                f"value would be lost. If the event is of version {self.new.version}, its producer must say so"
            )


class _TopLevelEdits:
    """The usual upgrade, which moves or computes top-level fields of plain JSON, and needs to parse only those.

    It gives the same event as `UpgradeStep._edits` and the `Rewriter` would, several times faster.
    """

    def __init__(
        self, shape: Shape, formulas: Mapping[FieldPath, Formula], drops: list[FieldPath], options: ReadOptions
    ) -> None:
        self._drops = [name for (name,) in drops]
        self._new_fields = [name for (name,) in formulas if name not in shape.fields]
        self._copies = [(name, it.source[0]) for (name,), it in formulas.items() if it.source]
        self._computed = [
            (name, it, it.target is not None and it.target.encoding is Encoding.STRING)
            for (name,), it in formulas.items()
            if not it.source
        ]
        # A `number` is a double in an expression, so its exact digits are not needed.
        doubles = {name for name, field in shape.fields.items() if field.type is FieldType.NUMBER}
        inputs = {path[0] for _, formula, _ in self._computed for path in formula.inputs}
        self._parsers = [(name, JsonCodec(options, exact_numbers=name not in doubles).parse) for name in inputs]

    @classmethod
    def of(
        cls, old: Contract, formulas: Mapping[FieldPath, Formula], drops: list[FieldPath], options: ReadOptions
    ) -> "_TopLevelEdits | None":
        """Returns None unless the upgrade is of this kind."""
        if (old.format, old.framing, old.envelope) != (Format.JSON, Framing.NONE, Envelope.NONE):
            return None
        edited = (*formulas, *drops, *(it.source for it in formulas.values() if it.source))
        reads_it_all = any(path[:1] in ((), (EACH,)) for it in formulas.values() for path in it.inputs)
        return (
            None if reads_it_all or any(len(path) > 1 for path in edited) else cls(old.shape, formulas, drops, options)
        )

    def apply(self, value: bytes, is_clean: bool) -> bytes | None:
        """Returns None if the event has one of the new fields already, which only `UpgradeStep._edits` can judge."""
        members: dict[str, Any] = read_members(value)
        for name in self._new_fields:
            if name in members:
                return None
        event, copied = {}, []
        for name, parse in self._parsers:
            if name in members:
                event[name] = parse(members[name])
        for name, source in self._copies:
            copied.append((name, members.get(source, DROP)))
        # Everything that is read has been set aside by now, so the members can change.
        for name in self._drops:
            members.pop(name, None)
        for name, new in copied:
            if new is DROP:
                members.pop(name, None)
            else:
                members[name] = new
        for name, formula, is_text in self._computed:
            new = formula.value_in_valid(event) if is_clean else next(formula.values(event, [()]))
            if type(new) is int and not is_text:
                members[name] = new
            elif new is DROP:
                members.pop(name, None)
            else:
                members[name] = Raw(encode_json(to_json_value(_checked((name,), new), formula.target)))
        return write_members(members)


def schema_id_of(contract: Contract) -> SchemaId | None:
    """Returns the schema id that a record gets when it is upgraded to this version, if one is known."""
    if contract.framing is not Framing.CONFLUENT:
        return None
    if contract.upgrade and contract.upgrade.schema_id is not None:
        return contract.upgrade.schema_id
    return contract.subject.schema_id if contract.subject else None


def obstacle(old: Contract, new: Contract) -> str | None:
    """Says why no record of `old` can be rewritten for `new`, whatever it holds."""
    for what in ("format", "framing", "envelope"):
        if getattr(old, what) is not getattr(new, what):
            return f"version {new.version} has another {what} than version {old.version}, and an upgrade keeps it"
    changes_fields = new.upgrade is not None and bool(new.upgrade.sets or new.upgrade.drops)
    if changes_fields and new.framing is Framing.CONFLUENT and schema_id_of(new) is None:
        return (
            f"version {new.version} does not say which schema id its records have; "
            "write 'schema: subject:NAME@VERSION' in it, or 'schema_id' in its upgrade"
        )
    return None


def _compile(upgrade: Upgrade, old: Contract, new: Contract) -> dict[FieldPath, Formula]:
    formulas = {}
    problems = [
        Problem(removal.place, f"the upgrade drops a field, but {error.message}", error.hint)
        for removal in upgrade.drops
        for error in undeclared(removal.path, old.shape)
    ]
    for assignment in upgrade.sets:
        try:
            formulas[assignment.path] = Formula(assignment, old.shape, new.shape, json_values=old.format is Format.JSON)
        except ContractError as error:
            problems += error.problems
    if problems:
        earlier = f"version {old.version} declares"
        raise ContractError(
            *(Problem(it.place, it.message.replace("the contract declares", earlier), it.hint) for it in problems)
        )
    return formulas


def _has_new_number(path: FieldPath, old: Contract, new: Contract) -> bool:
    """Whether the records are unframed Protobuf, and the path leads through a field number that `old` lacks."""
    if old.framing is not Framing.NONE or not (
        isinstance(old.schema, ProtobufSchema) and isinstance(new.schema, ProtobufSchema)
    ):
        return False
    before, after = protobuf.root_of(old.schema), protobuf.root_of(new.schema)
    for step in (step for step in path if step != EACH):
        if (field := after.by_name.get(step)) is None:
            break
        if (known := before.by_number.get(field.number)) is None:
            return True
        if known.message is None or field.message is None:
            break
        before, after = known.message, field.message
    return False


def _places(path: FieldPath, event: Any) -> list[EditPath]:
    return list(paths.FieldPath("", path).expand(event)) if EACH in path else [path]


def _copied(source: FieldPath, event: Any, places: list[EditPath]) -> Iterator[Any]:
    for place in places:
        # Each `[]` in the source stands for the same item as in the place.
        value = value_at(event, [place[depth] if step == EACH else step for depth, step in enumerate(source)])
        yield DROP if value is ABSENT else value


def _comparable(value: Any, shape: Shape | None) -> Any:
    """Returns a form in which equal values are equal, whether they were decoded or computed."""
    return json.loads(encode_json(to_json_value(value, shape)), parse_float=Decimal)


def _checked(path: FieldPath, value: Any) -> Any:
    if isinstance(value, ErrorValue):
        raise RepairFailed(f"'{dotted(path)}': {value.reason}")
    return value
