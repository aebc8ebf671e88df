"""`validator lint`: finds errors, likely mistakes and breaches of policy in contracts, without reading any event.

Start at `lint.py`. `warnings.py` has the built-in warnings, and `policy.py` applies an organisation's own rules, which
`policy_file.py` loads. The gate calls `apply_policy` whenever it loads contracts, and `check` calls `breaches`.
"""

from validator.lint.lint import lint_paths
from validator.lint.policy import apply_policy, breaches, by_policy
from validator.lint.results import Finding, Source

__all__ = ["Finding", "Source", "apply_policy", "breaches", "by_policy", "lint_paths"]
