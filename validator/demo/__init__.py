"""`validator demo`: runs the gate on an embedded broker."""
