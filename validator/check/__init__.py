"""`validator check`: decides whether a change to a contract is safe, and for whom.

Start at `check.py`, which finds the old and new versions in two files or in a git repository. `revisions.py` compares
each pair with the `compatibility` package, `impact.py` lists the consumers that a change affects, and `traffic.py`
tries both versions on real records.
"""

from validator.check.report import describe
from validator.check.results import CheckResult, Revision
from validator.check.revisions import RevisionChecker

__all__ = ["CheckResult", "Revision", "RevisionChecker", "describe"]
