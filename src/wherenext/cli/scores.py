"""An evaluation as tables for people to read."""

from typing import Any

import typer

from wherenext.cli.display import percent, print_table
from wherenext.evaluation.result import Evaluation
from wherenext.evaluation.scoring import as_metrics
from wherenext.plurals import counted

_SUBSETS = {"all": "All targets", "moves": "Moves only", "returns": "Returns", "new": "New places"}


def show(evaluation: Evaluation, against: str | None = None) -> None:
    data, settings = evaluation.data, evaluation.settings
    targets = "validation targets" if settings["on"] == "valid" else "targets"
    typer.echo(
        f"Split: {settings['split']}.\nQueries: {settings['query']}.\n"
        f"Places: {settings['places']}. Holidays: {', '.join(settings['countries']) or 'none'}.\n"
        f"{data['visits']:,} visits by {counted(data['people'], 'person', 'people')}; "
        f"{data['training_visits']:,} train.\n"
        f"Of the {targets}, {data['new_place_share']:.1%} are at a place new to the person, and "
        f"{data['untrained_share']:.1%} are by people with no training data."
    )
    for subset in _SUBSETS:
        _show_scores(evaluation, subset, against)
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


def gains(evaluation: Evaluation, baseline: str) -> list[dict[str, Any]]:
    """Return every other model's gain over one, in the first of the metrics."""
    metric = evaluation.settings["metrics"][0]
    return [
        row | {"metric": metric}
        for model in evaluation.details
        if model != baseline
        for row in evaluation.compare(model, baseline, metric).to_dicts()
    ]


def _show_scores(evaluation: Evaluation, subset: str, against: str | None) -> None:
    scores = evaluation.scores.filter(targets=subset).to_dicts()
    people = counted(scores[0]["people"], "person", "people")
    heading = f"\n{_SUBSETS[subset]}: {scores[0]['count']:,} by {people}."
    if not scores[0]["count"]:
        typer.echo(heading)
        return
    metrics = as_metrics(evaluation.settings["metrics"])
    if subset == "new" and not any(row[metric.name] for row in scores for metric in metrics):
        typer.echo(f"{heading} Every model scores 0.")
        return
    typer.echo(f"{heading} In %, pooled (mean over people).")
    baselines = [row for row in scores if row["model"] in evaluation.comparisons["baseline"]]
    baseline = against or max(baselines, key=lambda row: row[metrics[0].name])["model"]
    intervals = {
        row["model"]: "{} [{}, {}]".format(
            *(percent(row[end], "+") for end in ("difference", "low", "high"))
        )
        for row in gains(evaluation, baseline)
        if row["targets"] == subset
    }
    print_table(
        ["model", *(metric.title for metric in metrics), f"{metrics[0].title} gain [95%]"],
        (
            [
                row["model"],
                *(f"{percent(row[m.name])} ({percent(row[f'person_{m.name}'])})" for m in metrics),
                intervals.get(row["model"], "reference" if against else "best baseline"),
            ]
            for row in scores
        ),
    )
