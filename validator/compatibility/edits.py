"""Decides whether a version was edited. Only what the version promises counts, not how or where it is written."""

from dataclasses import replace

from validator.contract.model import Consumer, Contract
from validator.contract.schemas import ProtobufSchema
from validator.contract.shape import FieldType, Shape


def is_edited(old: Contract, new: Contract) -> bool:
    """Whether two contracts differ in content. Comments, layout and file locations do not count."""
    return _content(old) != _content(new) or not has_same_schema(old, new)


def has_same_schema(old: Contract, new: Contract) -> bool:
    """Whether both have the same source schema. A Protobuf message or enum that no event holds does not count."""
    if old.schema == new.schema:
        return True
    if not (isinstance(old.schema, ProtobufSchema) and isinstance(new.schema, ProtobufSchema)):
        return False
    # The protobuf library is slow to import, and most runs never need it.
    from validator.formats.protobuf.descriptors import used_definitions

    return used_definitions(old.schema) == used_definitions(new.schema)


def _content(contract: Contract) -> Contract:
    # `version`, `unenforced` and `shape` repeat the other attributes, but also depend on notation, line numbers or a
    # schema's comments.
    return replace(
        contract,
        version="",
        unenforced=(),
        shape=contract.declared or Shape(FieldType.ANY),
        schema=None,
        consumers=tuple(map(_without_paths, contract.consumers)),
    )


def _without_paths(consumer: Consumer) -> Consumer:
    """Blanks the paths of a consumer's files, because they must be corrected when either side moves."""
    dbt = consumer.dbt and replace(consumer.dbt, manifest="")
    return replace(consumer, sql=("",) * len(set(consumer.sql)), dbt=dbt)
