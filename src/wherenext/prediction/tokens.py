"""The tokens that let one person, or their phone, use the service.

They are part of the model file, so that forgetting a person ends theirs in the same atomic step.
"""

import hashlib
import secrets
from typing import NamedTuple

import polars as pl

from wherenext.errors import InputError

_SCHEMA = pl.Schema({"sha256": pl.String(), "user": pl.String(), "post_only": pl.Boolean()})
_PREFIX = "wn_"  # or a token could begin with a hyphen, which a command takes for an option
MAX_ID_LENGTH = 1000


class Grant(NamedTuple):
    """What a token is good for."""

    user: str
    post_only: bool


class Tokens:
    """Only hashes are kept. A token is 256 random bits, so a quick hash is safe."""

    def __init__(self, table: pl.DataFrame | None = None) -> None:
        rows = [] if table is None else table.iter_rows()
        self._grants = {digest: Grant(user, post_only) for digest, user, post_only in rows}

    def to_frame(self) -> pl.DataFrame:
        rows = [(digest, *grant) for digest, grant in self._grants.items()]
        return pl.DataFrame(rows, _SCHEMA, orient="row")

    def copy(self) -> "Tokens":
        twin = Tokens()
        twin._grants = self._grants.copy()
        return twin

    def issue(self, user: str, *, post_only: bool = False) -> str:
        """Return a new token for a person, who need not have a visit. Their others stay good."""
        user = str(user)
        if not 0 < len(user) <= MAX_ID_LENGTH or user != user.encode(errors="replace").decode():
            raise InputError(f"Give the person's id as text of 1 to {MAX_ID_LENGTH:,} characters.")
        token = _PREFIX + secrets.token_urlsafe(32)
        self._grants[digest_of(token.encode())] = Grant(user, post_only)
        return token

    def revoke(self, user: str, *, post_only: bool = False) -> int:
        """End all of a person's tokens, or just the post-only ones, and return how many."""
        before = len(self._grants)
        self._grants = {
            digest: grant
            for digest, grant in self._grants.items()
            if grant.user != str(user) or (post_only and not grant.post_only)
        }
        return before - len(self._grants)

    @property
    def users(self) -> set[str]:
        return {grant.user for grant in self._grants.values()}

    def grant_of(self, token: bytes) -> Grant | None:
        return self._grants.get(digest_of(token))


def digest_of(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()
