"""`validator run`: builds each stream's gate from its settings, and keeps it supplied with contracts and tables."""
