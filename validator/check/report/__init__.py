"""The reports of `validator check`."""
