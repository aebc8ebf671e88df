"""Says which Schema Registry the loaders read subjects from.

Any contract file can name a subject, and many commands load contract files. So a command names the registry once, with
`using_subjects`, and does not pass it through every loader.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol
from uuid import UUID

from validator.contract.model import Compatibility
from validator.contract.subject import SubjectName
from validator.errors import ContractError, InfrastructureError, Outage, Place, Problem

if TYPE_CHECKING:
    from validator.loaders.subjects.version import RegisteredVersion


class NoSuchSubject(ContractError):
    """The registry has no such subject, although it may get it later."""


class SubjectSource(Protocol):
    """Each method raises `InfrastructureError` if the registry cannot answer."""

    def versions(self, subject: str) -> Sequence["RegisteredVersion"]:
        """Returns the versions that are not deleted, oldest first, or none if there is no such subject."""

    def known(self, subject: str) -> Sequence["RegisteredVersion"]:
        """Returns the same as `versions`, and the deleted versions that `find` has met."""

    def find(self, subject: str, schema_id: int | UUID) -> "RegisteredVersion | None":
        """Returns the version with this id, even a deleted one. None means that the subject surely has none."""

    def compatibility(self, subject: str) -> Compatibility | None: ...


_Opener = Callable[[], SubjectSource | None]
_current: ContextVar[tuple[_Opener, bool]] = ContextVar("subjects", default=(lambda: None, False))


@contextmanager
def using_subjects(open_source: _Opener, *, isolating: bool = False) -> Iterator[None]:
    """Makes this thread's loaders use a registry. `open_source` is called only if a contract names a subject.

    With `isolating`, an outage is a problem of the contracts that name a subject, so that the others still load.
    """
    token = _current.set((open_source, isolating))
    try:
        yield
    finally:
        _current.reset(token)


def source_of(name: SubjectName, place: Place | None) -> SubjectSource:
    """Returns the registry in use, once it is sure to have the named subject and version."""
    open_source, isolating = _current.get()
    if (source := open_source()) is None:
        hint = "Give --schema-registry URL, or set VALIDATOR_SCHEMA_REGISTRY."
        raise ContractError(Problem(place, f"subject '{name.subject}' needs a Schema Registry", hint))
    try:
        numbers = [it.number for it in source.versions(name.subject)]
    except InfrastructureError as error:
        if not isolating:
            raise
        raise ContractError(Outage(place, f"subject '{name.subject}' cannot be read: {error}", "")) from None
    if not numbers:
        raise NoSuchSubject(no_such_subject(name, place))
    if name.version is not None and name.version not in numbers:
        hint = f"Use one of: {', '.join(map(str, numbers[-25:]))}."
        raise ContractError(Problem(place, f"subject '{name.subject}' has no version {name.version}", hint))
    return source


def no_such_subject(name: SubjectName, place: Place | None) -> Problem:
    hint = "Check its name. That of a topic's values is usually TOPIC-value."
    return Problem(place, f"the Schema Registry has no subject '{name.subject}'", hint)
