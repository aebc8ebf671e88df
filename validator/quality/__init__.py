"""Quality checks: the promises about many events together, as far as a running stream can measure or enforce them.

Start reading at `batch`, which the router calls for each valid event. `checks` compiles the checks of a version:

    measures      checks that only count, such as completeness and freshness
    references    referential integrity; `validator.reference_tables` reads its files and topics
    uniqueness    finds an event's keys. `claims` does so for a whole record: a claim is its keys for one check.
                  `key_store` holds the delivered keys, and `dedup_store` keeps them equal to the valid topic
"""
