"""Plots for notebooks. Each draws on the axes it is given, or on new ones, and returns them."""

import math
import textwrap
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from wherenext.errors import InputError
from wherenext.evaluation.result import Evaluation
from wherenext.gazetteer import title
from wherenext.prediction.predictor import Predictor

try:
    from matplotlib import pyplot, ticker
    from matplotlib.axes import Axes
except ModuleNotFoundError as error:
    error.add_note("Plots need matplotlib. Install wherenext with its `plot` extra.")
    raise

if TYPE_CHECKING:
    from wherenext.places.adpc import ADPC

__all__ = ["comparison", "decision_graph", "places"]

_METRICS = {"acc1": "Acc@1", "acc5": "Acc@5", "acc10": "Acc@10", "mrr": "MRR"}
_MOST_MOVES = 100
_LINE_LETTERS = 32


def places(
    source: Predictor | pl.DataFrame,
    user: str | None = None,
    *,
    labels: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Map places, with an area for their visits. There is no street map, and so no network use.

    Args:
        source: A predictor, or the places that `find_visits` returns.
        user: Draw only this person's places, with their usual moves. This needs a predictor.
        labels: How many of the most visited places to name.
    """
    table, moves = _places_and_moves(source, user)
    table = table.drop_nulls("lat").sort("visits", "place", descending=True)
    if table.is_empty():
        raise InputError("These places have no coordinates, so they cannot go on a map.")
    ax = _axes(ax)
    point_of = {place: (lon, lat) for place, lon, lat in table["place", "lon", "lat"].iter_rows()}
    for origin, place, count in moves:
        if origin != place and {origin, place} <= point_of.keys():
            width = 0.3 + 3 * count / moves[0][2]
            ends = np.transpose([point_of[origin], point_of[place]])
            ax.plot(*ends, color="0.6", linewidth=width, alpha=0.6, zorder=1)
    areas = 8 + 300 * table["visits"].to_numpy() / table["visits"][0]
    ax.scatter(table["lon"], table["lat"], areas, alpha=0.8, edgecolors="white", zorder=2)
    for row in table.head(labels).to_dicts():
        text, point = textwrap.fill(title(row), _LINE_LETTERS), point_of[row["place"]]
        ax.annotate(text, point, (7, 7), textcoords="offset points", parse_math=False)
    middle_lat = cast(float, table["lat"].median())
    ax.set_aspect(1 / max(math.cos(math.radians(middle_lat)), 0.01), adjustable="datalim")
    ax.ticklabel_format(useOffset=False)
    ax.update_datalim(ax.dataLim.expanded(1.3, 1.1).corners())  # room for the labels
    ax.set(xlabel="Longitude", ylabel="Latitude")
    return ax


def decision_graph(clustering: "ADPC", *, ax: Axes | None = None) -> Axes:
    """Plot each point's density against its distance to a denser one, and mark the centres."""
    if not hasattr(clustering, "centers_"):
        raise InputError("This ADPC has no decision graph yet. Call its fit method first.")
    ax, density, delta = _axes(ax), clustering.density_, clustering.delta_
    centres = clustering.centers_
    ax.scatter(density, delta, 10, "0.6", label="points", rasterized=True)
    ax.scatter(density[centres], delta[centres], 50, "C3", label=f"centres ({len(centres)})")
    ax.set(xlabel="Density", ylabel="Distance to the nearest denser point")
    ax.legend(loc="upper left")
    return ax


def comparison(evaluation: Evaluation, metric: str = "acc1", *, ax: Axes | None = None) -> Axes:
    """Compare models on all targets and on moves only, by acc1, acc5, acc10 or mrr."""
    if metric not in _METRICS:
        raise InputError(f"Unknown metric {metric!r}. Choose from {', '.join(_METRICS)}.")
    scores = evaluation.scores.pivot("targets", index="model", values=metric).sort("all")
    ax, rows = _axes(ax), np.arange(scores.height)
    for kind, name, shift in (("all", "all targets", 0.2), ("moves", "moves only", -0.2)):
        if scores[kind].null_count() == 0:
            ax.bar_label(ax.barh(rows + shift, scores[kind], 0.4, label=name), fmt=" {:.1%}")
    ax.set_yticks(rows, scores["model"], parse_math=False)
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.margins(x=0.15)
    ax.set_xlabel(f"{_METRICS[metric]} on {evaluation.data['targets']:,} held-out visits")
    ax.legend(loc="lower right")
    return ax


def _places_and_moves(
    source: Predictor | pl.DataFrame, user: str | None
) -> tuple[pl.DataFrame, list[tuple[str, str, int]]]:
    """Return the places and, for one person, each origin, place and count, the commonest first."""
    if isinstance(source, Predictor) and user is not None:
        table, own = source.list_places(user, one_offs=True), source.visits.filter(user=str(user))
        moves = own.group_by(pl.col("place").shift().alias("origin"), "place").len()
        return table, moves.sort("len", "origin", "place", descending=True).head(_MOST_MOVES).rows()
    table = source.places if isinstance(source, Predictor) else source
    if missing := {"place", "name", "label", "lat", "lon", "visits"} - set(table.columns):
        raise InputError(f"This is not a table of places: it lacks {sorted(missing)}.")
    if user is not None:
        raise InputError("A table of places does not say who went. Give a predictor.")
    return table, []


def _axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax
