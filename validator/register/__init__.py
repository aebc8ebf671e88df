"""The use cases of a contract registry: `register`, `versions` and `withdraw`."""
