"""The parts of the OpenAPI document that FastAPI cannot work out from the routes."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from wherenext.server.problems import Problem

PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        400: "The body cannot be read.",
        401: "The token is missing or wrong.",
        403: "The token is another person's, or can only post.",
        404: "The model knows nothing of the person.",
        413: "The body is too large.",
        422: "A field is invalid.",
        503: "The model is busy or cannot be read. Send the request again.",
    }.items()
}


def add_security(app: FastAPI) -> None:
    """Say what `Guard` demands."""
    document = app.openapi()
    document["security"] = [{"token": []}]
    document["components"]["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer"},
        "password": {"type": "http", "scheme": "basic", "description": "The token as password."},
        "url": {"type": "apiKey", "in": "query", "name": "token", "description": "Post-only."},
    }


def query(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    """Describe a model's fields as query parameters."""
    model = adapter.json_schema()
    required = model.get("required", ())
    parameters = _parameters("query", **model["properties"])
    return {"parameters": [one | {"required": one["name"] in required} for one in parameters]}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _body(**properties: Any) -> dict[str, Any]:
    return {"requestBody": {"content": {"application/json": {"schema": _object(**properties)}}}}


def _parameters(where: str, **schemas: Any) -> list[dict[str, Any]]:
    return [{"name": name, "in": where, "schema": schema} for name, schema in schemas.items()]


_TEXT, _NUMBER = {"type": "string"}, {"type": "number"}
_TIME = _TEXT | {"format": "date-time"}

POSTING: dict[str, Any] = {"security": [{"token": []}, {"url": []}]}
OWNTRACKS = {
    "security": [{"password": []}, *POSTING["security"]],
    "parameters": _parameters("query", u=_TEXT, d=_TEXT)
    + _parameters("header", **{"X-Limit-U": _TEXT, "X-Limit-D": _TEXT}),
    **_body(
        _type={"enum": ["location", "waypoint", "transition", "lwt"]},
        **dict.fromkeys(("tst", "created_at", "lat", "lon", "acc", "rad"), _NUMBER),
        **dict.fromkeys(("topic", "desc"), _TEXT),
    ),
}
_FEATURE = _object(
    geometry=_object(type={"const": "Point"}, coordinates={"type": "array", "items": _NUMBER}),
    properties=_object(timestamp=_TIME, horizontal_accuracy=_NUMBER, device_id=_TEXT),
)
OVERLAND = POSTING | {
    "parameters": _parameters("query", user=_TEXT),
    **_body(locations={"type": "array", "items": _FEATURE}),
}
OSMAND = POSTING | {
    "parameters": _parameters(
        "query", user=_TEXT, id=_TEXT, lat=_NUMBER, lon=_NUMBER, timestamp=_TEXT, accuracy=_NUMBER
    )
}
OSMAND_BODY = _body(
    device_id=_TEXT,
    location=_object(
        timestamp=_TIME, coords=_object(latitude=_NUMBER, longitude=_NUMBER, accuracy=_NUMBER)
    ),
)
