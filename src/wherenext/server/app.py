"""The routes."""

from collections import Counter
from datetime import timedelta
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Body, FastAPI, Request, Response
from pydantic import TypeAdapter
from pydantic_core import to_json
from starlette.routing import Route

from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.models.base import Model
from wherenext.query import ChanceQuery, NextQuery, WhereaboutsQuery
from wherenext.server import describing, queries, schemas
from wherenext.server.access import caller
from wherenext.server.appraising import Appraisals
from wherenext.server.guard import OPEN_PATH, Guard, check_token
from wherenext.server.keeper import Keeper
from wherenext.server.live import LiveModel
from wherenext.server.page import add_page_routes
from wherenext.server.phones import add_phone_routes
from wherenext.server.places import add_place_routes
from wherenext.server.problems import handle_problems
from wherenext.server.schemas import Answer, Chance, Health, Receipt, Status, Whereabouts
from wherenext.server.service import Service
from wherenext.server.sessions import Sessions

_NEXT = queries.for_one(NextQuery)
_CHANCE, _USER = queries.for_one(ChanceQuery), TypeAdapter(schemas.ForUser)
_NextBatch: Any = queries.for_many(NextQuery)
_PLAN, _MOST_TIMES = queries.for_one(WhereaboutsQuery), 20_000
_PlanBatch: Any = queries.for_many(WhereaboutsQuery)
_POSTING: dict[str, Any] = {
    "openapi_extra": describing.POSTING,
    "response_model_exclude_defaults": True,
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
    live, sessions = LiveModel(path, model), Sessions()
    keeper = Keeper(live, refits=refit and model is None)
    service = Service(keeper)
    app = FastAPI(
        title="wherenext",
        summary="Where people go next, when, and how surely.",
        version=version("wherenext"),
        lifespan=lambda _: keeper.upkeep(fold_every),
        responses=describing.PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # both pages would load scripts from other people's servers
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(Guard, token=token, grant_of=service.grant_of, sessions=sessions)
    handle_problems(app)
    _add_routes(app, service)
    add_place_routes(app, service)
    add_phone_routes(app, service)
    add_page_routes(app, service, sessions, Appraisals(live.path, model))
    describing.add_security(app)
    return app


def _add_routes(app: FastAPI, service: Service) -> None:
    @app.get("/predict", response_model=Answer, openapi_extra=describing.query(_NEXT))
    async def predict(request: Request) -> Response:
        """Say where one person goes next."""
        sent = queries.read(request, _NEXT)
        return _json(await service.answer(sent.user, queries.keywords(sent)))

    # The route above documents it. This one, in front, spares it FastAPI's search for parameters.
    app.router.routes.insert(0, Route("/predict", predict, methods=["GET"]))

    @app.post("/predict", response_model=list[Answer])
    async def predict_many(sent: _NextBatch) -> Response:
        """Say where several people go next, in the order given."""
        if len(sent.users) * sent.steps > queries.MAX_ANSWERS:
            raise InputError(f"`steps=` times the users may be {queries.MAX_ANSWERS:,} at most.")
        return _json(await service.answers(sent.users, queries.keywords(sent)))

    @app.get("/chance", response_model=Chance, openapi_extra=describing.query(_CHANCE))
    async def chance(request: Request) -> Response:
        """Say how likely one person is to be at a place in time."""
        sent = queries.read(request, _CHANCE)
        options = queries.keywords(sent)
        found = await service.read([sent.user], lambda one: one.chance(user=sent.user, **options))
        return _json(found.row(0, named=True))

    @app.get(
        "/whereabouts", response_model=list[Whereabouts], openapi_extra=describing.query(_PLAN)
    )
    async def whereabouts(request: Request) -> Response:
        """Say where one person will be at each of some times ahead."""
        sent = queries.read(request, _PLAN)
        options = queries.keywords(sent)
        found = await service.read([sent.user], lambda one: one.whereabouts(sent.user, **options))
        return _json(found.to_dicts())

    @app.post("/whereabouts", response_model=list[Whereabouts])
    async def whereabouts_of_many(sent: _PlanBatch) -> Response:
        """Do so for a household. With `place`, also give the chance that anybody is there."""
        options = queries.keywords(sent)
        if len(sent.users) * len(WhereaboutsQuery(**options).steps_s) > _MOST_TIMES:
            raise InputError(f"`hours=` may give {_MOST_TIMES:,} times at most, over all users.")
        found = await service.read(sent.users, lambda one: one.whereabouts(sent.users, **options))
        return _json(found.to_dicts())

    @app.post("/visits", **_POSTING)
    async def add_visits(visits: Annotated[schemas.Visits, Body()]) -> Receipt:
        """Add stays or check-ins, all or none. Repeats count once, and any order will do."""
        caller.get().check_may_visit(visit.place for visit in visits if visit.place)
        users = list({visit.user for visit in visits})
        return await service.record(users, [schemas.visits_frame(visits)], Counter())

    @app.post("/fixes", **_POSTING)
    async def add_fixes(fixes: Annotated[schemas.Fixes, Body()]) -> Receipt:
        """Add raw positions, all or none. Repeats count once, and any order will do."""
        users = list({fix.user for fix in fixes})
        return await service.record(users, [schemas.fixes_frame(fixes)], Counter())

    @app.post("/forget", status_code=204)
    async def forget(person: schemas.ForUser) -> None:
        """Remove a person from the model file and the journal."""
        await service.forget(person.user)

    @app.get("/health")
    async def health() -> Health:
        """Check that the model and its journal can be read."""
        return await service.health()

    @app.get("/status", openapi_extra=describing.query(_USER))
    async def status(request: Request) -> Status:
        """Show what has come from one person's devices, and what was dropped."""
        return await service.status(queries.read(request, _USER).user)

    @app.get(OPEN_PATH, openapi_extra={"security": []})
    async def alive() -> dict[str, str]:
        """Check that the server answers. This needs no token."""
        return {"status": "ok"}


def _json(answer: Any) -> Response:
    """Skip FastAPI's check of the reply, which the tests make instead."""
    return Response(to_json(answer, inf_nan_mode="null"), media_type="application/json")
