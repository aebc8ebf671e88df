"""Avro. Start at codec.py, then read decoder.py. parsing.py builds the nodes that all other modules work on."""
