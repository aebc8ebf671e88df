"""`validator scan`: shows what the gate would quarantine, before it runs. It writes nothing and joins no group.

Start at `scan.py`. `newest.py` finds a topic's newest records, and `routing.py` passes them through the gate's router.
"""

from validator.scan.results import TopicResult
from validator.scan.scan import scan_topics

__all__ = ["TopicResult", "scan_topics"]
