"""The evaluate command."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import wherenext as wn
from wherenext.cli.display import note, percent, print_json, print_table
from wherenext.cli.modelling import MODEL_HELP
from wherenext.cli.options import (
    AsJson,
    ContextOptions,
    Inputs,
    PlaceOptions,
    ReadOptions,
    Scheduler,
    check_outputs,
    cluster,
    note_unused,
    with_groups,
)

_METRICS = {"acc1": "Acc@1", "acc5": "Acc@5", "acc10": "Acc@10", "mrr": "MRR"}


@with_groups
def evaluate(
    inputs: Inputs,
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    model: Annotated[list[str] | None, Option(metavar="A,B", help=MODEL_HELP)] = None,
    split: Annotated[str | None, Option(help="0.8 (default), TIME or per-user:0.8.")] = None,
    time_given: Annotated[bool, Option("--time-given", help="Reveal each target's start.")] = False,
    live: Annotated[bool, Option("--live", help="Ask in the middle of each stay.")] = False,
    en_route: Annotated[
        float | None, Option(metavar="SHARE", help="Ask at this share of each logged trip: 0.5.")
    ] = None,
    ahead: Annotated[
        str | None, Option(metavar="1h,3h", help="Also score whereabouts at these horizons.")
    ] = None,
    predictions: Annotated[Path | None, Option(help="Write each target's top 20.")] = None,
    score: Annotated[Path | None, Option(help="Score an outside model's predictions.")] = None,
    as_json: AsJson = False,
    scheduler: Scheduler = None,
) -> None:
    """Score models on later visits, beside simple baselines."""
    from wherenext.models.creating import create, split_names

    check_outputs([*inputs, *context.files, *filter(None, [score])], predictions)
    models = [create(name) for names in model or () for name in split_names(names)]
    keywords = context.keywords(reading.timezone)
    del keywords["names"]
    note_unused(context, "names")
    with cluster(scheduler):
        source, settings = reading.source(inputs, placing)
        evaluation = wn.evaluate(
            source,
            models or None,
            split=reading.split(split),
            time_given=time_given,
            live=live,
            en_route=en_route,
            ahead=ahead or (),
            score=score,
            places=settings,
            **keywords,
        )
    if predictions is not None:
        wn.write(evaluation.predictions, predictions)
        note(f"Wrote the predictions to {predictions}.")
    if as_json:
        print_json(evaluation.to_dict())
    else:
        show(evaluation)


def show(evaluation: "wn.Evaluation") -> None:
    data, settings = evaluation.data, evaluation.settings
    typer.echo(
        f"Split: {settings['split']}.\nQueries: {settings['query']}.\n"
        f"Places: {settings['places']}. Holidays: {', '.join(settings['countries']) or 'none'}.\n"
        f"{data['visits']:,} visits by {_people(data['people'])}; "
        f"{data['training_visits']:,} train.\n"
        f"Of the targets, {data['new_place_share']:.1%} are at a place new to the person, and "
        f"{data['untrained_share']:.1%} are by people with no training data."
    )
    for kind, title in (("all", "All targets"), ("moves", "Moves only")):
        _show_scores(evaluation, kind, title)
    for model, details in evaluation.details.items():
        facts = [f"{name}: {value}" for name, value in details.get("fitted", {}).items()]
        if facts:
            facts.append(f"calibration error: {details['calibration_error']:.3f}")
        if "interval_coverage" in details:
            facts.append(f"the 80% interval of the start covers {details['interval_coverage']:.1%}")
            facts.append(f"median error: {details['median_error_min']:.0f} min")
        if "arrival_interval_coverage" in details:
            facts.append(
                f"when its first choice is right, that of the arrival covers "
                f"{details['arrival_interval_coverage']:.1%}, with a median error of "
                f"{details['arrival_median_error_min']:.1f} min"
            )
        if facts:
            typer.echo(f"\n{model}: {'; '.join(facts)}")
    if evaluation.whereabouts is not None:
        _show_whereabouts(evaluation.to_dict()["whereabouts"])


def _show_whereabouts(rows: list[dict[str, Any]]) -> None:
    typer.echo("\nWhereabouts, asked every hour. Accuracy is in %; a lower Brier score is better.")
    print_table(
        ["ahead", "method", "instants", "accuracy", "at places", "Brier, at home"],
        (
            [
                f"{row['ahead_h']:g}h",
                row["method"],
                f"{row['count']:,}",
                percent(row["accuracy"]),
                percent(row["accuracy_at_places"]),
                "-" if row["home_brier"] is None else f"{row['home_brier']:.3f}",
            ]
            for row in rows
        ),
        text_columns=2,
    )


def _show_scores(evaluation: "wn.Evaluation", kind: str, title: str) -> None:
    scores = evaluation.scores.filter(targets=kind).to_dicts()
    typer.echo(f"\n{title}: {scores[0]['count']:,} by {_people(scores[0]['people'])}.", nl=False)
    if not scores[0]["count"]:
        typer.echo()
        return
    typer.echo(" In %, pooled (mean over people).")
    compared = evaluation.comparisons.filter(targets=kind)
    baselines = [row for row in scores if row["model"] in compared["baseline"]]
    best = max(baselines, key=lambda row: row["acc1"])["model"]
    gains = {
        row["model"]: "{} [{}, {}]".format(
            *(percent(row[end], "+") for end in ("difference", "low", "high"))
        )
        for row in compared.filter(baseline=best).to_dicts()
    }
    print_table(
        ["model", *_METRICS.values(), "Acc@1 gain [95%]"],
        (
            [
                row["model"],
                *(f"{percent(row[m])} ({percent(row[f'person_{m}'])})" for m in _METRICS),
                gains.get(row["model"], "best baseline"),
            ]
            for row in scores
        ),
    )


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"
