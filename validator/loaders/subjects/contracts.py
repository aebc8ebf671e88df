"""Builds the contract for `subject:NAME`, and for a contract file that has `schema: subject:NAME`.

Either is built over one version of the subject. Its `subject` builds it again over whichever version wrote a record.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from uuid import UUID

from validator.contract.history import History
from validator.contract.model import Contract, Envelope, Format
from validator.contract.schemas import ProtobufSchema
from validator.contract.shape import Shape
from validator.contract.subject import SubjectName
from validator.errors import ContractError, InfrastructureError, Place, Problem
from validator.loaders.schema_files import SchemaFile
from validator.loaders.subjects.debezium import is_change, is_from_debezium, with_column_types
from validator.loaders.subjects.source import SubjectSource, source_of
from validator.loaders.subjects.version import RegisteredVersion
from validator.verdict import Code, Violation

# Reads a contract file, with the given schema in place of its `schema` key.
ReadOver = Callable[[SchemaFile], Contract]

_MAX_REASON = 300


def read_subject(text: str, envelope: Envelope | None = None) -> Contract:
    """Loads the version that `text` names, or else the latest."""
    link = _link(text, None, None, envelope)
    return link.over(link.candidates()[-1])


def read_subject_history(text: str, envelope: Envelope | None = None) -> History:
    """Loads each version that can be used. Records of the others are quarantined, and stop no other producer."""
    link = _link(text, None, None, envelope)
    *older, newest = link.usable_versions()
    return History([*older, replace(newest, unenforced=(*newest.unenforced, *link.unusable_above(newest)))])


def read_over_subject(text: str, place: Place, read_over: ReadOver, envelope: Envelope | None) -> Contract:
    """Loads a contract file over the newest version of its subject that it fits."""
    return _link(text, place, read_over, envelope).current()


def version_of(contract: Contract) -> RegisteredVersion:
    """Returns the version of its subject that a contract was built over."""
    version = contract.subject.version if isinstance(contract.subject, SubjectLink) else None
    assert version is not None
    return version


def _link(text: str, place: Place | None, read_over: ReadOver | None, envelope: Envelope | None) -> "SubjectLink":
    name = SubjectName.parse(text, place)
    return SubjectLink(name, source_of(name, place), read_over, envelope)


@dataclass(frozen=True)
class SubjectLink:
    """The `Subject` of a contract. Without `read_over`, the contract is the subject itself."""

    name: SubjectName
    source: SubjectSource = field(compare=False, repr=False)
    read_over: ReadOver | None = field(compare=False, repr=False)
    # The envelope that the user asks for. Without one, a Debezium subject is read with Debezium's.
    envelope: Envelope | None = field(compare=False, repr=False)
    # The version that the contract was built over.
    version: RegisteredVersion | None = field(default=None, compare=False, repr=False)

    @property
    def schema_id(self) -> int | UUID | None:
        # Every client reads a numeric id, and only recent ones read a GUID.
        return min(self.version.ids, key=lambda it: isinstance(it, UUID), default=None) if self.version else None

    def writer(self, schema_id: int | UUID) -> Contract | Violation:
        subject = self.name.subject
        if (version := self.source.find(subject, schema_id)) is None:
            message = f"expected the id of a schema of subject '{subject}', found {schema_id}"
            return Violation(Code.UNKNOWN_SCHEMA, "", message)
        try:
            return replace(version.contract(version.schema()), subject=replace(self, version=version))
        except ContractError as error:
            return _unusable(f"version {version.number} of subject '{subject}' cannot be used", error)

    def contract_for(self, writer: Contract, message: str | None, version: int | None) -> Contract | Violation:
        chosen, pinned = version_of(writer), self.name.version or version
        chosen = next((it for it in self.source.known(self.name.subject) if it.number == pinned), chosen)
        try:
            contract = self.over(chosen, None if self.name.message else message)
        except ContractError as error:
            return _unusable(f"the contract does not fit version {chosen.number} of '{self.name.subject}'", error)
        if contract.topic_problem:
            # The records may be good, so their partition pauses. The gate would not have started with this version.
            raise InfrastructureError(str(contract.topic_problem))
        theirs, ours = ((it.whole_change or it).schema for it in (writer, contract))
        if self.name.message and isinstance(theirs, ProtobufSchema):
            assert isinstance(ours, ProtobufSchema)
            if (written := message or theirs.message) != ours.message:
                return Violation(Code.SCHEMA, "", f"expected message {ours.message}, found {written}")
        return contract

    def current(self) -> Contract:
        newest = next(self._newest_first())
        return replace(newest, unenforced=(*newest.unenforced, *self.unusable_above(newest)))

    def shapes(self) -> Iterator[Shape]:
        return (shape for version in self.source.known(self.name.subject) for shape in version.shapes)

    def candidates(self) -> list[RegisteredVersion]:
        """Returns the version that the name pins, or else all. A pinned one stays in use after it is deleted."""
        if self.name.version is None:
            return list(self.source.versions(self.name.subject))
        return [it for it in self.source.known(self.name.subject) if it.number == self.name.version]

    def usable_versions(self) -> list[Contract]:
        return list(self._newest_first())[::-1]

    def unusable_above(self, contract: Contract) -> Iterator[str]:
        """Yields a warning for each later version than the one that `contract` was built over."""
        for version in self.candidates():
            try:
                if version.number > version_of(contract).number:
                    self.over(version)
            except ContractError as error:
                yield f"{error.problems[0]} Until then, the records of {version.label} are quarantined."

    def over(self, version: RegisteredVersion, message: str | None = None) -> Contract:
        """Builds the contract over one version. Raises `ContractError` if the two do not fit."""
        if self.name.message and version.format is not Format.PROTOBUF:
            hint = f"Remove #{self.name.message}."
            raise ContractError(Problem(Place(version.label), "only a Protobuf schema has messages", hint))
        message = message or self.name.message
        schema = self._schema(version, message)
        contract = version.contract(schema) if self.read_over is None else self._read_file(self.read_over, schema)
        is_row = self._describes_rows(version, message)
        contract = version.applied_to_row(contract, message) if is_row else version.applied_to(contract)
        return replace(contract, subject=replace(self, version=version))

    def _describes_rows(self, version: RegisteredVersion, message: str | None) -> bool:
        """Whether the contract is about the rows in the version's change events, and not about its whole events."""
        shape = version.schema(message).shape
        return is_change(shape) if self.envelope is Envelope.DEBEZIUM else not self.envelope and is_from_debezium(shape)

    def _schema(self, version: RegisteredVersion, message: str | None) -> SchemaFile:
        if not self._describes_rows(version, message):
            return version.schema(message)
        row = version.schema(message, of_row=True)
        if self.read_over is None:
            return row
        return replace(row, shape=with_column_types(version.applied_to_row(version.contract(row), message)))

    def _read_file(self, read_over: ReadOver, schema: SchemaFile) -> Contract:
        try:
            return read_over(schema)
        except ContractError:
            # The file may mention a field that only other versions have. In this one, the field is always absent.
            others = []
            for version in reversed(self.source.known(self.name.subject)):
                with suppress(ContractError):
                    others.append(self._schema(version, self.name.message).shape)
            return read_over(replace(schema, shape=_with_fields_of(others, schema.shape)))

    def _newest_first(self) -> Iterator[Contract]:
        """Yields the contract over each version that it fits. If it fits none, raises the error of the newest."""
        errors = []
        candidates = self.candidates()
        for version in reversed(candidates):
            try:
                yield self.over(version)
            except ContractError as error:
                errors.append(error)
        if len(errors) == len(candidates):
            raise errors[0]


def _with_fields_of(others: Sequence[Shape], shape: Shape) -> Shape:
    """Adds to `shape`, at any depth and as optional, the fields that only the other shapes have."""
    others = [other for other in others if other.type is shape.type]
    fields = {name: _with_fields_of(_below(others, name), own) for name, own in shape.fields.items()}
    for at, other in enumerate(others):
        for name, theirs in other.fields.items():
            if name not in fields:
                fields[name] = replace(_with_fields_of(_below(others[at + 1 :], name), theirs), required=False)
    elements = [other.element for other in others if other.element]
    return replace(shape, fields=fields, element=shape.element and _with_fields_of(elements, shape.element))


def _below(shapes: Iterable[Shape], name: str) -> list[Shape]:
    return [shape.fields[name] for shape in shapes if name in shape.fields]


def _unusable(what: str, error: ContractError) -> Violation:
    return Violation(Code.SCHEMA, "", f"{what}: {error.problems[0].message[:_MAX_REASON]}")
