"""`validator move-consumer`: moves a consumer group between a stream's source and its valid topic, exactly.

A valid record does not say where it was in the source, so the two topics are compared from their ends backwards.
Start at `move.py`, which has the steps. `alignment.py` pairs the records of one partition and finds the new offset,
`partitions.py` reads them, and `snapshots.py` finds where to begin. `command.py` prints the result.
"""
