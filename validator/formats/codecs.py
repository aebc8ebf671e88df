"""Chooses the codec that reads a contract's records. All but JSON's are imported on first use, for a quick start."""

from typing import assert_never

from validator.contract.model import Contract, Envelope, Format, Framing
from validator.contract.schemas import AvroSchema, ProtobufSchema
from validator.errors import ContractError, Problem
from validator.formats import protobuf
from validator.formats.codec import Codec, ReadOptions
from validator.formats.json.codec import json_codec_for


def codec_for(contract: Contract, options: ReadOptions) -> Codec:
    """Builds a contract's codec: the wire format, inside its framing, inside its envelope."""
    codec = _unframed_codec(contract, options)
    if contract.framing is Framing.CONFLUENT:
        from validator.formats.framed_codec import FramedCodec

        is_usable = not contract.format.needs_schema or contract.schema is not None
        codec = FramedCodec(contract, options, codec if is_usable else None)
    return within_envelope(contract, options, codec)


def within_envelope(contract: Contract, options: ReadOptions, codec: Codec) -> Codec:
    if contract.envelope is Envelope.CLOUDEVENTS:
        from validator.formats.envelopes.cloudevents import CloudEventsCodec

        return CloudEventsCodec(contract, options, codec)
    if contract.envelope is not Envelope.NONE:
        from validator.formats.envelopes.connect import ConnectCodec

        return ConnectCodec(contract, options, codec)
    return codec


def _unframed_codec(contract: Contract, options: ReadOptions) -> Codec:
    """Chooses the codec of the wire format."""
    match contract.format:
        case Format.AVRO if isinstance(contract.schema, AvroSchema):
            from validator.formats.avro.codec import AvroCodec

            return AvroCodec(contract.schema, options)
        case Format.PROTOBUF if isinstance(contract.schema, ProtobufSchema):
            return protobuf.ProtobufCodec(contract.schema, options)
        case Format.MSGPACK:
            from validator.formats.msgpack.codec import MessagePackCodec

            return MessagePackCodec(options, contract.shape)
        # Without a schema, Avro and Protobuf are decoded with the writer's. This then reads only mappings and files.
        case Format.JSON | Format.AVRO | Format.PROTOBUF:
            return json_codec_for(contract, options)
    assert_never(contract.format)


def require_readable(
    contract: Contract, options: ReadOptions, how: str = "Give --schema-registry URL, or --schema-map FILE."
) -> None:
    """Rejects at start a contract that would fail on every record. `how` tells the user how to supply schemas."""
    if not options.is_key and (problem := envelope_problem(contract)):
        raise ContractError(problem)
    has_schemas = options.schemas is not None or contract.subject is not None
    if contract.format.needs_schema and contract.framing is Framing.CONFLUENT and not has_schemas:
        message = (
            f"contract '{contract.name}' is for framed {contract.format.title()}, which needs the writers' schemas"
        )
        raise ContractError(Problem(contract.place, message, how))


def envelope_problem(contract: Contract) -> Problem | None:
    """Says why the contract could read no value in its envelope, whatever the settings are."""
    subject = f"contract '{contract.name}'"
    if contract.envelope is not Envelope.DEBEZIUM:
        return None
    from validator.formats.envelopes.debezium import CHANGE_FIELDS

    if contract.shape.fields.keys() >= CHANGE_FIELDS:
        message = f"{subject} describes Debezium's whole change event, but under 'envelope: debezium' it checks the row"
        return Problem(contract.place, message, "Describe only what is in 'after', or remove 'envelope'.")
    if contract.format.needs_schema and contract.framing is Framing.NONE:
        message = (
            f"{subject} has the schema of a row, and Debezium's {contract.format.title()} needs that of the change"
        )
        return Problem(contract.place, message, "Set 'framing: confluent', so that it comes from the registry.")
    return None
