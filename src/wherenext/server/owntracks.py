"""Reads what the OwnTracks app posts in its HTTP mode."""

import logging
from typing import Annotated, Any

from fastapi import Request
from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter
from pydantic_core import from_json

from wherenext.server.access import caller
from wherenext.server.guard import basic_credentials
from wherenext.server.problems import checked, invalid
from wherenext.server.schemas import MAX_ROWS, Fix, Latitude, Longitude, Number, Text, has_happened

_log = logging.getLogger(__name__)


class Location(BaseModel):
    """The part of a message of `_type` location that makes a fix."""

    tst: AwareDatetime = Field(description="Seconds since 1970.")
    lat: Latitude
    lon: Longitude
    acc: Number | None = None


_MESSAGES: TypeAdapter[list[dict[str, Any]]] = TypeAdapter(
    Annotated[list[dict[str, Any]], Field(max_length=MAX_ROWS)]
)
_LOCATION = TypeAdapter(Location)
_USER: TypeAdapter[str] = TypeAdapter(Text)

OPENAPI = {
    "security": [{"password": []}, {"token": []}, {"url": []}],
    "parameters": [
        {"name": name, "in": where, "schema": _USER.json_schema(), "description": "The person."}
        for name, where in (("u", "query"), ("X-Limit-U", "header"))
    ],
    "requestBody": {
        "content": {
            "application/json": {
                "schema": {
                    "type": "object",
                    "properties": {
                        "_type": {"type": "string", "examples": ["location"]},
                        **Location.model_json_schema()["properties"],
                        "tst": {"type": "integer", "description": "Seconds since 1970."},
                    },
                }
            }
        }
    },
}


async def fixes_in(request: Request) -> list[Fix]:
    """Return the fixes in a message, or a list of them. The app also posts empty bodies."""
    body = await request.body()
    try:
        sent = from_json(body) if body.strip() else []
    except ValueError:
        raise invalid("Invalid JSON", "body") from None
    is_single = isinstance(sent, dict)
    fixes = []
    for number, message in enumerate(checked(_MESSAGES, [sent] if is_single else sent, "body")):
        where = ("body",) if is_single else ("body", number)
        if message.get("_type") == "encrypted":
            raise invalid("Clear the app's encryption key, and use HTTPS", *where, "_type")
        if message.get("_type") != "location":
            continue
        at = checked(_LOCATION, message, *where)
        if has_happened(at.tst):
            user = _sender(request)
            fixes.append(Fix(user=user, time=at.tst, lat=at.lat, lon=at.lon, accuracy=at.acc))
        else:
            # The app sends a refused message again, and holds back all that follow it.
            _log.warning("Dropped an OwnTracks fix from a phone whose clock is wrong.")
    return fixes


def _sender(request: Request) -> str:
    headers = dict(request.headers.raw)
    name = headers.get(b"x-limit-u") or basic_credentials(headers.get(b"authorization", b""))[0]
    try:
        text = name.decode()
    except UnicodeDecodeError:
        text = name.decode("latin-1")
    user = request.query_params.get("u") or text or caller.get().user
    return checked(_USER, user or "", "header", "x-limit-u")
