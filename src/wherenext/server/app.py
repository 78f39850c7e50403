"""The routes."""

from datetime import timedelta
from importlib.metadata import version
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Body, FastAPI, Request, Response
from pydantic import TypeAdapter
from pydantic_core import to_json
from starlette.routing import Route

from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.models.base import Model
from wherenext.query import ChanceQuery, NextQuery
from wherenext.server import owntracks, queries, schemas
from wherenext.server.guard import BASIC_PATH, OPEN_PATH, Guard, check_token
from wherenext.server.live import LiveModel
from wherenext.server.problems import Problem, checked, handle_problems
from wherenext.server.schemas import MAX_ROWS, Answer, Chance, Fix, Health, Receipt, Status, Visit
from wherenext.server.service import Service

_NEXT = queries.for_one(NextQuery)
_CHANCE, _USER = queries.for_one(ChanceQuery), TypeAdapter(schemas.ForUser)
_NextBatch: Any = queries.for_many(NextQuery)
_PROBLEMS: dict[int | str, dict[str, Any]] = {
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


def create_app(
    path: PathLike,
    token: str,
    *,
    fold_every: timedelta = timedelta(minutes=1),
    refit: bool = True,
    model: type[Model] | None = None,
) -> FastAPI:
    """Load and warm a model, and return the ASGI app that serves it.

    Args:
        path: The model file.
        token: The model's own token, which allows everything for everybody.
        fold_every: How often the journal is folded into the model file.
        refit: Whether to refit in the background as history grows.
        model: The model's class, if it is not built in. Such a model is not refitted.
    """
    check_token(token)
    service = Service(LiveModel(path, model), refits=refit and model is None)
    app = FastAPI(
        title="wherenext",
        summary="Where people go next, when, and how surely.",
        version=version("wherenext"),
        lifespan=lambda _: service.upkeep(fold_every),
        responses=_PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # both pages would load scripts from other people's servers
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(Guard, token=token, grant_of=service.grant_of)
    handle_problems(app)
    _add_routes(app, service)
    _document_security(app)
    return app


def _add_routes(app: FastAPI, service: Service) -> None:
    @app.get("/predict", response_model=Answer, openapi_extra=_as_query(_NEXT))
    async def predict(request: Request) -> Response:
        """Say where one person goes next."""
        sent = _query(request, _NEXT)
        return _json(await service.answer(sent.user, queries.keywords(sent)))

    # The route above documents it. This one, in front, spares it FastAPI's search for parameters.
    app.router.routes.insert(0, Route("/predict", predict, methods=["GET"]))

    @app.post("/predict", response_model=list[Answer])
    async def predict_many(sent: _NextBatch) -> Response:
        """Say where several people go next, in the order given."""
        if len(sent.users) * sent.steps > queries.MAX_ANSWERS:
            raise InputError(f"`steps=` times the users may be {queries.MAX_ANSWERS:,} at most.")
        return _json(await service.answers(sent.users, queries.keywords(sent)))

    @app.get("/chance", response_model=Chance, openapi_extra=_as_query(_CHANCE))
    async def chance(request: Request) -> Response:
        """Say how likely one person is to be at a place in time."""
        sent = _query(request, _CHANCE)
        options = queries.keywords(sent)
        found = await service.read([sent.user], lambda one: one.chance(user=sent.user, **options))
        return _json(found.row(0, named=True))

    @app.post("/visits")
    async def add_visits(visits: Annotated[list[Visit], Body(max_length=MAX_ROWS)]) -> Receipt:
        """Add stays or check-ins, all or none. Repeats count once, and any order will do."""
        await service.record(schemas.visits_frame(visits))
        return Receipt(received=len(visits))

    @app.post("/fixes")
    async def add_fixes(fixes: Annotated[list[Fix], Body(max_length=MAX_ROWS)]) -> Receipt:
        """Add raw positions, all or none. Repeats count once."""
        await service.record(schemas.fixes_frame(fixes))
        return Receipt(received=len(fixes))

    @app.post(BASIC_PATH, openapi_extra=owntracks.OPENAPI)
    async def add_owntracks(request: Request) -> list[dict[str, Any]]:
        """Take a message from the OwnTracks app. The reply, its list of commands, is empty."""
        await service.record(schemas.fixes_frame(await owntracks.fixes_in(request)))
        return []

    @app.post("/forget", status_code=204)
    async def forget(person: schemas.ForUser) -> None:
        """Remove a person from the model file and the journal."""
        await service.forget(person.user)

    @app.get("/health")
    async def health() -> Health:
        """Check that the model and its journal can be read."""
        return await service.health()

    @app.get("/status", openapi_extra=_as_query(_USER))
    async def status(request: Request) -> Status:
        """Show what has come from one person's devices, and what was dropped."""
        return await service.status(_query(request, _USER).user)

    @app.get(OPEN_PATH, openapi_extra={"security": []})
    async def alive() -> dict[str, str]:
        """Check that the server answers. This needs no token."""
        return {"status": "ok"}


def _query(request: Request, adapter: TypeAdapter[Any]) -> Any:
    """Read a query. FastAPI's own reading takes half as long as a prediction."""
    pairs = parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True)
    return checked(adapter, dict(pairs), "query")


def _json(answer: Any) -> Response:
    """Skip FastAPI's check of the reply, which the tests make instead."""
    return Response(to_json(answer, inf_nan_mode="null"), media_type="application/json")


def _as_query(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    """Describe a model's fields as OpenAPI query parameters."""
    model = adapter.json_schema()
    return {
        "parameters": [
            {"name": name, "in": "query", "required": name in model["required"], "schema": schema}
            for name, schema in model["properties"].items()
        ]
    }


def _document_security(app: FastAPI) -> None:
    """Say in the OpenAPI document what `Guard` demands."""
    document = app.openapi()
    document["security"] = [{"token": []}]
    document["components"]["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer"},
        "password": {"type": "http", "scheme": "basic", "description": "The token as password."},
        "url": {"type": "apiKey", "in": "query", "name": "token", "description": "Post-only."},
    }
