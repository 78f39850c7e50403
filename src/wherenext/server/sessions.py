"""Signed-in browsers. Each holds a key that stands for a person's token on the page's routes.

The token is checked on every request, so a session ends when its token does.
"""

import secrets
import time
from typing import NamedTuple

from wherenext.prediction.tokens import digest_of

#: All that a session's key opens. It cannot post, forget or sign in again.
SESSION_ROUTES = frozenset({("GET", "/page"), ("PATCH", "/places"), ("DELETE", "/session")})
LIFETIME_S = 30 * 86_400
#: A person's oldest session makes way for one more than this.
MOST_EACH = 20


class Session(NamedTuple):
    user: str
    token: bytes
    ends_s: float


class Sessions:
    """They are held in memory, so a restart signs everybody out."""

    def __init__(self) -> None:
        self._by_digest: dict[str, Session] = {}

    def begin(self, user: str, token: bytes) -> str:
        """Return the key of a new session."""
        theirs = [digest for digest, one in self._by_digest.items() if one.user == user]
        if len(theirs) >= MOST_EACH:
            del self._by_digest[theirs[0]]
        key = secrets.token_urlsafe(32)
        self._by_digest[digest_of(key.encode())] = Session(user, token, time.time() + LIFETIME_S)
        return key

    def end(self, key: bytes) -> None:
        self._by_digest.pop(digest_of(key), None)

    def token_for(self, key: bytes, method: str, path: str) -> bytes | None:
        """Return the token that a key stands for in such a request, if any."""
        session = self._by_digest.get(digest_of(key)) if (method, path) in SESSION_ROUTES else None
        return session.token if session and time.time() < session.ends_s else None
