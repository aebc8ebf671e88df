"""Everything that talks to Kafka. No other package makes a client.

Start reading at `session`, the gate's connection: `source` is its consumer and `sinks` its producer. The commit
protocol is written in `sinks.TransactionalSink.commit`.

    stream_topics, topic_settings    create and check a stream's topics
    checkpoints, checkpoint_log      store a stream's position, and read it
    starting, positions, reset       decide where a stream starts, where it goes on, and move it on purpose
    handover                         moves a stream between an explicit entry's group and a pattern's
    topic_watch, topic_list          notice changes to the streams' topics, and new topics
    scan, changelog                  read a topic outside any consumer group, once or as it grows
    clients, config, msk_iam         make the clients, with their properties
    admin, compression               admin requests, and the codec for large records
    groups                           read and set the offsets of any consumer group
    log_topic, mock_broker           the writer of a contract registry in a topic, and the demo's broker
"""
