"""Compares two Protobuf messages, pairing their fields by number."""

from collections.abc import Iterable, Iterator
from decimal import Decimal

from validator.compatibility.diff.change import Change, some_of
from validator.compatibility.rulebook import ChangeId
from validator.compatibility.wire.differences import FieldMapping, Pair, WireMismatch, change, name_change, rename, walk
from validator.contract.shape import EACH, Constraints, FieldPath, FieldType, Shape, dotted
from validator.contract.timestamps import FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND
from validator.formats.avro.logical import MAX_PRECISION
from validator.formats.protobuf.nodes import INTEGER_RANGES, Enum, Field, Label, Message, WellKnown
from validator.formats.protobuf.resolution import same_encoding

_RANGES = {**INTEGER_RANGES, "bool": range(2)}
_WITH_PRESENCE = {Label.OPTIONAL, Label.REQUIRED}
# The integers of well-known types, by field number, that take fewer values than their Protobuf type has.
_LIMITED: dict[tuple[WellKnown | None, int], range] = {
    (WellKnown.TIMESTAMP, 1): range(FIRST_SECOND, LAST_SECOND + 1),
    (WellKnown.TIMESTAMP, 2): range(NANOS_PER_SECOND),
    (WellKnown.DECIMAL, 3): range(-MAX_PRECISION, MAX_PRECISION + 1),
}
# A byte holds fewer than three digits, so this many are sure to fit a decimal.
_DECIMAL_DIGITS = Shape(FieldType.BYTES, constraints=Constraints(max_length=MAX_PRECISION // 3))


def _fields(pair: Pair[Message]) -> Iterator[Pair[Field]]:
    """Yields the pairs of fields that share a number. A map's key and value both have the path of its items."""
    for writer in pair.writer.fields:
        if reader := pair.reader.by_number.get(writer.number):
            paths = _path(pair.writer_path, pair.writer, writer), _path(pair.reader_path, pair.reader, reader)
            yield Pair(writer, reader, *paths)


def _path(around: FieldPath, message: Message, field: Field) -> FieldPath:
    return around if message.is_entry or message.well_known else (*around, field.name)


def _nested_messages(pair: Pair[Message]) -> Iterator[Pair[Message]]:
    for fields in _fields(pair):
        writer, reader = fields.writer, fields.reader
        if writer.message and reader.message and writer.kind == reader.kind:
            paths = (*fields.writer_path, *_each(writer)), (*fields.reader_path, *_each(reader))
            yield Pair(writer.message, reader.message, *paths)


def _each(field: Field) -> FieldPath:
    return (EACH,) if field.is_repeated else ()


def mismatches(writer: Message, reader: Message) -> Iterator[WireMismatch]:
    for pair in walk(Pair(writer, reader), _nested_messages):
        for fields in _fields(pair):
            for message in _misreadings(fields.writer, fields.reader):
                yield WireMismatch(dotted(fields.reader_path), message)
        for field in pair.reader.fields:
            for message in _losses(pair, field):
                yield WireMismatch(dotted(_path(pair.reader_path, pair.reader, field)), message)
        if pair.reader.is_entry or pair.reader.well_known not in (None, pair.writer.well_known):
            yield from _single_value_mismatches(pair)


def _single_value_mismatches(pair: Pair[Message]) -> Iterator[WireMismatch]:
    """Checks a message that is read as a well-known type or a map entry, which allows no other fields or values."""
    field, wanted = dotted(pair.reader_path), pair.reader.name
    for written in pair.writer.fields:
        if written.number not in pair.reader.by_number:
            yield WireMismatch(field, f"the writer may set number {written.number}, which {wanted} lacks")
        elif accepted := _accepted_values(written, pair.reader):
            message = f"number {written.number} is written as {written}, which has values that {wanted} does not"
            yield WireMismatch(field, message, _path(pair.writer_path, pair.writer, written), accepted)


def _accepted_values(written: Field, reader: Message) -> Shape | None:
    """Returns the shape of a field's values that a well-known type accepts, or None if it accepts all."""
    if (reader.well_known, written.number) == (WellKnown.DECIMAL, 1):
        return _DECIMAL_DIGITS
    limits = _LIMITED.get((reader.well_known, written.number))
    if limits is None or all(it in limits for it in _extremes(written)):
        return None
    return Shape(FieldType.INTEGER, constraints=Constraints(minimum=Decimal(limits[0]), maximum=Decimal(limits[-1])))


def field_mappings(writer: Message, reader: Message) -> Iterator[FieldMapping]:
    for pair in walk(Pair(writer, reader), _nested_messages):
        for fields in _fields(pair):
            written, read = fields.writer, fields.reader
            if fields.writer_path and fields.reader_path and not (pair.writer.is_entry and written.number == 1):
                differs = written.label is not read.label and not {written.label, read.label} <= _WITH_PRESENCE
                converted = differs and read.label is not Label.OPTIONAL
                if _read_as(written) != _read_as(read):
                    converted = differs = True
                yield FieldMapping(fields.writer_path, fields.reader_path[-1], converted, differs)


def _read_as(field: Field) -> object:
    """Returns what decides, besides the label, whether a message is decoded as an object, a plain value or null."""
    if field.label is Label.MAP:
        return field.entry[0].kind == "bool"
    well_known = field.message.well_known if field.message else None
    return well_known, well_known is WellKnown.WRAPPER and bool(field.oneof)


def integer_ranges(root: Message) -> Iterator[tuple[FieldPath, range]]:
    for pair in walk(Pair(root, root), _nested_messages):
        for each in _fields(pair):
            if each.writer.kind in INTEGER_RANGES and not (pair.writer.is_entry and each.writer.number == 1):
                yield (*each.writer_path, *_each(each.writer)), INTEGER_RANGES[each.writer.kind]


def fields_without_presence(root: Message) -> Iterator[FieldPath]:
    for pair in walk(Pair(root, root), _nested_messages):
        if not (pair.writer.is_entry or pair.writer.well_known):
            yield from (each.writer_path for each in _fields(pair) if each.writer.label not in _WITH_PRESENCE)


def _misreadings(writer: Field, reader: Field) -> Iterator[str]:
    written = f"number {writer.number} is written as {writer}"
    if writer.is_repeated and not reader.is_repeated:
        yield f"{written}, and read as one {reader}"
    if not same_encoding(writer, reader):
        yield f"{written}, which cannot be read as {reader}"
    elif (writer.kind, reader.kind) == ("bytes", "string"):
        yield f"{written}, which is read as a string only if it is UTF-8"
    elif writer.enum and reader.enum:
        yield from _misread_symbols(writer.enum, reader.enum)
    elif not all(_can_hold(reader, it) for it in _extremes(writer)):
        yield f"{written}, which has values that {reader.type_name} does not"


def _extremes(field: Field) -> Iterable[int]:
    """Returns an enum's numbers, or the two ends of an integer's range. Other types have none."""
    if field.enum:
        return field.enum.symbols
    return (span[0], span[-1]) if (span := _RANGES.get(field.kind)) else ()


def _can_hold(field: Field, number: int) -> bool:
    return number in (field.enum.symbols if field.enum else _RANGES[field.kind])


def _misread_symbols(writer: Enum, reader: Enum) -> Iterator[str]:
    if lost := [f"{symbol} = {number}" for number, symbol in writer.symbols.items() if number not in reader.symbols]:
        yield f"the reader's enum has no number for {some_of(lost)}"
    if moved := _renumbered(writer, reader):
        yield f"the reader's enum has another number for {some_of(moved)}"


def _renumbered(old: Enum, new: Enum) -> list[str]:
    return [symbol for symbol, number in old.numbers.items() if new.numbers.get(symbol, number) != number]


def _losses(pair: Pair[Message], reader: Field) -> Iterator[str]:
    """Yields the ways in which a reader's field may not get the value that is meant for it."""
    writer, same_name = pair.writer.by_number.get(reader.number), pair.writer.by_name.get(reader.name)
    if same_name and same_name.number != reader.number:
        yield f"it is written under number {same_name.number}, and read from number {reader.number}"
    if reader.label is Label.REQUIRED and (writer is None or writer.label is not Label.REQUIRED):
        yield f"the reader requires number {reader.number}, which the writer may leave out"
    if writer and reader.oneof:
        siblings = [it for it in pair.reader.fields if it.oneof == reader.oneof and it is not reader]
        written = filter(None, (pair.writer.by_number.get(it.number) for it in siblings))
        if together := [f"'{it.name}'" for it in written if it.oneof is None or it.oneof != writer.oneof]:
            yield f"it may be written along with {some_of(together)}, and oneof '{reader.oneof}' keeps only one"


def _is_same_field(pair: Pair[Message], old: Field, new: Field) -> bool:
    """Whether two fields with one number are the same field, rather than a new field that reuses the number."""
    if old.name == new.name:
        return True
    is_alike = same_encoding(old, new) and old.is_repeated == new.is_repeated
    return is_alike and old.name not in pair.reader.by_name and new.name not in pair.writer.by_name


def changes(old: Message, new: Message) -> Iterator[Change]:
    if old.name != new.name:
        yield name_change((), old.name, new.name)
    for pair in walk(Pair(old, new), _nested_messages):
        for fields in _fields(pair):
            if _is_same_field(pair, fields.writer, fields.reader):
                yield from _field_changes(pair, fields)
        yield from _number_changes(pair)


def _field_changes(pair: Pair[Message], fields: Pair[Field]) -> Iterator[Change]:
    old, new, path = fields.writer, fields.reader, fields.reader_path
    if old.name != new.name and not pair.writer.is_entry and not pair.reader.is_entry:
        yield rename(fields.writer_path, path, f"and keeps number {new.number}")
    if old.kind != new.kind:
        yield change(ChangeId.TYPE_CHANGED, path, f"changed type from {old} to {new}")
    elif old.type_name != new.type_name and Label.MAP not in (old.label, new.label):
        yield change(ChangeId.TYPE_RENAMED, path, f"went from {old.type_name} to {new.type_name}")
    if old.kind == new.kind and repr(old.default) != repr(new.default):
        before, after = (_default(field) for field in (old, new))
        yield change(ChangeId.DEFAULT_CHANGED, path, f"changed its default from {before} to {after}")
    if _oneof_numbers(old, pair.writer, pair.reader) != _oneof_numbers(new, pair.reader, pair.writer) or (
        bool(old.oneof) != bool(new.oneof)
    ):
        before, after = (f"oneof '{field.oneof}'" if field.oneof else "no oneof" for field in (old, new))
        if before != after:
            yield change(ChangeId.ONEOF_CHANGED, path, f"moved from {before} to {after}")
    elif {old.label, new.label} == {Label.IMPLICIT, Label.OPTIONAL} and not pair.reader.is_entry:
        clause = "now reads as zero when unset" if new.label is Label.IMPLICIT else "is now absent when unset, not zero"
        yield change(ChangeId.PRESENCE_CHANGED, path, clause)
    if old.enum and new.enum:
        yield from _symbol_changes(old.enum, new.enum, (*path, *_each(new)))


def _default(field: Field) -> str:
    if field.default is None:
        return "none"
    return field.enum.symbols[int(str(field.default))] if field.enum else repr(field.default)[:60]


def _oneof_numbers(field: Field, message: Message, other: Message) -> set[int]:
    """Returns the numbers in a field's oneof that both versions have."""
    return {it.number for it in message.fields if it.oneof and it.oneof == field.oneof} & other.by_number.keys()


def _symbol_changes(old: Enum, new: Enum, path: FieldPath) -> Iterator[Change]:
    if moved := _renumbered(old, new):
        yield change(ChangeId.ENUM_VALUE_RENUMBERED, path, f"has another number for {some_of(moved)}")
    names = ((name, new.symbols.get(number, name)) for number, name in old.symbols.items() if name not in moved)
    if renamed := [f"{before} to {after}" for before, after in names if before != after]:
        yield change(ChangeId.ENUM_VALUE_RENAMED, path, f"has values that were renamed: {some_of(renamed)}")
    if reused := [f"{symbol} = {number}" for number, symbol in new.symbols.items() if _within(number, old.reserved)]:
        yield change(ChangeId.NUMBER_REUSED, path, f"has values with reserved numbers: {some_of(reused)}")
    gone = [number for number in old.symbols if number not in new.symbols and not _within(number, new.reserved)]
    if freed := [*map(str, gone), *_unreserved(old.reserved, new.reserved, new.symbols)]:
        yield change(ChangeId.NUMBER_FREED, path, f"has an enum that neither uses nor reserves {some_of(freed)}")


def _number_changes(pair: Pair[Message]) -> Iterator[Change]:
    old, new = pair.writer, pair.reader
    for field in new.fields:
        path, same_name = _path(pair.reader_path, new, field), old.by_name.get(field.name)
        former = old.by_number.get(field.number)
        if same_name and same_name.number != field.number:
            yield change(ChangeId.FIELD_RENUMBERED, path, f"went from number {same_name.number} to {field.number}")
        elif former and not _is_same_field(pair, former, field):
            clause = f"takes number {field.number}, which was that of '{former.name}' ({former})"
            yield change(ChangeId.NUMBER_REUSED, path, clause)
        elif _within(field.number, old.reserved):
            yield change(ChangeId.NUMBER_REUSED, path, f"takes number {field.number}, which was reserved")
    for field in old.fields:
        is_gone = field.number not in new.by_number and field.name not in new.by_name
        if is_gone and not _within(field.number, new.reserved):
            clause = f"was removed without 'reserved {field.number};'"
            yield change(ChangeId.NUMBER_FREED, _path(pair.writer_path, old, field), clause)
    if freed := list(_unreserved(old.reserved, new.reserved, new.by_number)):
        yield change(ChangeId.NUMBER_FREED, pair.reader_path, f"no longer reserves {some_of(freed)}")


def _within(number: int, spans: Iterable[range]) -> bool:
    return any(number in span for span in spans)


def _unreserved(old: Iterable[range], new: Iterable[range], used: Iterable[int]) -> Iterator[str]:
    """Yields the ranges of numbers in `old` that are now neither reserved nor used."""
    covers = sorted((*new, *(range(number, number + 1) for number in used)), key=lambda span: span.start)
    for span in old:
        at = span.start
        for cover in (*covers, range(span.stop, span.stop)):
            last = min(cover.start, span.stop) - 1
            if at <= last:
                yield str(at) if at == last else f"{at} to {last}"
            at = max(at, cover.stop)
