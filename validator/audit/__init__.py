"""`validator audit`: every quality check of a contract, computed exactly over a file or a topic."""
