# Bento as a gate for contracts/orders/1.yaml. The variables come from benchmarks/contenders.py.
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
    # The contract is written out in Bloblang, since that takes much less CPU than the json_schema processor does.
    # A value of the wrong type raises an error, as malformed JSON does. Only metadata is set, so the bytes stay.
    - mapping: |
        let passes = (
          this.without("coupon").length() == 11 &&
          this.event_id.re_match("^[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}$") &&
          this.customer_id % 1 == 0 && this.customer_id >= 1 &&
          this.email.re_match("^[^@\\s]+@[^@\\s]+\\.[^@\\s]+$") &&
          ["created", "paid", "shipped", "cancelled"].contains(this.status) &&
          ["USD", "EUR", "GBP", "JPY"].contains(this.currency) &&
          this.discount >= 0 && this.discount <= this.total && this.total <= 1000000 &&
          this.created_at.type() == "string" && this.updated_at.type() == "string" &&
          this.updated_at.ts_unix_nano() >= this.created_at.ts_unix_nano() &&
          (this.coupon == null || this.coupon.re_match("^(?s).{0,20}$")) &&
          this.address.length() == 4 &&
          this.address.street.re_match("^(?s).{1,100}$") && this.address.city.re_match("^(?s).") &&
          this.address.zip.re_match("^[0-9]{5}$") && this.address.country.re_match("^[A-Z]{2}$") &&
          this.items.length() >= 1 && this.items.length() <= 50 &&
          this.items.all(item -> item.length() == 3 && item.sku.re_match("^SKU-[0-9]{5}$") &&
            item.qty % 1 == 0 && item.qty >= 1 && item.qty <= 999 && item.price >= 0)
        ).catch(false)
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
