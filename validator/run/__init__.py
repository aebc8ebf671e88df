"""`validator run`: the long-running gate process.

Start at `process.py`. `streams.py` keeps the running streams in line with what `watches.py` finds in the settings file
and the cluster. `group.py` runs one entry's streams in a gate, and `stream.py` tries a failed one again. `reload.py`
picks up changed contracts, and `log.py` writes the log. The loop that moves records is in `validator.gate`.
"""

from validator.run.process import run_gate
from validator.run.reload import Reloader

__all__ = ["Reloader", "run_gate"]
