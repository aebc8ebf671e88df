import io
import tracemalloc
from random import Random

import fastavro
import pytest

from tests.support.avro import decoder, encode, violations_of
from tests.support.avro_generator import Generator, comparable
from tests.support.mutations import mutated
from validator.contract.schemas import AvroSchema
from validator.formats.avro.codec import AvroCodec
from validator.formats.codec import ReadOptions

BATCHES = range(4)
SCHEMAS_A_BATCH = 60


def samples(batch, **options):
    for seed in range(batch * SCHEMAS_A_BATCH, (batch + 1) * SCHEMAS_A_BATCH):
        generator = Generator(Random(seed), **options)
        schema = generator.record()
        yield generator, schema, [encode(schema, generator.value(schema)) for _ in range(5)]


def reference(data, writer, reader=None):
    return fastavro.schemaless_reader(io.BytesIO(data), writer, reader)


@pytest.mark.parametrize("batch", BATCHES)
def test_agrees_with_fastavro_on_well_formed_data(batch):
    for _, schema, records in samples(batch):
        decode = decoder(schema).decode
        for data in records:
            assert comparable(decode(data)) == comparable(reference(data, schema)), schema


@pytest.mark.parametrize("batch", BATCHES)
def test_resolves_as_fastavro_does(batch):
    for generator, schema, records in samples(batch, for_resolution=True):
        reader, dropped = generator.revised(schema)
        decode = decoder(schema, reader).decode
        for data in records:
            event = decode(data)
            assert set(dropped) <= event.keys()
            assert comparable(event, without=dropped) == comparable(reference(data, schema, reader)), (schema, reader)


@pytest.mark.parametrize("batch", BATCHES)
def test_a_mapping_gives_the_same_event_as_its_bytes(batch):
    for _, schema, records in samples(batch):
        codec = AvroCodec(AvroSchema(schema), ReadOptions())
        for data in records:
            assert comparable(codec.decode(data, None)) == comparable(codec.from_python(reference(data, schema))), (
                schema
            )


@pytest.mark.parametrize("batch", BATCHES)
def test_mutated_bytes_get_a_verdict_and_what_passes_is_what_fastavro_reads(batch):
    rejected = passed = 0
    for generator, schema, records in samples(batch):
        codec = AvroCodec(AvroSchema(schema), ReadOptions())
        resolving = decoder(schema, generator.revised(schema)[0])
        for data in (mutated(data, generator.random) for data in records * 6):
            violations_of(resolving.decode, data)
            if violations_of(codec.decode, data, None):
                rejected += 1
            else:
                passed += 1
                assert comparable(codec.decode(data, None)) == comparable(reference(data, schema)), schema
    assert rejected > passed > 50


def test_mutated_bytes_claim_little_memory():
    for generator, schema, records in samples(0):
        decode = decoder(schema).decode
        for data in (mutated(data, generator.random) for data in records):
            tracemalloc.start()
            try:
                violations_of(decode, data)
                assert tracemalloc.get_traced_memory()[1] < 8 * 2**20 + 200 * len(data)
            finally:
                tracemalloc.stop()
