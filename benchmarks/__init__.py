"""Measures the gate beside its peers on real Kafka. docs/reference/benchmarks.md gives the method."""
