"""Compiled readers for Avro and Protobuf.

They only ever read a flawless event. On anything else they give up, and the decoder in Python has the say.
"""
