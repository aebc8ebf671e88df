"""Turns a stream's settings into the objects that run it. `run`, replay and `audit` share this, so they agree.

Start reading at `assembly`, which builds the router and the gate. `validators` compiles the stream's contracts, and
`quality` connects its quality checks to their topics and files.
"""
