"""`validator validate`: checks a file of events."""
