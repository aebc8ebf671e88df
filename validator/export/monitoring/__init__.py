"""Exports alerts and a dashboard over the gate's metrics.

Start at `groups.py`, which defines each alert once. `prometheus.py` and `grafana.py` write them out.
"""
