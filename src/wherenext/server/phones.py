"""The routes that phones' apps post to.

An app sends a refused message again, and holds back all that follow it. So a message that can never
be used is acknowledged, and counted as dropped. Only what the user can put right is refused: the
token, or the person's name.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import parse_qsl

import polars as pl
from fastapi import FastAPI, Request, Response
from pydantic import TypeAdapter
from pydantic_core import from_json
from starlette.exceptions import HTTPException

from wherenext.errors import InputError
from wherenext.readers.formats import overland, owntracks
from wherenext.readers.shared.context import Reading
from wherenext.readers.shared.tidy import DROPPED
from wherenext.server import describing, osmand
from wherenext.server.access import caller
from wherenext.server.guard import BASIC_PATH, basic_credentials
from wherenext.server.osmand import UNREADABLE
from wherenext.server.problems import checked, invalid
from wherenext.server.schemas import Receipt, Text, credible_times
from wherenext.server.service import Service
from wherenext.tables import History

_USER: TypeAdapter[str] = TypeAdapter(Text)


class OverlandReceipt(Receipt):
    result: Literal["ok"]


def add_phone_routes(app: FastAPI, service: Service) -> None:
    async def record(user: str, tables: list[pl.DataFrame], dropped: Counter[str]) -> Receipt:
        credible = [_credible(table, dropped) for table in tables]
        return await service.record([user], credible, dropped)

    @app.post(BASIC_PATH, openapi_extra=describing.OWNTRACKS)
    async def add_owntracks(request: Request) -> list[dict[str, Any]]:
        """Take a message from OwnTracks, or a list. The reply, its list of commands, is empty."""
        dropped = Counter[str]()
        messages = await _owntracks_messages(request, dropped)
        if messages or dropped:
            authorization = dict(request.headers.raw).get(b"authorization", b"")
            name = _header(request, b"x-limit-u") or _text(basic_credentials(authorization)[0])
            user = _person(request, name, None, ("header", "x-limit-u"))
            device = request.query_params.get("d") or _header(request, b"x-limit-d") or None
            tables = await asyncio.to_thread(
                _tables,
                lambda some, notes: owntracks.history_of(some, user, device, notes),
                messages,
                dropped,
            )
            await record(user, tables, dropped)
        return []

    @app.post("/overland", openapi_extra=describing.OVERLAND, response_model_exclude_defaults=True)
    async def add_overland(request: Request) -> OverlandReceipt:
        """Take a batch from Overland."""
        match _parsed(await request.body()):
            case {"locations": list(features)}:
                user, dropped = _person(request, "", _overland_device(features)), Counter[str]()
            case _:
                raise invalid("Send a batch. Set Overland's logging mode to All Data", "body")
        tables = await asyncio.to_thread(
            _tables,
            lambda some, notes: overland.history_of({"locations": some}, user, notes),
            features,
            dropped,
        )
        return OverlandReceipt(result="ok", **dict(await record(user, tables, dropped)))

    @app.get(
        "/osmand",
        openapi_extra=describing.OSMAND,
        response_class=Response,
        name="add_osmand_by_get",
    )
    @app.post(
        "/osmand", openapi_extra=describing.OSMAND | describing.OSMAND_BODY, response_class=Response
    )
    async def add_osmand(request: Request) -> Response:
        """Take a position in the OsmAnd protocol. The reply is empty: a body would be a command."""
        body, dropped = await request.body(), Counter[str]()
        sent = _parsed(body) if body.lstrip().startswith(b"{") else dict(parse_qsl(_text(body)))
        message = dict(parse_qsl(_text(request.scope["query_string"]))) | (sent or {})
        user = _person(request, message.get("user"), osmand.device_in(message))
        await record(user, [osmand.fixes_in(message, user, dropped)], dropped)
        return Response(headers={"Cache-Control": "no-store"})


def _person(
    request: Request, name: Any, device: str | None, where: tuple[str, str] = ("query", "user")
) -> str:
    """Return whom a post is about. A device stands for a person only if nothing else does."""
    query = request.query_params
    user = query.get("user") or query.get("u") or name or caller.get().user or device
    if not user:
        raise invalid("Name the person, or use a token of their own", *where)
    caller.get().check_may_name(user)
    return checked(_USER, user, *where)


async def _owntracks_messages(request: Request, dropped: Counter[str]) -> list[Any]:
    try:
        body = await request.body()
    except HTTPException:
        dropped["messages that are too large"] += 1
        return []
    sent, messages = _parsed(body) if body.strip() else [], []
    for message in sent if isinstance(sent, list) else [sent]:
        if not isinstance(message, dict):
            dropped[UNREADABLE] += 1
        elif message.get("_type") == "encrypted":
            dropped["encrypted messages (clear the app's encryption key)"] += 1
        else:
            messages.append(message)
    return messages


def _overland_device(features: list[Any]) -> str | None:
    for feature in features:
        match feature:
            case {"properties": {"device_id": str(device)}} if device:
                return device
    return None


def _tables(
    read: Callable[[list[Any], Reading], History], messages: list[Any], dropped: Counter[str]
) -> list[pl.DataFrame]:
    """Return the fixes, visits and names in some messages. A bad one costs no other."""

    def histories(some: list[Any]) -> list[History]:
        try:
            history = read(some, reading := Reading())
        except InputError:
            if len(some) == 1:
                dropped[UNREADABLE] += 1
                return []
            return histories(some[: len(some) // 2]) + histories(some[len(some) // 2 :])
        for note, count in reading.notes.items():
            if note.startswith(DROPPED):
                dropped[note.replace(DROPPED, "rows with no")] += count
        return [history]

    found = [(one.fixes, one.visits, one.names) for one in histories(messages)]
    return [pl.concat(tables, how="diagonal_relaxed") for tables in zip(*found, strict=True)]


def _credible(table: pl.DataFrame, dropped: Counter[str]) -> pl.DataFrame:
    """Drop what the server's clock shows to be misdated, which `/fixes` would refuse."""
    for column, kind in (("time", "fixes"), ("start", "visits")):
        if column in table.columns:
            credible = table.filter(pl.col(column).is_between(*credible_times()))
            dropped[f"{kind} with a wrong date"] += table.height - credible.height
            return credible
    return table


def _parsed(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError:
        return None


def _header(request: Request, name: bytes) -> str:
    return _text(dict(request.headers.raw).get(name, b""))


def _text(sent: bytes) -> str:
    try:
        return sent.decode()
    except UnicodeDecodeError:
        return sent.decode("latin-1")
