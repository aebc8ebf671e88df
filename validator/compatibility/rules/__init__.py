"""Classifies each change as safe, in need of review or breaking."""
