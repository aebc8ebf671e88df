"""The reports of the quarantine commands."""
