"""Turns failures into replies and log lines. Neither repeats a coordinate or a token."""

import json
import logging
import traceback
from collections.abc import Mapping
from typing import TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.exceptions import HTTPException

from wherenext.errors import InputError, ModelFileError, UnknownUserError, respelled

Valid = TypeVar("Valid")

_log = logging.getLogger(__name__)


class Problem(BaseModel):
    """Why a request was refused. Nothing of it was recorded."""

    detail: str
    field: str | None = Field(description="What to correct, such as `body.3.lat` or `query.top`.")


class BusyError(TimeoutError):
    """Another process has been writing the model for too long."""


def problem(
    status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    body = json.dumps({"detail": detail, "field": field})
    return Response(body, status, headers, "application/json")


def invalid(message: str, *where: str | int) -> RequestValidationError:
    return RequestValidationError([{"type": "value_error", "loc": where, "msg": message}])


def checked(adapter: TypeAdapter[Valid], value: object, *where: str | int) -> Valid:
    """Validate a part of a request that FastAPI has not, and refuse it as FastAPI would."""
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise invalid(first["msg"], *where, *first["loc"]) from None


def log_failure(what: str, error: Exception) -> None:
    """Log an error. A message that is not ours may quote the data, so only its stack is shown."""
    if isinstance(error, ModelFileError | OSError):
        _log.error("%s: %s", what, error)
    else:
        stack = "".join(traceback.format_tb(error.__traceback__))
        _log.error("%s: %s\n%s", what, type(error).__name__, stack)


def unavailable(error: Exception) -> Response:
    """Ask for a request again. The cause names the server's files, so it goes to the log alone."""
    log_failure("A request must be sent again", error)
    detail = "The model is busy, or cannot be read or written. Send the request again."
    return problem(503, detail, headers={"Retry-After": "5"})


def handle_problems(app: FastAPI) -> None:
    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        field = "body" if first["type"] == "json_invalid" else ".".join(map(str, first["loc"]))
        detail = f"{field}: {first['msg'].removeprefix('Value error, ')}"
        if isinstance(error.body, bytes):
            detail = "body: Send JSON, with the header Content-Type: application/json"
        return problem(422, detail, field)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        field = "body" if error.status_code in (400, 413) else None
        return problem(error.status_code, error.detail, field, error.headers)

    @app.exception_handler(UnknownUserError)
    async def unknown(request: Request, error: UnknownUserError) -> Response:
        return problem(404, str(error), "user")

    @app.exception_handler(InputError)
    async def unusable(request: Request, error: InputError) -> Response:
        where = "query" if request.method == "GET" else "body"
        detail = respelled(str(error), lambda name, value: f"`{name}{value and '='}{value}`")
        return problem(422, detail, error.argument and f"{where}.{error.argument}")

    @app.exception_handler(ModelFileError)
    @app.exception_handler(OSError)
    async def failed(request: Request, error: Exception) -> Response:
        return unavailable(error)
