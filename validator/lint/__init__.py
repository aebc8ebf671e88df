"""Finds what is wrong, doubtful or against policy in contracts, without judging any event."""

from validator.lint.policy import apply_policy

__all__ = ["apply_policy"]
