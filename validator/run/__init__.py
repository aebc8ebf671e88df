"""`validator run`: the long-running gate process.

Start at `process.py`, which runs each stream's gate in its own thread. `reload.py` picks up changed contracts, and
`log.py` writes the log. The loop that moves records is in `validator.gate`.
"""

from validator.run.process import run_gate
from validator.run.reload import Reloader

__all__ = ["Reloader", "run_gate"]
