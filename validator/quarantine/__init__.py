"""`validator quarantine`: see why records were quarantined, repair and replay them, or close them."""
