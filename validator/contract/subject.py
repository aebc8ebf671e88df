"""The link from a contract to the Schema Registry subject that its schema comes from."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, Protocol
from uuid import UUID

from validator.contract.shape import Shape
from validator.errors import ContractError, Place, Problem
from validator.verdict import Violation

if TYPE_CHECKING:
    from validator.contract.model import Contract

SUBJECT_PREFIX = "subject:"
_PARTS = re.compile(r"(.*?)(?:@(?:([0-9]{1,9})|latest))?(?:#([\w.]+))?", re.DOTALL)


def is_subject(text: str | None) -> bool:
    return text is not None and text.startswith(SUBJECT_PREFIX)


class SubjectName(NamedTuple):
    """What a user writes as `subject:NAME`, `subject:NAME@3` or, for Protobuf, `subject:NAME#Message`."""

    subject: str
    version: int | None = None
    message: str | None = None

    @classmethod
    def parse(cls, text: str, place: Place | None = None) -> "SubjectName":
        match = _PARTS.fullmatch(text.removeprefix(SUBJECT_PREFIX).strip())
        if not match or not match[1]:
            raise ContractError(Problem(place, "no subject is named", "Write it like subject:orders-value."))
        return cls(match[1], int(match[2]) if match[2] else None, match[3])

    def __str__(self) -> str:
        version = "" if self.version is None else f"@{self.version}"
        return f"{SUBJECT_PREFIX}{self.subject}{version}{f'#{self.message}' if self.message else ''}"


class Subject(Protocol):
    """Gives a contract the other versions of its subject. A look-up raises `InfrastructureError` in an outage."""

    @property
    def name(self) -> SubjectName: ...

    @property
    def schema_id(self) -> int | UUID | None:
        """The id of the subject version that the contract was built over."""

    def writer(self, schema_id: int | UUID) -> "Contract | Violation":
        """Returns the subject version that has this id, or why a record with the id cannot be read."""

    def contract_for(self, writer: "Contract", message: str | None, version: int | None) -> "Contract | Violation":
        """Returns the contract that validates the records of `writer`, or why none can.

        `writer` is any contract of this subject, and stands for the version that it was built over. `message` is the
        records' Protobuf message, if it is not that version's usual one. `version` is the subject version to use
        in place of the writer's.
        """

    def shapes(self) -> Iterable[Shape]:
        """Returns the shapes of all known versions, and for Protobuf of all their messages."""
