"""Score the ranker on the published benchmarks and against every other model, or ablate it.

python benchmarks/records.py DATA [--geolife DIR] [--llm-mob DIR] [--only NAME...]
                             [--models NAME...] [--ways NAME...] [--window N] [--ablate | --privacy]

DATA holds foursquare/, studentlife/, brightkite/ and gowalla/. The ablation uses validation rows
only. The transformer runs if PyTorch is installed, and takes a few minutes on each large set.
"""

import argparse
import importlib.util
from pathlib import Path

import polars as pl
import splits
from measuring import show

import wherenext as wn
from wherenext.evaluation.harness import BASELINES
from wherenext.models.registry import BUILT_IN
from wherenext.privacy import MIN_PEOPLE
from wherenext.signals.needs import FAMILIES
from wherenext.simulate import simulate

PUBLISHED = ("llm-mob-geolife", "llm-mob-foursquare", "nyc", "nyc-gnpr", "studentlife")
PEER = "transformer"
OTHERS = [name for name in BUILT_IN if name not in ("ranker", "markov-N")] + [
    "markov-2",
    "markov-3",
]
PARTS = [*FAMILIES, "chain", "new_places"]


def accuracy(evaluation: wn.Evaluation, model: str, targets: str = "all") -> float:
    return 100 * evaluation.scores.filter(model=model, targets=targets)["acc1"].item()


def published(name: str, benchmark: splits.Benchmark, options: argparse.Namespace):
    """Yield a row for each way of asking and each model, the best baseline among them."""
    visits, peer = benchmark.load(), {}
    if PEER in options.models:
        import transformer

        peer = transformer.lists(splits.three_way(visits, benchmark.per_user), benchmark.timezone)
    for way in options.ways:
        if name == "nyc-gnpr" and way != "given":  # its protocol
            continue
        evaluation = wn.evaluate(
            visits,
            [model for model in options.models if model != PEER],
            time_given=way == "given",
            live=way == "live",
            window=options.window,
            score=peer.get(way),
        )
        best = max(BASELINES, key=lambda baseline: accuracy(evaluation, baseline))
        shown = [best, *(model for model in evaluation.details if model not in BASELINES)]
        predictions = evaluation.predictions if name.startswith("llm-mob") else None
        for before, model in zip([None, *shown], shown, strict=False):
            details = evaluation.details[model]
            row = {"data": name, "way": way, "targets": evaluation.data["targets"], "model": model}
            row["acc1"] = accuracy(evaluation, model)
            if before:
                gain = evaluation.compare(model, before).row(0, named=True)
                ends = (100 * gain[end] for end in ("difference", "low", "high"))
                row["over the row above"] = "{:+.1f} [{:+.1f}, {:+.1f}]".format(*ends)
            if predictions is not None:
                row |= without_place_1(predictions.filter(model=model))
            yield row | {key: details.get(key) for key in ("calibration_error", "among_candidates")}


def without_place_1(lists: pl.DataFrame) -> dict[str, float]:
    """In LLM-Mob's splits it stands for every place unseen in training, and counts as a hit."""
    targets, named = lists["visit"].n_unique(), lists.filter(~pl.col("place").str.ends_with(":1"))
    firsts = {
        "place 1 never a hit": named.filter(rank=1),
        "place 1 struck": named.filter(pl.col("visit").is_first_distinct()),
    }
    return {
        how: 100 * (one["place"] == one["actual"]).sum() / targets for how, one in firsts.items()
    }


def against_the_others(name: str, visits: pl.DataFrame, friends: Path | None):
    evaluation = wn.evaluate(visits, ["ranker", *OTHERS], friends=friends)
    show(f"records-{name}", evaluation.scores.select(pl.exclude("^person_.*$")))
    for targets in ("all", "moves"):
        others = evaluation.scores.filter(pl.col("model") != "ranker", targets=targets)
        best = others.sort("acc1")["model"][-1]
        ours, theirs = accuracy(evaluation, "ranker", targets), accuracy(evaluation, best, targets)
        yield {
            "data": name,
            "targets": targets,
            "ranker": ours,
            "best other": best,
            "its acc1": theirs,
            "ratio": ours / theirs,
            "calibration error": evaluation.details["ranker"]["calibration_error"],
            "among candidates": evaluation.details["ranker"]["among_candidates"],
        }


def ablation(name: str, visits: pl.DataFrame, friends: Path | None):
    """Leave each part out in turn, with a smaller ranker so that it takes minutes."""
    absent = {"weather", *(["category"] if visits["category"].is_null().all() else [])}
    parts = [(), *((part,) for part in PARTS if part not in absent)]
    rankers = [wn.Ranker(max_trees=100, max_queries=12_000, without=part) for part in parts]
    evaluation = wn.evaluate(visits, rankers, friends=friends)
    moves = evaluation.scores.filter(targets="moves")
    for part, row in zip(parts, moves.iter_rows(named=True), strict=False):
        yield {
            "data": name,
            "without": "".join(part) or "nothing",
            "moves acc1": 100 * row["acc1"],
            "moves mrr": 100 * row["mrr"],
            "among candidates": evaluation.details[row["model"]]["among_candidates"],
        }


def privacy_cost(name: str, visits: pl.DataFrame, friends: Path | None):
    """Score the ranker when one visitor opens a place to other people, and when five do."""
    for min_people in (1, MIN_PEOPLE):
        evaluation = wn.evaluate(visits, friends=friends, min_people=min_people)
        scores = evaluation.scores.filter(model="ranker", targets="all").row(0, named=True)
        yield {
            "data": name,
            "min_people": min_people,
            "targets": evaluation.predictions["visit"].n_unique(),
            **{metric: 100 * scores[metric] for metric in ("acc1", "acc5", "acc10", "mrr")},
            "among candidates": evaluation.details["ranker"]["among_candidates"],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--geolife", type=Path, help="Geolife's Data folder")
    parser.add_argument(
        "--llm-mob", type=Path, help="LLM-Mob's data folder, with geolife/ and fsq/"
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the data sets to run")
    parser.add_argument(
        "--models",
        nargs="*",
        default=["ranker", *[PEER] * bool(importlib.util.find_spec("torch"))],
        help="beside the baselines, on the published sets",
    )
    ways = ("hidden", "given", "live")
    parser.add_argument("--ways", nargs="+", choices=ways, default=ways[:2])
    parser.add_argument("--window", type=int, help="the visits that built-in models may read")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--ablate", action="store_true")
    instead.add_argument("--privacy", action="store_true", help="what the privacy rule costs")
    options = parser.parse_args()
    tables: dict[str, list] = {"ablation": [], "privacy": [], "published": [], "others": []}
    sets = splits.benchmarks(options.data, options.geolife, options.llm_mob)
    if unknown := set(options.only or ()) - sets.keys():
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(sets)}, or give its folder")
    for name in options.only or sets:
        load, per_user, _, friends = sets[name]
        if options.ablate:
            tables["ablation"] += ablation(name, splits.validation(load(), per_user), friends)
        elif options.privacy:
            tables["privacy"] += privacy_cost(name, load(), friends)
        elif name in PUBLISHED:
            tables["published"] += published(name, sets[name], options)
        else:
            tables["others"] += against_the_others(name, load(), friends)
    if options.ablate:  # the only visits at hand that have categories
        town = simulate(people=60, days=56, seed=1)
        tables["ablation"] += ablation("simulated", splits.with_roles(town.visits), town.friends)
    for title, rows in tables.items():
        if rows:
            show(f"records-{title}", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
