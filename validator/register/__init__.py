"""`validator register`, `versions` and `withdraw`: the commands that manage a contract registry.

Start at `register.py`. `candidates.py` bundles each given version with the files that it needs, and `admission.py`
decides whether it may be added. The `registry` package stores the entries.
"""
