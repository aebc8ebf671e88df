"""`validator demo`: runs the gate, a summary and a replay on librdkafka's mock broker, so it needs no cluster.

Start at `story.py`, which runs the steps. `orders.py` generates the records, and `command.py` prints the result.
`live.py` is the demo with the web console, and `shop.py` generates its traffic.
"""
