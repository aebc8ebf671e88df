"""`validator reset`: moves a stopped stream's position on purpose, which no setting of the gate can do.

`command.py` parses the target and prints the result. `validator.kafka.reset` moves the offsets.
"""
