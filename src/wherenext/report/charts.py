"""The report's charts, as plotly.js figures."""

import html
from typing import Any

from wherenext.report.accuracy import Accuracy
from wherenext.report.busy_sites import BusySites
from wherenext.report.person import Person

Figure = dict[str, Any]

#: For a person's most visited places, on the map and in their week. The rest are grey.
PLACE_COLOURS = ("#2f6fde", "#12a594", "#9b5de5", "#e5a50a", "#e5488a", "#6a994e")
GREY, BLUE, PALE_BLUE, _FAINT = "#8793a5", "#2f6fde", "#a9c4f5", "#f1f4f9"

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_LONGEST_TICK, _LONGEST_HOVER = 18, 40
_PERCENT = {"tickformat": ".0%", "gridcolor": "#e6eaf1"}
_TILES = {"type": "heatmap", "xgap": 2, "ygap": 2, "hoverinfo": "text", "hoverongaps": False}


def colours(person: Person) -> dict[str, str]:
    return dict(zip(person.places["place"], PLACE_COLOURS, strict=False))


def week(person: Person) -> Figure:
    """Colour each hour of the week by its usual place: the more often there, the deeper."""
    slots, colour_of = person.week(), colours(person)
    most = max(slot["readings"] for slot in slots)
    layers: dict[str, Figure] = {}
    for slot in slots:
        colour = colour_of.get(slot["place"], GREY)
        if colour not in layers:
            layers[colour] = _TILES | {
                "z": [[None] * 24 for _ in _DAYS],
                "text": [[""] * 24 for _ in _DAYS],
                "colorscale": [[0, _FAINT], [1, colour]],
                "zmin": -0.25,
                "zmax": 1,
                "showscale": False,
            }
        day, hour = slot["weekday"], slot["hour"]
        layers[colour]["z"][day][hour] = slot["readings"] / most
        layers[colour]["text"][day][hour] = (
            f"{_DAYS[day]} {hour:02}:00<br>{_text(person.titles[slot['place']], _LONGEST_HOVER)}"
            f"<br>{slot['share']:.0%} of this hour's records"
        )
    hours = _hours([f"{hour:02}:00" for hour in range(24)])
    axes = {"xaxis": hours, "yaxis": _rows(list(_DAYS))}
    return _figure(list(layers.values()), 240, plot_bgcolor="#fafbfd", **axes)


def comparison(accuracy: Accuracy) -> Figure:
    """Show how often each model's first choice was right, the best first."""
    scores = accuracy.evaluation.scores
    models = scores.filter(targets="all").sort("acc1", descending=True)["model"].to_list()
    bars = []
    for kind, name, colour in (("all", "All visits", BLUE), ("moves", "Moves only", PALE_BLUE)):
        score_of = dict(scores.filter(targets=kind).select("model", "acc1").iter_rows())
        bars.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": name,
                "x": [score_of[model] for model in models],
                "marker": {"color": colour},
                "texttemplate": "%{x:.1%}",
                "textposition": "outside",
                "cliponaxis": False,
                "hoverinfo": "skip",
            }
        )
    legend = {"orientation": "h", "y": -0.1}
    margin = {"l": 0, "r": 44, "t": 4, "b": 0}
    axes = {"xaxis": _PERCENT | {"rangemode": "tozero"}, "yaxis": _rows(models)}
    return _figure(bars, 340, showlegend=True, legend=legend, margin=margin, **axes)


def calibration(accuracy: Accuracy) -> Figure:
    """Set the probability given to the first choice against how often it was right."""
    bins = accuracy.evaluation.calibration.filter(model=accuracy.model)
    counts = bins["count"].to_numpy()
    ideal = {
        "x": [0, 1],
        "y": [0, 1],
        "mode": "lines",
        "line": {"color": GREY, "dash": "dot", "width": 1},
        "hoverinfo": "skip",
    }
    found = {
        "x": bins["confidence"].to_list(),
        "y": bins["accuracy"].to_list(),
        "customdata": counts.tolist(),
        "mode": "markers",
        "marker": {"color": BLUE, "size": (5 + 19 * (counts / counts.max()) ** 0.5).tolist()},
        "cliponaxis": False,
        "hovertemplate": "Said %{x:.0%}, right %{y:.0%}<br>%{customdata:,} visits<extra></extra>",
    }
    x_axis, y_axis = (
        _PERCENT | {"range": [0, 1.04], "title": {"text": text, "standoff": 8}}
        for text in ("Probability given", "Share that came true")
    )
    return _figure([ideal, found], 340, xaxis=x_axis, yaxis=y_axis)


def flow(busy: BusySites, person: Person) -> Figure:
    """Show the expected arrivals at each busy site, hour by hour."""
    starts = [start.astimezone(person.zone) for start in busy.busiest["start"][0]]
    titles, expected = busy.busiest["title"].to_list(), busy.busiest["expected"].to_list()
    hovers = [
        [
            f"{_text(title, _LONGEST_HOVER)}<br>{start:%a %H:%M}<br>{count:.2f} arrivals expected"
            for start, count in zip(starts, counts, strict=True)
        ]
        for title, counts in zip(titles, expected, strict=True)
    ]
    tiles = _TILES | {
        "z": expected,
        "text": hovers,
        "zmin": 0,
        "colorscale": [[0, _FAINT], [1, BLUE]],
        "colorbar": {"thickness": 8, "outlinewidth": 0, "xpad": 2, "ypad": 0},
    }
    hours = _hours([f"{start:%H:%M}" for start in starts])
    return _figure([tiles], 60 + 28 * len(titles), xaxis=hours, yaxis=_rows(titles))


def _text(text: str, longest: int) -> str:
    """Shorten users' text, and escape it: plotly.js reads tags and links in any label."""
    return html.escape(text if len(text) <= longest else f"{text[: longest - 1]}…", quote=False)


def _rows(labels: list[str]) -> Figure:
    """Label rows by position, so that two of the same name stay two."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": [_text(label, _LONGEST_TICK) for label in labels],
        "ticklabelstandoff": 6,
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
    }


def _hours(labels: list[str]) -> Figure:
    every = range(0, len(labels), 6)
    return {"tickvals": list(every), "ticktext": labels[::6], "tickangle": 0, "showgrid": False}


def _figure(data: list[Figure], height_px: int, **layout: Any) -> Figure:
    for axis in ("xaxis", "yaxis"):
        layout[axis] = layout[axis] | {"automargin": True, "fixedrange": True, "zeroline": False}
    defaults = {
        "height": height_px,
        "margin": {"l": 0, "r": 8, "t": 8, "b": 0},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#465266"},
        "hoverlabel": {"bgcolor": "#172033", "font": {"color": "white"}},
        "showlegend": False,
        "dragmode": False,
    }
    return {"data": data, "layout": defaults | layout}
