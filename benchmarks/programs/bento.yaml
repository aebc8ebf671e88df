# Bento with its json_schema processor and the two rules in Bloblang. The variables come from benchmarks/contenders.py.
http: {enabled: false}
metrics: {none: {}}
logger: {level: WARN}

input:
  kafka_franz:
    seed_brokers: ["${BOOTSTRAP_SERVERS}"]
    topics: ["${SOURCE}"]
    consumer_group: ${GROUP}
    commit_period: 100ms
    fetch_max_wait: 200ms
    # Batches spread the cost of passing records between stages, and of waiting for the broker's acknowledgement.
    batching: {count: 1000, period: 20ms}
    checkpoint_limit: 10000

pipeline:
  # A second thread, or a second batch in flight below, could reorder a partition's records.
  threads: 1
  processors:
    - json_schema: {schema_path: "file://${SCHEMA}"}
    # This sets only metadata, so the value keeps its bytes.
    - mapping: |
        let passes = !errored() && this.discount <= this.total &&
          this.updated_at.ts_unix_nano() >= this.created_at.ts_unix_nano()
        meta topic = if $passes { "${VALID}" } else { "${QUARANTINE}" }

output:
  kafka_franz:
    seed_brokers: ["${BOOTSTRAP_SERVERS}"]
    topic: ${! @topic }
    key: ${! @kafka_key }
    # Bento keeps headers among its own metadata, so the workload's header has to be named.
    metadata: {include_prefixes: [sequence]}
    compression: lz4
    max_in_flight: 1
