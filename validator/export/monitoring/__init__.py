"""Alerts and a dashboard over the gate's metrics. Each alert is defined once, for Prometheus and Grafana alike."""
