"""`validator console`: a web console in which owners see their quarantined events, and repair or discard them.

`index/` answers what the pages ask, `repairs.py` runs previews, replays and discards, and `notices/` tells owners of
new causes. All three use the code of the `quarantine` commands.
"""
