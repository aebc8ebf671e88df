"""The gate: it polls a batch, validates each record, and commits the valid and the quarantined records together.

This package does no I/O. It reaches Kafka through `session.Session`, and reports through `observer.Observer`.
Start reading at `loop.Gate`, which runs one or more `stream.GatedStream`.
"The path of a record" in docs/reference/architecture.md lists the calls from poll to commit.
"""
