"""The flow command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import wherenext as wn
from wherenext.cli.display import note, percent, print_json, print_table
from wherenext.cli.options import AsJson, MaybeOutput, ModelPath, check_outputs
from wherenext.errors import InputError
from wherenext.query import instant

if TYPE_CHECKING:
    import polars as pl

    from wherenext.flow import Backtest

_BUSIEST = 20


def flow(
    model: ModelPath,
    at: Annotated[
        str | None,
        Option(metavar="TIME", help="The start, or a backtest's end. Default: the data's end."),
    ] = None,
    hours: Annotated[int, Option(metavar="H", help="How far ahead to forecast.")] = 24,
    bin_hours: Annotated[int, Option(metavar="H", help="The length of a time bin.")] = 1,
    cell: Annotated[
        float | None, Option(metavar="M", help="Count by map cells this wide, not by place.")
    ] = None,
    people: Annotated[bool, Option("--people", help="Count people, not visits.")] = False,
    min_people: Annotated[
        int | None,
        Option(metavar="N", help="Withhold sites with fewer visitors. Default: as the model does."),
    ] = None,
    backtest: Annotated[
        bool, Option("--backtest", help="Score past forecasts against two baselines.")
    ] = False,
    days: Annotated[
        int | None, Option(metavar="N", help="How many days a backtest covers. Default: 28.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="The zone of --at, if it has none.")
    ] = None,
    out: MaybeOutput = None,
    as_json: AsJson = False,
) -> None:
    """Forecast how many arrivals each place or map cell will have, hour by hour."""
    from wherenext import flow as flows

    check_outputs([model], out)
    if days is not None and not backtest:
        raise InputError("--days goes with --backtest. For the length of a forecast, use --hours.")
    origin, predictor = None if at is None else instant(at, timezone), wn.load(model)
    min_people = predictor.context.min_people if min_people is None else min_people
    settings: dict[str, Any] = {
        "at": origin,
        "hours": hours,
        "bin_hours": bin_hours,
        "cell_m": cell,
        "people": people,
        "min_people": min_people,
        "country": predictor.context.country,
        "homes": predictor.homes,
    }
    if backtest:
        settings |= {} if days is None else {"days": days}
        tested = flows.backtest(predictor.shown_visits, **settings)
        table, listed = tested.scores, "scores"
        facts: dict[str, Any] = {
            "start": tested.start,
            "end": tested.end,
            "covered": tested.covered,
        }
    else:
        forecast = flows.forecast(predictor.shown_visits, **settings)
        table, listed, facts = forecast.table, "rows", {"withheld": forecast.withheld}
        if cell is None:
            table = table.update(predictor.places["place", "name"], on="place")
        if forecast.withheld:
            note(
                f"{'Places' if cell is None else 'Cells'} withheld: {forecast.withheld:,}. "
                f"A site needs {min_people} visitors (--min-people), and nobody's home is shown."
            )
    if out is not None:
        wn.write(table, out)
        note(f"Wrote {table.height:,} rows to {out}.")
    if as_json:
        print_json(facts | {listed: table.to_dicts()})
    elif backtest:
        _print_scores(tested)
    elif out is None and table.height:
        _print_busiest(table)


def _print_scores(tested: "Backtest") -> None:
    typer.echo(
        f"From {tested.start:%F %R}Z to {tested.end:%F %R}Z. "
        f"The sites shown had {tested.covered:.1%} of the arrivals."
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


def _print_busiest(table: "pl.DataFrame") -> None:
    import polars as pl

    from wherenext.gazetteer import site_titles

    kind, expected = table.columns[0], pl.col("expected")
    sites = table.group_by(kind).agg(
        pl.exclude("start", "expected").first(),
        total=expected.sum(),
        peak=pl.col("start").get(expected.arg_max()),
    )
    busiest = sites.sort(-pl.col("total"), kind).head(_BUSIEST)
    titles = site_titles(busiest) if kind == "place" else [None] * busiest.height
    rows = (
        (
            site[kind],
            title or ("" if site["lat"] is None else f"{site['lat']:.5f}, {site['lon']:.5f}"),
            f"{site['total']:,.2f}",
            f"{site['peak']:%F %R}Z",
        )
        for site, title in zip(busiest.to_dicts(), titles, strict=True)
    )
    typer.echo(f"Arrivals from {table['start'][0]:%F %R}Z to {table['end'][-1]:%F %R}Z.")
    print_table((kind, "where", "expected", "busiest from"), rows, text_columns=2)
    note(f"These are the busiest of {sites.height:,}. -o FILE writes every {kind} and bin.")
