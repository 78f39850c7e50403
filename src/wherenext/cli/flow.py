"""The flow command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from wherenext.cli.display import note, percent, print_json, print_table, write_table
from wherenext.cli.options import (
    AsJson,
    Inputs,
    MaybeOutput,
    PlaceOptions,
    ReadOptions,
    check_outputs,
    with_groups,
)
from wherenext.errors import InputError
from wherenext.query import instant

if TYPE_CHECKING:
    import polars as pl

    from wherenext.flow import Backtest, Flow

_BUSIEST = 20


@with_groups
def flow(
    inputs: Inputs,
    reading: ReadOptions,
    placing: PlaceOptions,
    at: Annotated[
        str | None,
        Option(metavar="TIME", help="A forecast's start, or the end of a past period."),
    ] = None,
    hours: Annotated[int | None, Option(metavar="H", help="How far ahead. Default: 24.")] = None,
    bin_hours: Annotated[int | None, Option(metavar="H", help="The length of a time bin.")] = None,
    cell: Annotated[
        float | None, Option(metavar="M", help="Count by map cells this wide, not by place.")
    ] = None,
    zones: Annotated[
        Path | None, Option(metavar="FILE", help="Count by the polygons in this GeoJSON.")
    ] = None,
    moves: Annotated[bool, Option("--moves", help="Forecast the moves between sites.")] = False,
    observed: Annotated[bool, Option("--observed", help="Count the moves that were made.")] = False,
    site: Annotated[str | None, Option(metavar="ID|NAME", help="Keep one site's rows.")] = None,
    people: Annotated[bool, Option("--people", help="Count people, not visits.")] = False,
    min_people: Annotated[
        int | None,
        Option(metavar="N", help="Withhold rows of fewer people. Default: the model's, or 5."),
    ] = None,
    weather: Annotated[
        Path | None, Option(metavar="FILE", help="Hourly or daily weather, past and forecast.")
    ] = None,
    country: Annotated[
        str | None, Option(metavar="CODE", help="Whose holidays apply. Default: by coordinates.")
    ] = None,
    backtest: Annotated[
        bool, Option("--backtest", help="Score past forecasts against two baselines.")
    ] = False,
    days: Annotated[
        int | None, Option(metavar="N", help="The days of --backtest (28) or --observed (all).")
    ] = None,
    out: MaybeOutput = None,
    as_json: AsJson = False,
) -> None:
    """Forecast the arrivals at places, map cells or zones, or the moves between them."""
    from wherenext import flow as flows
    from wherenext.flow.traffic import model_in
    from wherenext.readers import read_weather

    check_outputs([*inputs, *filter(None, [zones, weather])], out)
    if days is not None and not (backtest or observed):
        raise InputError("--days goes with --backtest or --observed. A forecast takes --hours.")
    if observed and (backtest or hours is not None):
        raise InputError("--observed counts the past, over --days. Drop --backtest and --hours.")
    if backtest and site is not None:
        raise InputError("A backtest scores all sites together. Drop --site.")
    given = {
        "at": at and instant(at, reading.timezone),
        "hours": hours,
        "bin_hours": bin_hours,
        "days": days,
        "cell_m": cell,
        "zones": zones,
        "moves": moves,
        "site": site,
        "people": people,
        "min_people": min_people,
        "weather": weather and read_weather(weather, reading.timezone),
        "country": country,
        "places": placing.settings(),
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    source = model_in(inputs) or reading.read(inputs)
    if backtest:
        tested = flows.backtest(source, **options)
        facts = dict(vars(tested))
        table, listed = facts.pop("scores"), "scores"
    else:
        found = (flows.observed if observed else flows.forecast)(source, **options)
        table, listed, facts = found.table, "rows", {"withheld": found.withheld}
        _note_withheld(found)
    if out is not None:
        write_table(table, out)
    if as_json:
        print_json(facts | {listed: table.to_dicts()})
    elif backtest:
        _print_scores(tested)
    elif out is None and table.height:
        _print_busiest(table, site)


def _note_withheld(found: "Flow") -> None:
    kind = found.table.columns[0]
    rows = "Rows" if kind == "origin" else f"{kind.title()}s"
    if found.withheld:
        note(
            f"{rows} withheld: {found.withheld:,}. Each needs {found.min_people} people "
            "(--min-people), and nobody's home is shown."
        )
    elif found.table.is_empty():
        note("Nothing was counted. Homes never are, and found places only by --cell or --zones.")


def _print_scores(tested: "Backtest") -> None:
    typer.echo(
        f"From {tested.start:%F %R}Z to {tested.end:%F %R}Z. "
        f"The rows shown had {tested.covered:.1%} of the arrivals."
    )
    rows = (
        (
            method,
            f"{expected:,.0f}",
            f"{actual:,}",
            percent(ratio),
            f"{deviance:.4f}",
            f"{error:.4f}",
        )
        for method, expected, actual, ratio, deviance, error in tested.scores.rows()
    )
    print_table(("method", "expected", "actual", "% of actual", "deviance", "mean error"), rows)
    if tested.in_interval is not None:
        typer.echo(
            f"The 80% intervals held {tested.in_interval:.1%} of {tested.busy_bins:,} busy bins."
        )


def _print_busiest(table: "pl.DataFrame", site: str | None) -> None:
    import polars as pl

    from wherenext.flow.listing import find_site

    what = "Moves" if "origin" in table.columns else "Arrivals"
    typer.echo(f"{what} from {table['start'][0]:%F %R}Z to {table['end'][-1]:%F %R}Z.")
    if what == "Arrivals":
        _print_sites(table)
    elif site is None:
        _print_moves(table, {"origin": "from", "destination": "to"})
    else:
        chosen = find_site(table, site)
        _print_moves(table.filter(pl.col("origin") == chosen), {"destination": "go next to"})
        typer.echo()
        _print_moves(table.filter(pl.col("destination") == chosen), {"origin": "come from"})
    note("These are the busiest. -o FILE writes every row.")


def _print_sites(table: "pl.DataFrame") -> None:
    import polars as pl

    from wherenext.gazetteer import site_titles

    kind, expected = table.columns[0], pl.col("expected")
    peak = pl.col("start", "low", "high").get(expected.arg_max())
    sites = table.group_by(kind).agg(
        pl.exclude("start", "low", "high").first(), peak, total=expected.sum()
    )
    busiest = sites.sort(-pl.col("total"), kind).head(_BUSIEST)
    titles = site_titles(busiest) if kind == "place" else [None] * busiest.height
    rows = (
        (
            site[kind],
            title or _where(site),
            f"{site['total']:,.2f}",
            f"{site['start']:%F %R}Z",
            f"{site['low']:,} to {site['high']:,}",
        )
        for site, title in zip(busiest.to_dicts(), titles, strict=True)
    )
    print_table((kind, "where", "expected", "busiest from", "then (80%)"), rows, text_columns=2)


def _print_moves(table: "pl.DataFrame", ends: dict[str, str]) -> None:
    import polars as pl

    count, digits = ("moves", 0) if "moves" in table.columns else ("expected", 2)
    pairs = table.group_by(*ends).agg(pl.exclude(count).first(), pl.sum(count))
    rows = (
        (
            *(cell for end in ends for cell in (pair[end], _where(pair, f"{end}_"))),
            f"{pair[count]:,.{digits}f}",
            percent(pair[count] / pairs[count].sum()),
        )
        for pair in pairs.sort(-pl.col(count), *ends).head(_BUSIEST).to_dicts()
    )
    header = [cell for title in ends.values() for cell in (title, "")]
    print_table((*header, count, "%"), rows, text_columns=len(header))


def _where(row: dict[str, Any], prefix: str = "") -> str:
    name, lat, lon = (row.get(prefix + part) for part in ("name", "lat", "lon"))
    return name or ("" if lat is None else f"{lat:.5f}, {lon:.5f}")
