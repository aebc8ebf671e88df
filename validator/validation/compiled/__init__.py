"""Compiled screens. Like any screen they may fail a good value, but must never pass one that has a violation."""
