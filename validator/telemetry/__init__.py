"""Prometheus metrics, health probes and JSON logs.

Start at `catalogue.py`, which lists every metric. `metrics.py` updates them from what the gate reports, `server.py`
serves them with the probes, and `logs.py` sets up logging.
"""
