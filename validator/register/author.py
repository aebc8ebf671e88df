"""Who is running the command. It is a record for people, and no proof of identity."""

import getpass
import os

# In CI the system's user says nothing.
_CI_VARIABLES = ("GITHUB_ACTOR", "GITLAB_USER_LOGIN")


def author_of(given: str | None) -> str:
    if named := given or next(filter(None, map(os.environ.get, _CI_VARIABLES)), None):
        return named
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a number that has no name.
        return "unknown"
