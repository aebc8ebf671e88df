"""`validator reset`: moves a stopped stream to another place in its source."""
