"""Checks the fields that a contract declares."""
