"""Compiles the schemas that a registry returns, and caches them in bounded memory for any number of threads."""

import json
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from threading import Lock

from validator.clock import last_read
from validator.contract.model import Format
from validator.contract.schemas import AvroSchema
from validator.errors import ContractError
from validator.formats.avro.linking import definitions, link
from validator.formats.avro.parsing import InvalidSchema, parse_schema
from validator.formats.envelopes.connect_schemas import of_json_schema
from validator.formats.writer_schemas import SchemaId, WriterSchema


@dataclass(frozen=True)
class RegisteredSchema:
    format: Format
    source: str
    # The text of each schema that it refers to, directly or not, by the name under which that is imported.
    references: Mapping[str, str]

    @property
    def length(self) -> int:
        return len(self.source) + sum(map(len, self.references.values()))


def compile_registered(registered: RegisteredSchema) -> WriterSchema:
    """Compiles a schema. A failure is permanent, so it is returned as a result to cache, and not as an outage."""
    try:
        if registered.format is Format.AVRO:
            return WriterSchema(Format.AVRO, _avro(registered))
        if registered.format is Format.PROTOBUF:
            from validator.loaders.protobuf.compiler import compile_schema  # Protobuf is slow to import.

            return WriterSchema(Format.PROTOBUF, compile_schema(registered.source, registered.references))
    except InvalidSchema as invalid:
        fault = invalid.mistakes[0].message
    except ContractError as error:
        fault = error.problems[0].message
    except (ValueError, RecursionError):
        fault = "it is not JSON"
    else:
        return WriterSchema(Format.JSON, None, connect_schema=of_json_schema(registered.source))
    return WriterSchema(registered.format, None, fault[:300])


def _avro(registered: RegisteredSchema) -> AvroSchema:
    known = dict(found for text in registered.references.values() for found in definitions(json.loads(text)))
    definition = link(json.loads(registered.source), known.get)
    parse_schema(definition)
    return AvroSchema(definition)


MAX_SCHEMAS = 1000
MAX_CHARACTERS = 64 * 2**20
MAX_MISSES = 10_000
# The least time between two requests for the same unknown id.
RETRY_SECONDS = 0.2

# An id is kept with the subject that it was asked for, because each context of a registry numbers its own schemas.
_Key = tuple[str | None, SchemaId]


class SchemaCache:
    """Keeps a schema until it needs the room. Unknown ids have their own limit, so they evict no schema."""

    def __init__(
        self,
        fetch: Callable[[str | None, SchemaId], RegisteredSchema | None],
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._fetch = fetch
        self._clock = clock
        self._sleep = sleep
        self._lock = Lock()
        # Each schema with the length of its text.
        self._schemas: OrderedDict[_Key, tuple[WriterSchema, int]] = OrderedDict()
        self._characters = 0
        # For each unknown id, when the request that found it missing began.
        self._missing_at: OrderedDict[_Key, float] = OrderedDict()

    def get(self, subject: str | None, schema_id: SchemaId) -> WriterSchema | None:
        """Returns None only if the id was unknown after the record was read, as it can be registered at any time."""
        key, read_at = (subject, schema_id), last_read.get()
        with self._lock:
            if key in self._schemas:
                self._schemas.move_to_end(key)
                return self._schemas[key][0]
            missing_at = self._missing_at.get(key)
        if missing_at is not None:
            if read_at is not None and missing_at > read_at:
                return None
            self._sleep(max(missing_at + RETRY_SECONDS - self._clock(), 0))
        asked_at = self._clock()
        # The lock is not held here, so that one stream's slow request does not hold up the others.
        registered = self._fetch(subject, schema_id)
        schema = None if registered is None else compile_registered(registered)
        with self._lock:
            self._missing_at.pop(key, None)
            if registered is None or schema is None:
                self._missing_at[key] = asked_at
            elif key not in self._schemas:
                self._schemas[key] = schema, registered.length
                self._characters += registered.length
            if len(self._missing_at) > MAX_MISSES:
                self._missing_at.popitem(last=False)
            while len(self._schemas) > MAX_SCHEMAS or self._characters > MAX_CHARACTERS:
                self._characters -= self._schemas.popitem(last=False)[1][1]
        return schema
