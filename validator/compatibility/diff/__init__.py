"""Describes what changed between two versions, without saying whether it matters."""
