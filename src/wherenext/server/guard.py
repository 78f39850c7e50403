"""The model's own token, and the middleware that every request passes before it is parsed."""

import base64
import hmac
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wherenext.errors import InputError, ModelFileError
from wherenext.files import check_no_side_file, replacing
from wherenext.prediction import storage
from wherenext.prediction.tokens import Grant
from wherenext.server.access import Caller, caller
from wherenext.server.problems import log_failure, problem, unavailable
from wherenext.server.sessions import Sessions

MAX_BODY_BYTES = 4 * 2**20
MIN_TOKEN_LENGTH = 16

#: Only here is Basic authentication taken: a browser would repeat it for any page that asks.
BASIC_PATH = "/owntracks"
#: All that needs no token: the liveness check, and the live page's empty frame.
OPEN_PATH, FRAME_PATH = "/alive", "/"
#: All that a post-only token opens.
POSTING_PATHS = frozenset({"/fixes", "/visits", "/overland", "/osmand", BASIC_PATH})


def token_in(path: Path) -> str:
    """Read a token, having made the file if there is none."""
    if not path.exists():
        if path.suffix != ".token":
            check_no_side_file(path)
        with storage.lock(path):
            if not path.exists():
                with replacing(path) as stream:
                    stream.write(f"{secrets.token_urlsafe(32)}\n".encode())
    return path.read_text("ascii", "replace").strip()


def check_token(token: str) -> None:
    if len(token) < MIN_TOKEN_LENGTH or not all("!" <= character <= "~" for character in token):
        raise InputError(
            f"A token needs {MIN_TOKEN_LENGTH} or more ASCII characters, and no spaces. "
            "Correct the token file, or delete it to have one made."
        )


def basic_credentials(authorization: bytes) -> tuple[bytes, bytes]:
    """Return the name and password in a header. Both are empty unless it is Basic."""
    scheme, _, encoded = authorization.partition(b" ")
    try:
        pair = base64.b64decode(encoded) if scheme.lower() == b"basic" else b""
    except ValueError:
        pair = b""
    name, _, password = pair.partition(b":")
    return name, password


class Guard:
    """Demands a token, limits the body, and keeps the data in an exception out of the log."""

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        grant_of: Callable[[bytes], Awaitable[Grant | None]],
        sessions: Sessions,
    ) -> None:
        self._app, self._token, self._grant_of = app, token.encode(), grant_of
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in (OPEN_PATH, FRAME_PATH):
            return await self._app(scope, receive, send)
        try:
            who = await self._identify(scope)
            if who is None:
                await _challenge(scope)(scope, receive, send)
            elif who.post_only and scope["path"] not in POSTING_PATHS:
                await problem(403, "This token can only post.")(scope, receive, send)
            else:
                caller.set(who)
                await self._app(scope, _limited(receive), send)
        except (ModelFileError, OSError) as error:
            await unavailable(error)(scope, receive, send)
        except Exception as error:
            log_failure("A request failed", error)
            await problem(500, "The request failed. See the log.")(scope, receive, send)

    async def _identify(self, scope: Scope) -> Caller | None:
        in_url = _token_in_url(scope)
        token = in_url or token_in_header(scope)
        token = self._sessions.token_for(token, scope["method"], scope["path"]) or token
        if not in_url and hmac.compare_digest(token, self._token):
            return Caller()
        grant = await self._grant_of(token) if token else None
        # Proxies log URLs, so one must never hold a token that can read or erase.
        return Caller(token, *grant) if grant and (grant.post_only or not in_url) else None


def _token_in_url(scope: Scope) -> bytes:
    query: bytes = scope["query_string"]
    pairs = parse_qsl(query.decode("latin-1")) if b"token=" in query else []
    return dict(pairs).get("token", "").encode()


def token_in_header(scope: Scope) -> bytes:
    authorization: bytes = dict(scope["headers"]).get(b"authorization", b"")
    scheme, _, token = authorization.partition(b" ")
    if scheme.lower() == b"bearer":
        return token.strip()
    return basic_credentials(authorization)[1] if scope["path"] == BASIC_PATH else b""


def _challenge(scope: Scope) -> ASGIApp:
    scheme, cure = "Bearer", "Send the header Authorization: Bearer TOKEN."
    if scope["path"] == BASIC_PATH:
        scheme, cure = "Basic", "Give the token as the password."
    if _token_in_url(scope):
        cure = "A URL may hold only a post-only token."
    headers = {"WWW-Authenticate": f'{scheme} realm="wherenext"'}
    return problem(401, f"The token is missing or wrong. {cure}", "header.authorization", headers)


def _limited(receive: Receive) -> Receive:
    """Limit the body. FastAPI's own limit replies in plain text, and does not say what it is."""
    received_bytes = 0

    async def counting() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > MAX_BODY_BYTES:
            raise HTTPException(
                413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send it in parts."
            )
        return message

    return counting
