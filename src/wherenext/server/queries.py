"""The library's queries, as HTTP spells them."""

from dataclasses import MISSING
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, create_model

from wherenext.query import Option, Query, options_of
from wherenext.server.problems import checked
from wherenext.server.schemas import ForUser, Instant, Sent, Text

#: The most answers that one request may cost, counting each step ahead as one.
MAX_ANSWERS = 1000
_MOST_OF_ANY_COUNT = 100


def _clock(text: Any) -> Any:
    return datetime.now(UTC) if text == "now" else text


_SPELLINGS: dict[type, Any] = {
    datetime: Annotated[Instant, BeforeValidator(_clock)],
    timedelta: Annotated[str, Field(max_length=40, examples=["30m"])],
    str: Text,
}


class ForUsers(Sent):
    users: list[Text] = Field(max_length=MAX_ANSWERS)


def for_one(query: type[Query]) -> TypeAdapter[Any]:
    """Return what reads `user` and a query's options."""
    return TypeAdapter(_with_options(query.__name__, ForUser, query))


def for_many(query: type[Query]) -> Any:
    """Return the schema of `users` and a query's options."""
    return _with_options(f"{query.__name__}Batch", ForUsers, query)


def read(request: Request, adapter: TypeAdapter[Any]) -> Any:
    """Read a URL's query. FastAPI's own reading takes half as long as a prediction."""
    pairs = parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True)
    return checked(adapter, dict(pairs), "query")


def keywords(sent: BaseModel) -> dict[str, Any]:
    """Return the options that were sent, for the predictor."""
    return {name: getattr(sent, name) for name in sent.model_fields_set - {"user", "users"}}


def _with_options(name: str, base: type[BaseModel], query: type[Query]) -> type[BaseModel]:
    fields: dict[str, Any] = {option.name: _field(option) for option in options_of(query)}
    return create_model(name, __base__=base, **fields)


def _field(option: Option) -> tuple[Any, Any]:
    kind, default = _SPELLINGS.get(option.kind, option.kind), option.default
    if option.kind is int:
        kind = Annotated[int, Field(ge=option.least, le=option.most or _MOST_OF_ANY_COUNT)]
    return (
        kind | None if default is None else kind,
        Field(... if default is MISSING else option.default_text, description=option.help),
    )
