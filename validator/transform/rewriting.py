"""Decodes and edits a record in its own format, framing and envelope."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.schemas import AvroSchema
from validator.contract.shape import EACH, FieldPath
from validator.errors import Problem, UsageError
from validator.formats.avro.codec import connect_schema
from validator.formats.codec import DecodeError, PartialEvent, ReadOptions
from validator.formats.edits import Edit, EditPath, Unwritable, apply_edit
from validator.formats.envelopes.cloudevents import is_binary_mode, open_structured
from validator.formats.envelopes.connect import ConnectEnvelope, Located
from validator.formats.envelopes.connect_editing import copy_fields, declare_decimals, schema_edit, to_connect_form
from validator.formats.envelopes.logical_types import fields_of, is_special
from validator.formats.envelopes.mongodb import edit_document, read_document
from validator.formats.framed_codec import MAX_WRITERS, Writers
from validator.formats.framing import Framer, SchemaRef
from validator.formats.json.editing import edit_json
from validator.formats.json.values import shape_at, to_json_value
from validator.formats.msgpack.editing import EMPTY_MAP, MessagePackBody
from validator.formats.subject_schemas import SubjectSchemas
from validator.formats.writer_schemas import SchemaId
from validator.records import Headers
from validator.transform import paths
from validator.transform.bodies import Body, JsonBody, body_for
from validator.transform.paths import value_at
from validator.verdict import Code

_Written = tuple[bytes, Headers | None]
_NOTHING = Located(None, (), None)


@dataclass
class _Opened:
    """A record with its framing and envelope taken off."""

    content: bytes
    body: Body
    found: Located = _NOTHING
    # The schema in Connect's JSON wrapper. The one in `found` is a part of it.
    wrapper_schema: Any = None
    # Connect's logical types in the schema that the record is written with, if that is another than its own.
    new_schema: dict[str, Any] | None = None
    # The functions that put each layer back, outermost first.
    layers: list[Callable[[bytes, Headers | None], _Written]] = field(default_factory=list)


class Rewriter:
    """Reads and edits the records of one contract version, without validating them.

    Its methods raise `DecodeError` if the record holds no event, and `InfrastructureError` if the schema registry is
    unreachable.
    """

    def __init__(
        self,
        contract: Contract,
        options: ReadOptions,
        schema_id: SchemaId | None = None,
        target: Contract | None = None,
    ) -> None:
        """With `schema_id`, records are written with that schema. Raises `UsageError` if that schema is unusable.

        With `target`, they are written as that version describes them. It must have the same format and envelope.
        """
        target = target or contract
        for subject in {it.name.subject: it for it in (target.subject, contract.subject) if it}.values():
            options = replace(options, schemas=SubjectSchemas(subject, options.topic_schemas()))
        self._contract, self._target = contract, target
        self._options = options
        self._schema_id = schema_id
        self._json = JsonBody(options)
        self._writers = Writers(contract, options)
        self._framer = Framer(contract.format, options) if contract.framing is Framing.CONFLUENT else None
        self._unframed = self._json if self._framer else body_for(contract.schema, target.schema, options)
        if contract.format is Format.MSGPACK:
            self._unframed = MessagePackBody(options, target.shape)
        self._framed = lru_cache(MAX_WRITERS)(self._body_and_tag)
        is_connect = contract.envelope in (Envelope.CONNECT, Envelope.DEBEZIUM)
        self._connect = ConnectEnvelope(contract, options) if is_connect else None
        if schema_id is not None:
            self._require_usable(schema_id)

    def raw(self, value: bytes, headers: Headers | None) -> Any:
        """Returns the event as sent, with undeclared and mistyped fields. A JSON fraction becomes a Decimal."""
        return self._meaning(self._open(value, headers).found)

    def change(self, value: bytes, headers: Headers | None) -> dict[str, Any]:
        """Returns the whole Debezium change event, even if it leaves no row. Logical types are not converted.

        MongoDB's documents are parsed, so that they look like rows.
        """
        opened = self._open(value, headers, to_event=False)
        change = opened.found.event
        if type(change) is dict and change.keys() == {"schema", "payload"}:
            change = change["payload"]
        if not isinstance(change, dict) or "op" not in change:
            raise DecodeError(Code.MALFORMED, "expected a Debezium change event, found no 'op'")
        for side in ("before", "after"):
            if type(text := change.get(side)) is str:
                change[side] = read_document(text, self._json.codec, self._contract.shape) if text else None
        return change

    def rewrite(self, value: bytes, headers: Headers | None, edits: Iterable[Edit]) -> _Written:
        """Returns the new value and headers. Raises `Unwritable` if the record cannot hold an edit."""
        return self._rewrite(self._open(value, headers), headers, list(edits))

    def rewrite_from(self, value: bytes, headers: Headers | None, edits_for: Callable[[Any], list[Edit]]) -> _Written:
        """Works like `rewrite`, with the edits that a function finds for the `raw` event, which it must not change."""
        opened = self._open(value, headers)
        # Decoding Connect's logical types changes an event in place, so for Connect the record is decoded again.
        return self._rewrite(
            opened, headers, edits_for(self.raw(value, headers) if self._connect else opened.found.event)
        )

    def _rewrite(self, opened: _Opened, headers: Headers | None, edits: list[Edit]) -> _Written:
        try:
            if opened.found.path[:1] == ("payload",):
                self._declare(opened, opened.found, edits, None)
            placed = list(self._placed(edits, opened.found))
        except RecursionError:
            raise Unwritable("a new value nests too deeply") from None
        return self._close(opened, headers, placed, opened.found)

    def rewrite_each(
        self,
        value: bytes,
        headers: Headers | None,
        edits_for: Callable[[Any], Iterable[Edit]],
        copies: Mapping[FieldPath, FieldPath],
    ) -> _Written:
        """Edits each event in the record. A Debezium change has up to two: the row before it, and the row after.

        `copies` gives the source of each field that is only copied, whose type in Connect's schema is copied too.
        """
        opened = self._open(value, headers, to_event=False)
        outer, connect = opened.found, self._connect
        if connect is None:
            return self._close(opened, headers, list(self._placed(edits_for(outer.event), outer)), outer)
        placed: list[Edit] = []
        events = connect.locate_all(outer.event, outer.schema)
        for found in events:
            meaning = self._meaning(found._replace(event=deepcopy(found.event)))
            edits = [self._as_written(edit, found.event, copies) for edit in edits_for(meaning)]
            if found.path[:1] == ("payload",):
                self._declare(opened, found, edits, copies)
            elif opened.new_schema is not None:
                schema = fields_of(opened.new_schema).get(found.path[0]) if found.path else opened.new_schema
                found = found._replace(schema=schema)
            placed += self._placed(edits, found)
        return self._close(opened, headers, placed, events[0] if events else outer)

    def write(self, event: Any, headers: Headers | None) -> _Written:
        """Writes a whole event in place of bytes that hold none. A record with a schema or an envelope refuses that."""
        return self.rewrite(EMPTY_MAP if self._contract.format is Format.MSGPACK else b"{}", headers, [Edit((), event)])

    def _meaning(self, found: Located) -> Any:
        if found.is_text:
            return read_document(found.event, self._json.codec, self._contract.shape)
        return self._connect.meaning(found) if self._connect else found.event

    def _as_written(self, edit: Edit, event: Any, copies: Mapping[FieldPath, FieldPath]) -> Edit:
        """Copies PostgreSQL's `infinity` or NaN as it is. Decoded, an infinite date would become the year 9999."""
        if (source := _source_of(edit.path, copies)) is None:
            return edit
        written = value_at(event, source)
        return Edit(edit.path, written) if is_special(written, shape_at(self._contract.shape, source)) else edit

    def _declare(
        self, opened: _Opened, found: Located, edits: list[Edit], copies: Mapping[FieldPath, FieldPath] | None
    ) -> None:
        """Gives the edited fields their types in Connect's wrapper. Only an upgrade has `copies`."""
        if found.is_text:
            return
        before = deepcopy(found.schema)
        copy_fields(found.schema, copies or {})
        for edit in _leaving_no_text(edits, found.event) if copies is None else edits:
            if _source_of(edit.path, copies or {}) is None:
                declare_decimals(found.schema, edit, self._target.shape, is_upgrade=copies is not None)
        if found.schema != before:
            opened.content = edit_json(opened.content, Edit(("schema",), opened.wrapper_schema))

    def _close(self, opened: _Opened, headers: Headers | None, placed: list[Edit], found: Located) -> _Written:
        """Applies the edits, and puts the envelope and the framing back."""
        if found.path[:1] == ("payload",):
            written = self._edit_wrapped(opened.content, placed), headers
        else:
            written = opened.body.edit(opened.content, placed), headers
        for put_back in reversed(opened.layers):
            written = put_back(*written)
        return written

    def _placed(self, edits: Iterable[Edit], found: Located) -> Iterator[Edit]:
        """Translates edits of the event into edits of its envelope."""
        shape, event = self._target.shape, found.event
        if found.is_text:
            yield Edit(found.path, edit_document(event, edits, self._json.codec, shape))
            return
        for edit in edits:
            edited_shape = shape_at(shape, edit.path)
            if self._connect:
                edit = to_connect_form(edit, event, found.schema, shape)
                # In a map of pairs, one edit moves the place of the next.
                with suppress(Unwritable):
                    event = apply_edit(event, edit)
            is_json = self._contract.format is Format.JSON
            yield Edit((*found.path, *edit.path), to_json_value(edit.value, edited_shape) if is_json else edit.value)

    def _edit_wrapped(self, text: bytes, edits: list[Edit]) -> bytes:
        for edit in edits:
            change = schema_edit(self._json.read(text)["schema"], Edit(edit.path[1:], edit.value))
            text = edit_json(text, edit)
            if change is not None:
                text = edit_json(text, Edit(("schema", *change.path), change.value))
        return text

    def _open(self, value: bytes, headers: Headers | None, *, to_event: bool = True) -> _Opened:
        opened = _Opened(value, self._unframed)
        is_structured = self._contract.envelope is Envelope.CLOUDEVENTS and not is_binary_mode(headers)
        is_json = self._contract.format is Format.JSON
        if is_structured and not is_json and not self._take_base64(opened):
            raise DecodeError(Code.MALFORMED, "expected the event in 'data_base64', found no such member")
        if self._framer:
            tag, start = self._framer.split(opened.content, headers)
            opened.content, (opened.body, new_tag) = opened.content[start:], self._framed(tag)
            opened.layers.append(partial(self._framer.join, new_tag))
            if self._connect and new_tag != tag:
                opened.new_schema = self._writers.get(new_tag).connect_schema
        elif (
            isinstance(schema := self._target.schema, AvroSchema)
            and self._connect
            and self._target is not self._contract
        ):
            opened.new_schema = connect_schema(schema)
        if is_structured and is_json and not self._take_base64(opened):
            opened.found = Located(self._json.read(opened.content).get("data"), ("data",), None)
            return opened
        opened.found = Located(opened.body.read(opened.content), (), opened.body.connect_schema)
        if self._connect and type(opened.found.event) is dict:
            opened.wrapper_schema = opened.found.event.get("schema")
        try:
            if self._connect and to_event:
                opened.found = self._connect.locate(opened.found.event, opened.found.schema)
        except PartialEvent:
            raise DecodeError(Code.MALFORMED, "expected a row to repair, found a change that leaves none") from None
        return opened

    def _take_base64(self, opened: _Opened) -> bool:
        envelope = opened.content
        encoded = open_structured(self._json.read(envelope)).encoded
        if encoded is not None:
            opened.content = encoded
            opened.layers.append(
                lambda data, kept: (edit_json(envelope, Edit(("data_base64",), to_json_value(data, None))), kept)
            )
        return encoded is not None

    def _body_and_tag(self, tag: bytes) -> tuple[Body, bytes]:
        written = SchemaRef.parse(tag)
        writer = target = self._writers.schema(written)
        new_tag = tag
        if self._schema_id is not None:
            wanted = self._writers.counterpart(written, self._schema_id)
            target, new_tag = self._writers.schema(wanted), wanted.encode()
        body = body_for(writer, target, self._options)
        body.connect_schema = self._writers.get(tag).connect_schema if self._connect else None
        return body, new_tag

    def _require_usable(self, schema_id: SchemaId) -> None:
        if self._framer is None:
            message = f"contract '{self._contract.name}' has no framing, so its records carry no schema id"
            raise UsageError(Problem(None, message, "Leave out --schema-id."))
        try:
            self._writers.schema(SchemaRef(schema_id, (0,)))
        except DecodeError as error:
            raise UsageError(Problem(None, f"--schema-id: {error}", "Give the id of a registered schema.")) from None


def _leaving_no_text(edits: list[Edit], event: Any) -> Iterator[Edit]:
    """Skips the edits of an array whose other items keep text in the same field. As a Decimal it would be misread."""
    by_field: dict[EditPath, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_field[tuple(EACH if isinstance(step, int) else step for step in edit.path)].append(edit)
    for steps, of_field in by_field.items():
        others = set(paths.FieldPath("", steps).expand(event)) - {edit.path for edit in of_field}
        if not any(type(value_at(event, place)) is str for place in others):
            yield from of_field


def _source_of(place: EditPath, copies: Mapping[FieldPath, FieldPath]) -> EditPath | None:
    """Returns the place that a value is copied from, or None if the value is computed."""
    for path, source in copies.items():
        if len(path) == len(place) and all(step in (EACH, at) for step, at in zip(path, place, strict=True)):
            return tuple(place[depth] if step == EACH else step for depth, step in enumerate(source))
    return None
