"""Turns a record's bytes into an event, and edits those bytes for a repair.

Start at `codec_for` in codecs.py. It stacks up to three codecs: the envelope (envelopes/), Confluent's framing
(framed_codec.py), and the wire format (json/, avro/, protobuf/ or msgpack/). codec.py has their interface and their
errors.
"""
