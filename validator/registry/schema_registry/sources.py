"""Opens the source of writers' schemas that the settings name."""

import time
from collections.abc import Callable

from validator.clock import last_read, note_read
from validator.errors import InfrastructureError
from validator.formats.writer_schemas import SchemaId, WriterSchema, WriterSchemas, for_subject
from validator.registry.schema_registry.client import SchemaRegistry
from validator.registry.schema_registry.files import SchemaFiles
from validator.registry.schema_registry.lookups import RegistrySchemas
from validator.settings.model import SchemaRegistrySettings

BUDGET_SECONDS = 3.0
RESTING = "records name many schema ids that are new here; resting between look-ups"


def open_writer_schemas(settings: SchemaRegistrySettings, *, sleeps: bool = True) -> WriterSchemas | None:
    """Returns one source for all of a process's streams, without a request. A bad file raises `UsageError`.

    A running gate passes `sleeps=False`, since it can pause one partition while it waits for a new schema.
    """
    registry = RegistrySchemas(SchemaRegistry(settings), sleeps=sleeps) if settings.schema_registry else None
    return SchemaFiles.listed_in(settings.schema_map, registry) if settings.schema_map else registry


def registry_of(schemas: WriterSchemas | None) -> RegistrySchemas | None:
    """Returns the registry behind what `open_writer_schemas` returned, if there is one."""
    source = schemas.fallback if isinstance(schemas, SchemaFiles) else schemas
    return source if isinstance(source, RegistrySchemas) else None


class Unbatched:
    """Looks up schemas for records that come one by one, each of which may have only just been written."""

    def __init__(self, schemas: WriterSchemas) -> None:
        self._schemas = schemas

    def get(self, schema_id: SchemaId) -> WriterSchema | None:
        note_read()
        return self._schemas.get(schema_id)


class Paced:
    """Limits the time that one stream spends on look-ups, so that it keeps polling during a flood of new ids.

    When the budget is spent, it reports an outage once. The gate then commits what it has validated, pauses, and
    resumes at that record, so it always makes progress.
    """

    def __init__(self, schemas: WriterSchemas, clock: Callable[[], float] = time.monotonic) -> None:
        self._schemas = schemas
        self._clock = clock
        self._spent = 0.0
        self._last_ended = clock()
        self._read_at: float | None = None

    def for_subject(self, subject: str) -> WriterSchemas:
        return Paced(for_subject(self._schemas, subject), self._clock)

    def get(self, schema_id: SchemaId) -> WriterSchema | None:
        began = self._clock()
        # A new batch means that the stream has just polled, so one unknown id in every batch never causes a pause.
        if began - self._last_ended > BUDGET_SECONDS or self._read_at != last_read.get():
            self._spent, self._read_at = 0.0, last_read.get()
        if self._spent > BUDGET_SECONDS:
            self._spent = 0.0
            raise InfrastructureError(RESTING)
        schema = self._schemas.get(schema_id)
        self._last_ended = self._clock()
        self._spent += self._last_ended - began
        return schema
