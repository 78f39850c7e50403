"""Score the ranker on the published benchmarks and against every other model, or ablate it.

python benchmarks/records.py DATA [--geolife DIR] [--llm-mob DIR] [--only NAME...]
                             [--ablate | --privacy]

DATA holds foursquare/nyc.csv.gz, brightkite/ and gowalla/. The ablation uses validation rows only.
"""

import argparse
import time
from pathlib import Path

import polars as pl
import splits
from measuring import show

import wherenext as wn
from wherenext.models.registry import BUILT_IN
from wherenext.privacy import MIN_PEOPLE
from wherenext.signals.needs import FAMILIES
from wherenext.simulate import simulate

PUBLISHED = ("llm-mob", "nyc")
OTHERS = [name for name in BUILT_IN if name not in ("ranker", "markov-N")] + [
    "markov-2",
    "markov-3",
]
PARTS = [*FAMILIES, "chain", "new_places"]


def accuracy(evaluation: wn.Evaluation, model: str, targets: str = "all") -> float:
    return 100 * evaluation.scores.filter(model=model, targets=targets)["acc1"].item()


def published(name: str, visits: pl.DataFrame):
    for query in ("hidden", "given", "live"):
        began = time.perf_counter()
        evaluation = wn.evaluate(visits, time_given=query == "given", live=query == "live")
        seconds, first = (
            time.perf_counter() - began,
            evaluation.predictions.filter(model="ranker", rank=1),
        )
        real_hits = (first["place"] == first["actual"]) & ~first["actual"].str.ends_with(":1")
        named = evaluation.predictions.filter(~pl.col("place").str.ends_with(":1"), model="ranker")
        named = named.filter(pl.col("visit").is_first_distinct())
        yield {
            "data": name,
            "query": query,
            "targets": first.height,
            "acc1": accuracy(evaluation, "ranker"),
            "place 1 never a hit": 100 * real_hits.mean() if name == "llm-mob" else None,
            "place 1 struck from the list": 100
            * (named["place"] == named["actual"]).sum()
            / first.height,
            "calibration error": evaluation.details["ranker"]["calibration_error"],
            "among candidates": evaluation.details["ranker"]["among_candidates"],
            "seconds": seconds,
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
    parser.add_argument("--llm-mob", type=Path, help="the folder of geolife_{train,valid,test}.csv")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--ablate", action="store_true")
    instead.add_argument("--privacy", action="store_true", help="what the privacy rule costs")
    options = parser.parse_args()
    tables: dict[str, list] = {"ablation": [], "privacy": [], "published": [], "others": []}
    for name, visits, friends, per_user in splits.load(
        options.data, options.geolife, options.llm_mob
    ):
        if options.only and name not in options.only:
            continue
        if options.ablate:
            tables["ablation"] += ablation(name, splits.validation(visits, per_user), friends)
        elif options.privacy:
            tables["privacy"] += privacy_cost(name, visits, friends)
        elif name in PUBLISHED:
            tables["published"] += published(name, visits)
        else:
            tables["others"] += against_the_others(name, visits, friends)
    if options.ablate:  # the only visits at hand that have categories
        town = simulate(people=60, days=56, seed=1)
        tables["ablation"] += ablation("simulated", splits.with_roles(town.visits), town.friends)
    for title, rows in tables.items():
        if rows:
            show(f"records-{title}", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
