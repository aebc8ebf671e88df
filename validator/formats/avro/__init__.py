"""Avro. Start at codec.py, then read decoder.py. parsing.py builds the nodes that all other modules work on.

fastavro is not used: it accepts trailing bytes, the union index -1 and the boolean 2, and 7 bytes can cost it 900 MB.
"""
