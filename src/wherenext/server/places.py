"""The routes by which a person lists and edits their places."""

from datetime import datetime
from typing import Any, Literal

import polars as pl
from fastapi import FastAPI, Request
from pydantic import BaseModel, Field, StrictBool, TypeAdapter

from wherenext.prediction.predictor import Predictor
from wherenext.server import describing, queries
from wherenext.server.schemas import ForUser, Text
from wherenext.server.service import Service


class PlaceChoice(ForUser):
    one_offs: bool = Field(False, description="Also list one-off short stops.")
    hidden: bool = Field(False, description="Also list hidden places.")


class PlaceEdit(ForUser):
    """A field that is left out stays as it is. Null takes an edit back."""

    place: Text = Field(description="Its id, name or label.")
    name: Text | None = None
    label: Literal["home", "work"] | None = None
    hidden: StrictBool | None = None
    merge_into: Text | None = Field(None, description="The place that this one is part of.")


class OwnPlace(BaseModel):
    user: str
    place: str
    name: str | None
    label: str | None
    description: str | None
    lat: float | None
    lon: float | None
    visits: int
    dwell: float | None = Field(description="In seconds.")
    last_visit: datetime
    category: str | None
    merged: str | None = Field(description="The ids of the places that are part of it.")
    hidden: bool
    one_off: bool


_CHOICE = TypeAdapter(PlaceChoice)


def add_place_routes(app: FastAPI, service: Service) -> None:
    @app.get("/places", response_model=list[OwnPlace], openapi_extra=describing.query(_CHOICE))
    async def list_places(request: Request) -> Any:
        """List one person's places, the most visited first."""
        sent = queries.read(request, _CHOICE)
        options = queries.keywords(sent)
        table = await service.read([sent.user], lambda one: one.list_places(sent.user, **options))
        return table.with_columns(pl.col("dwell").dt.total_seconds(fractional=True)).to_dicts()

    @app.patch("/places", status_code=204)
    async def edit_place(edit: PlaceEdit) -> None:
        """Name, label, hide or merge one of a person's places, all or none."""
        await service.edit(edit.user, lambda predictor: _apply(edit, predictor))


def _apply(edit: PlaceEdit, predictor: Predictor) -> None:
    user, given = edit.user, edit.model_fields_set
    if "merge_into" in given and edit.merge_into is None:
        predictor.unmerge_place(user, edit.place)
    place = predictor.own_place(user, edit.place)  # before an edit changes what it is called
    if edit.merge_into is not None:
        predictor.merge_places(user, place, edit.merge_into)
    if "name" in given:
        predictor.name_place(user, place, edit.name)
    if "label" in given:
        predictor.label_place(user, place, edit.label)
    if "hidden" in given:
        predictor.hide_place(user, place, bool(edit.hidden))
