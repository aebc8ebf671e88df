"""What a stream's quarantine keeps in Kafka. Nothing here needs a contract.

Start at `store.py`, which opens three topics: the quarantine topic (`records.py`), the ledger of the records that were
replayed or discarded (`ledger.py` and `ledger_topic.py`), and the checkpoint topic (`state.py`).
"""
