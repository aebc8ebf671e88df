"""The gate: it polls a batch, validates each record, and commits the valid and the quarantined records together.

This package does no I/O. It reaches Kafka through `session.Session`, and reports through `observer.Observer`.
Start reading at `loop.Gate`. A record passes through these calls, in this order:

    Gate._serve                  polls a batch
    Gate._commit                 routes the batch, commits it, and then counts it
    Router.route                 goes through the batch's partitions
    StreamValidator.validate     checks the key and chooses the event type
    VersionSelector.validate     chooses the version, whose `VersionValidator` decodes and checks the value
    QualityBatch.check           runs the quality checks
    PartitionRouter.place        makes the output for the valid topic or the quarantine
    KafkaSession.commit          adds the checkpoints
    TransactionalSink.commit     runs the transaction; the commit protocol is written there

For the usual record, `hot_path` does the work of `StreamValidator`, `VersionSelector` and `place` in one loop.
"""
