"""Remembers who has signed in. Sessions live in memory, so that signing out also ends any copy of the cookie."""

import secrets
import threading
import time
from dataclasses import dataclass, field
from datetime import timedelta

from validator.console.access import User

_MAX_PER_USER = 100


@dataclass(frozen=True)
class Session:
    user: User
    ends: float
    id: str = field(default_factory=secrets.token_urlsafe, repr=False)
    # Each form sends this back. A page of another site cannot know it.
    csrf: str = field(default_factory=secrets.token_urlsafe, repr=False)


class Sessions:
    def __init__(self, lifetime: timedelta) -> None:
        self._lifetime = lifetime.total_seconds()
        self._by_id: dict[str, Session] = {}
        self._lock = threading.Lock()

    def start(self, user: User) -> Session:
        now = time.time()
        session = Session(user, now + self._lifetime)
        with self._lock:
            live = [it for it in self._by_id.values() if it.ends > now]
            surplus = {it.id for it in [it for it in live if it.user.name == user.name][: 1 - _MAX_PER_USER]}
            self._by_id = {it.id: it for it in (*live, session) if it.id not in surplus}
        return session

    def find(self, session_id: str) -> Session | None:
        session = self._by_id.get(session_id)
        return session if session and session.ends > time.time() else None

    def end(self, session_id: str) -> None:
        with self._lock:
            self._by_id.pop(session_id, None)
