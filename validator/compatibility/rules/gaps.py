"""Puts each gap of a proof at the field that a person would blame."""

import json
from collections.abc import Iterator
from dataclasses import replace

from validator.compatibility.direction import Direction, DirectionStatus, Gap
from validator.contract.shape import AdditionalFields, Shape, dotted


def located_gaps(direction: Direction, writer: Shape, reader: Shape) -> list[Gap]:
    """A direction that is not proved always has a gap to show for it."""
    gaps = [located for gap in direction.gaps for located in _at_refused_fields(gap, writer, reader)]
    if direction.status is DirectionStatus.COMPATIBLE or any(gap.status is direction.status for gap in gaps):
        return gaps
    return [*gaps, Gap("", direction.status, "no one field is the cause", direction.counterexample)]


def _at_refused_fields(gap: Gap, writer: Shape, reader: Shape) -> Iterator[Gap]:
    """A closed object refuses a field that only the writer has, and the proof knows that as a fault of the object."""
    path = reader.paths.get(gap.field) if gap.field else ()
    written, read = (None, None) if path is None or gap.rule else (writer.at(path), reader.at(path))
    if path is None or not written or not read or read.additional_fields is not AdditionalFields.REJECT:
        yield gap
        return
    refused = [name for name in written.fields if name not in read.fields]
    example = gap.counterexample or b""
    shown = [name for name in refused if json.dumps(name, ensure_ascii=False).encode(errors="replace") in example]
    for name in refused if shown else ():
        yield replace(gap, field=dotted((*path, name)), counterexample=example if name in shown else None)
    if not shown or written.additional_fields is not AdditionalFields.REJECT:
        yield gap
    elif read.opaque:
        yield Gap(gap.field, DirectionStatus.UNKNOWN, "a refused field may hide another fault of its object")
