"""`validator console`: a web console in which owners see their quarantined events, and repair or discard them.

`index/` answers what the pages ask, `repairs.py` runs previews, replays and discards, and `notices/` tells owners of
new causes. All three use the code of the `quarantine` commands. Start at `server.py`, which puts them
behind the pages and the API in `web/`. `access.py` decides who may do what, from the grants that `settings.py` reads.
"""

from validator.console.server import require_console, serving_console
from validator.console.settings import DEFAULT_PORT, ConsoleSettings, load_console_settings

__all__ = ["DEFAULT_PORT", "ConsoleSettings", "load_console_settings", "require_console", "serving_console"]
