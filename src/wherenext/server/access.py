"""Who is calling, and whom they may speak of."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import NamedTuple

from starlette.exceptions import HTTPException

from wherenext.personal import could_be_anothers
from wherenext.prediction.tokens import Tokens


class Caller(NamedTuple):
    """The holder of a person's token or, with no `user`, of the model's own."""

    token: bytes = b""
    user: str | None = None
    post_only: bool = False

    def check_may_name(self, *users: str) -> None:
        """Refuse anybody else's id, alike whether the model knows it or not."""
        if self.user is not None and any(user != self.user for user in users):
            raise HTTPException(403, f"This token is good for {self.user!r} alone.")

    def check_may_visit(self, places: Iterable[str]) -> None:
        """Refuse any id that could be another's own place. Whether it is would show who exists."""
        if self.user is not None and any(could_be_anothers(one, self.user) for one in places):
            raise HTTPException(
                403, "With a person's token, a place id that has a colon must be their own."
            )

    def check_still_holds(self, tokens: Tokens) -> None:
        """Refuse a token that ended while its request waited, which could undo a `forget`."""
        if self.user is not None and tokens.grant_of(self.token) is None:
            raise HTTPException(401, "The token has ended.", {"WWW-Authenticate": "Bearer"})


#: Set for each request by the guard. It has no default, so that nothing is allowed by mistake.
caller: ContextVar[Caller] = ContextVar("caller")
