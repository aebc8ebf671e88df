"""Builds a stream's validator and router from its settings, for run, replay and audit."""
