"""The commands of an experiment: evaluate and candidates."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import wherenext as wn
from wherenext.cli.display import note, print_json
from wherenext.cli.modelling import MODEL_HELP
from wherenext.cli.options import (
    AsJson,
    ContextOptions,
    Inputs,
    Output,
    PlaceOptions,
    ReadOptions,
    Scheduler,
    SplitOptions,
    check_outputs,
    cluster,
    note_unused,
    with_groups,
)
from wherenext.errors import InputError
from wherenext.models.registry import DEFAULT

TimeGiven = Annotated[bool, Option("--time-given", help="Reveal each target's start.")]
Live = Annotated[bool, Option("--live", help="Ask in the middle of each stay.")]
WindowText = Annotated[
    str | None, Option(metavar="N|DURATION", help="Read only so much history: 100 visits, or 7d.")
]


@with_groups
def evaluate(
    inputs: Inputs,
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    splitting: SplitOptions,
    model: Annotated[list[str] | None, Option(metavar="A,B", help=MODEL_HELP)] = None,
    on: Annotated[str, Option(metavar="test|valid", help="The rows to score.")] = "test",
    metrics: Annotated[
        str | None, Option(metavar="A,B", help="Any of accK, ndcgK, mrr, precisionK and recallK.")
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="NAME", help="Show gains over this model."),
    ] = None,
    window: WindowText = None,
    time_given: TimeGiven = False,
    live: Live = False,
    en_route: Annotated[
        float | None, Option(metavar="SHARE", help="Ask at this share of each logged trip: 0.5.")
    ] = None,
    ahead: Annotated[
        str | None, Option(metavar="1h,3h", help="Also score whereabouts at these horizons.")
    ] = None,
    predictions: Annotated[Path | None, Option(help="Write each target's list.")] = None,
    score: Annotated[Path | None, Option(help="Score an outside model's predictions.")] = None,
    as_json: AsJson = False,
    scheduler: Scheduler = None,
) -> None:
    """Score models on later visits, beside simple baselines."""
    from wherenext.models.creating import create, split_names

    check_outputs([*inputs, *context.files, *filter(None, [score])], predictions)
    models = [create(name) for names in model or () for name in split_names(names)]
    split, keywords = splitting.chosen(reading.timezone), _keywords(context, reading)
    with cluster(scheduler):
        source, settings = reading.source(inputs, placing)
        evaluation = wn.evaluate(
            source,
            models or None,
            split=split,
            on=on,
            metrics=metrics or (),
            window=window,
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
    if against is not None and against not in evaluation.details:
        _show(evaluation, None, as_json)  # the run is not lost to a slip of the pen
        raise InputError(f"--against takes one of {', '.join(evaluation.details)}.")
    _show(evaluation, against, as_json)


@with_groups
def candidates(
    inputs: Inputs,
    out: Output,
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    splitting: SplitOptions,
    model: Annotated[
        str, Option(metavar="NAME", help="The model whose candidates and signals to list.")
    ] = DEFAULT,
    max_queries: Annotated[
        int | None, Option(metavar="N", help="The most training visits. Default: 20,000.")
    ] = None,
    window: WindowText = None,
    time_given: TimeGiven = False,
    live: Live = False,
    scheduler: Scheduler = None,
) -> None:
    """Write candidates, their signals and the right answers, for a learner of your own."""
    check_outputs(inputs + context.files, out)
    split, keywords = splitting.chosen(reading.timezone), _keywords(context, reading)
    keywords |= {"window": window, "time_given": time_given, "live": live}
    if max_queries is not None:
        keywords["max_queries"] = max_queries
    with cluster(scheduler):
        source, settings = reading.source(inputs, placing)
        table = wn.candidates(source, model, split=split, places=settings, **keywords)
    wn.write(table, out)
    note(f"Wrote {out}. Visits: {table['visit'].n_unique():,}. Candidates: {table.height:,}.")


def _keywords(context: ContextOptions, reading: ReadOptions) -> dict[str, Any]:
    keywords = context.keywords(reading.timezone)
    del keywords["names"]
    note_unused(context, "names")
    return keywords


def _show(evaluation: "wn.Evaluation", against: str | None, as_json: bool) -> None:
    from wherenext.cli import scores

    if not as_json:
        scores.show(evaluation, against)
    elif against is None:
        print_json(evaluation.to_dict())
    else:
        print_json(evaluation.to_dict() | {"against": scores.gains(evaluation, against)})
