"""The live page: its frame, signing in and out, and the parts that it fetches."""

import asyncio
import dataclasses
from collections.abc import Hashable
from datetime import UTC, datetime

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException

from wherenext.prediction.predictor import Predictor
from wherenext.report import layout
from wherenext.report.page import Report, sketch
from wherenext.server.access import caller
from wherenext.server.appraising import Appraisals
from wherenext.server.guard import FRAME_PATH, token_in_header
from wherenext.server.service import Service
from wherenext.server.sessions import Sessions

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the frame holds the rest of the policy
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def add_page_routes(
    app: FastAPI, service: Service, sessions: Sessions, appraisals: Appraisals
) -> None:
    router = APIRouter(include_in_schema=False)  # only the page's own script calls them

    @router.get(FRAME_PATH)
    def frame() -> Response:
        """Send what is the same for everybody. This needs no token."""
        return HTMLResponse(layout.framed(None, "Where next"), headers=_HEADERS)

    @router.post("/session")
    async def sign_in() -> Response:
        return JSONResponse({"key": sessions.begin(_person(), caller.get().token)}, 200, _HEADERS)

    @router.delete("/session", status_code=204)
    async def sign_out(request: Request) -> None:
        sessions.end(token_in_header(request.scope))

    @router.get("/page")
    async def content() -> Response:
        user = _person()
        page, edition = await service.read([user], lambda predictor: _sketch(predictor, user))
        if page is None:
            last_fix = (await service.status(user)).last_fix
            markup = layout.render("waiting.html", user=user, last_fix=last_fix)
        else:
            page = dataclasses.replace(page, appraisal=appraisals.get(user, page.tomorrow, edition))
            markup = await asyncio.to_thread(page.content, is_live=True)
        return HTMLResponse(markup, headers=_HEADERS)

    app.include_router(router)


def _person() -> str:
    if (user := caller.get().user) is None:
        raise HTTPException(
            403, "This is the model's own token. Make one for a person with `wherenext token`."
        )
    return user


def _sketch(predictor: Predictor, user: str) -> tuple[Report | None, Hashable]:
    """Return the quick part of a page, and what changes with a new model or a `forget`."""
    has_visits, provenance = predictor.presence(user)[0] > 0, predictor.provenance
    page = sketch(predictor, user, datetime.now(UTC)) if has_visits else None
    return page, (provenance.fit, provenance.forgotten)
