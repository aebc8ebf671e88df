"""Loads the two sides of a check of which one is a subject, as in `validator check subject:orders-value order.avsc`."""

from contextlib import suppress
from dataclasses import replace

from validator.contract.model import Compatibility, Contract, Envelope
from validator.contract.schemas import ProtobufSchema
from validator.contract.subject import SubjectName, is_subject
from validator.errors import ContractError
from validator.formats import protobuf
from validator.loaders.contract_file import read_contract
from validator.loaders.sources import DiskSources, SourceFile
from validator.loaders.subjects.contracts import read_subject, read_subject_history, version_of
from validator.loaders.subjects.source import source_of
from validator.loaders.subjects.version import RegisteredVersion


def load_pair(old_path: str, new_path: str) -> tuple[Contract, Contract, list[Contract]]:
    """Returns the old and the new contract, and the subject's earlier versions for a transitive mode."""
    if not is_subject(old_path):
        new, old = _with_file(new_path, old_path)
        return old, new, []
    if is_subject(new_path):
        old, new = read_subject(old_path), read_subject(new_path)
    else:
        old, new = _with_file(old_path, new_path)
    name = SubjectName.parse(old_path)
    mode = source_of(name, None).compatibility(name.subject)
    # Under NONE the registry accepts any change, but whoever runs a check wants to know what would break.
    if mode is not None and mode is not Compatibility.NONE:
        old = replace(old, compatibility=mode)
        new = replace(new, compatibility=mode) if new.bare else new
    if not old.compatibility.endswith("_transitive"):
        return old, new, []
    schema = (old.whole_change or old).schema
    message = schema.message if isinstance(schema, ProtobufSchema) else None
    envelope = None if old.whole_change else Envelope.NONE
    versions = read_subject_history(str(SubjectName(name.subject, None, message)), envelope).versions
    return old, new, [replace(it, name=version_of(it).label) for it in versions.values() if it.number < old.number]


def _with_file(subject: str, path: str) -> tuple[Contract, Contract]:
    """Returns the subject's contract and the file's."""
    registered = read_subject(subject)
    version = version_of(registered)
    local = _read_file(path, version)
    if not local.bare:
        # A file over a Debezium subject chooses between the row and the whole change, and both sides must agree.
        return read_subject(subject, local.envelope) if local.subject else registered, local
    # A schema file is the subject's next version, so for Debezium it describes the whole change event.
    registered = read_subject(subject, Envelope.NONE)
    if isinstance(registered.schema, ProtobufSchema) and isinstance(local.schema, ProtobufSchema):
        # Either side may have several messages. Unless the user named both, the same one is taken from each.
        name, theirs, ours = SubjectName.parse(subject), registered.schema, local.schema
        if not name.message and ours.message in protobuf.message_names(theirs):
            registered = read_subject(str(name._replace(message=ours.message)), Envelope.NONE)
        elif "#" not in path and theirs.message in protobuf.message_names(ours):
            local = _read_file(f"{path}#{theirs.message}", version)
    # A schema that is registered without rules or metadata gets those of the version before it.
    return registered, version.applied_to(local)


def _read_file(path: str, version: RegisteredVersion) -> Contract:
    """Loads a file, and takes the schemas that it refers to from the registry where they are not on disk."""
    with suppress(ContractError):
        return read_contract(SourceFile(path, DiskSources()))
    sources, refs = _DiskWithReferences(version), version.reference_paths
    contract = read_contract(SourceFile(path, sources, refs))
    for name in version.reference_paths:
        # The copy on disk wins, since the change that is being checked may be in it.
        fewer = {other: refs[other] for other in refs if other != name}
        with suppress(ContractError):
            contract, refs = read_contract(SourceFile(path, sources, fewer)), fewer
    return contract


class _DiskWithReferences(DiskSources):
    def __init__(self, version: RegisteredVersion) -> None:
        self._files = version.files

    def read_bytes(self, path: str) -> bytes:
        return self._files[path] if path in self._files else super().read_bytes(path)
