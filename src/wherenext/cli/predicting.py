"""The predict command."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import wherenext as wn
from wherenext.cli.display import note, print_json, printable
from wherenext.cli.modelling import MODEL_HELP
from wherenext.cli.options import (
    AsJson,
    ContextOptions,
    MaybeOutput,
    PlaceOptions,
    ReadOptions,
    Scheduler,
    check_outputs,
    cluster,
    given,
    query_options,
    with_groups,
)
from wherenext.errors import InputError
from wherenext.models.registry import DEFAULT
from wherenext.query import ChanceQuery, NextQuery

if TYPE_CHECKING:
    import polars as pl

_QueryOptions: Any = query_options(NextQuery, ChanceQuery)
_STATUS = {
    "staying": "staying",
    "travelling": "travelling",
    "stale": "not seen for over a day",
    "unknown": "not known to the model, so this is the crowd's answer",
}


@with_groups
def predict(
    inputs: Annotated[
        list[Path], Argument(metavar="MODEL|INPUT...", help="A model file, or history to fit on.")
    ],
    options: _QueryOptions,
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    user: Annotated[list[str] | None, Option(help="Only this person. May be repeated.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help=MODEL_HELP)] = None,
    out: MaybeOutput = None,
    as_json: AsJson = False,
    scheduler: Scheduler = None,
) -> None:
    """Say where people go next, when, and how surely."""
    from wherenext.prediction.storage import is_model

    check_outputs(inputs + context.files, out)
    next_places, reaching = (
        given(options, query, reading.timezone) for query in (NextQuery, ChanceQuery)
    )
    is_chance = bool(reaching.keys() - {"now"})
    if is_chance and (next_places.keys() - {"now"} or not {"place", "within"} <= reaching.keys()):
        raise InputError("--place and --within go together, and with --now alone.")
    query = NextQuery(**next_places)
    keywords = context.keywords(reading.timezone)
    with cluster(scheduler):
        if is_model(inputs[0]):
            if model or placing != PlaceOptions():
                raise InputError("A model file fixes the model and its places. Fit a new one.")
            predictor = wn.load(inputs[0])
            predictor.inform(**keywords)
            if inputs[1:]:
                predictor.update(reading.read(inputs[1:]))
        else:
            modes = ["given"] * bool(query.at) + ["hidden"] * (not query.at or query.steps > 1)
            history, settings = reading.read(inputs), placing.settings()
            if cut := query.now or query.at:
                history = history.until(cut)
            predictor = wn.fit(history, model or DEFAULT, places=settings, modes=modes, **keywords)
        if is_chance:
            table = predictor.chance(user=user or None, **reaching)
        else:
            table = predictor.predict(user or None, **next_places)
    if table.is_empty():
        note("There is nothing to list: no visit by that time, or no other place to move to.")
    if out is not None:
        wn.write(table, out)
        note(f"Wrote {table.height:,} rows to {out}.")
    if as_json:
        print_json(table.to_dicts())
    elif out is None:
        lines = _chances(table) if is_chance else _predictions(table)
        typer.echo("\n".join(map(printable, lines)).strip("\n"))


def _chances(table: "pl.DataFrame") -> list[str]:
    return [
        f"{row['user']}: {row['probability']:.1%} to reach {row['place']} by {_time(row['by'])}"
        for row in table.iter_rows(named=True)
    ]


def _predictions(table: "pl.DataFrame") -> list[str]:
    lines, rows = [], table.to_dicts()
    for row, following in zip(rows, [*rows[1:], {"rank": 1}], strict=False):
        if row["rank"] == 1:
            lines += _heading(row)
        called = [text for text in (row["name"], row["label"]) if text]
        title = f"{', '.join(called) or row['description']} ({row['place']})"
        where = "" if row["lat"] is None else f"  {row['lat']:.5f}, {row['lon']:.5f}"
        lines.append(f"  {row['rank']:>2}. {row['probability']:6.1%}  {title}{where}")
        if row.get("reasons"):
            lines.append(f"{'':14}{row['reasons']}")
        if following["rank"] == 1:
            new = f" (somewhere new: {row['somewhere_new']:.1%})" if row.get("start") else ""
            lines.append(f"      {row['none_of_these']:6.1%}  none of these{new}")
    return lines


def _heading(row: dict[str, Any]) -> list[str]:
    if row.get("step", 1) > 1:
        return [f"  {row['step']} visits ahead:"]
    lines = ["", f"{row['user']}: {_STATUS[row['status']]}, as of {_time(row['as_of'])}"]
    for event, verb in (("departure", "leaves"), ("start", "next visit")):
        if row.get(event) and row["status"] != "stale":
            low, high = row[f"{event}_low"], row[f"{event}_high"]
            spread = f" (80%: {_time(low)} to {_time(high)})" if low < high else ""
            lines.append(f"  {verb} about {_time(row[event])}{spread}")
    return lines


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}Z"
