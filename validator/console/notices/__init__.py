"""Tells a contract's owner when a new cause appears in the quarantine or a closed one returns, and daily after that.

Start at `Notifier.check` in `notifier.py`. `told.py` keeps in Kafka what has been sent, and `wording.py` writes the
messages.
"""

from validator.console.notices.notifier import sending_notices

__all__ = ["sending_notices"]
