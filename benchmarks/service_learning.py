"""Posts one person's fixes day by day to an empty service, and scores it against fresh fits.

    python benchmarks/service_learning.py INPUT --user U

Over the last 30 days with fixes, the next place is asked for as each visit ends, with the fixes up
to that moment. The rival is fitted anew each morning on all earlier fixes, and then updated with
the same ones. The true visits are those found in the whole history.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from serving import post_fixes, serving, wait_for_refits

import wherenext as wn
from wherenext.geo import metres_between

SCORED_DAYS = 30
#: Each side finds its own places, so a guess is right if it lies this near the true place.
HIT_M = 100


def targets_of(fixes: pl.DataFrame) -> pl.DataFrame:
    """Return when each visit ends, and the centre of the place that comes next."""
    visits, places = wn.find_visits(fixes)
    centres = visits.select("place", "end").join(places, on="place", maintain_order="left")
    return centres.select("end", pl.col("lat", "lon").shift(-1).name.prefix("true_")).drop_nulls()


def guesses(fixes: pl.DataFrame, user: str, model: Path) -> pl.DataFrame:
    targets, day = targets_of(fixes), pl.col("time").dt.date()
    days, rows = fixes.select(day.unique().sort()).to_series(), []
    with serving(model, "--create") as (_, client):
        for date in days:
            left = fixes.filter(day == date)
            if date >= days[-SCORED_DAYS:][0]:
                fresh = wn.fit(fixes.filter(day < date))
                for target in targets.filter(pl.col("end").dt.date() == date).rows(named=True):
                    now = target["end"]
                    known, left = (
                        left.filter(pl.col("time") <= now),
                        left.filter(pl.col("time") > now),
                    )
                    post_fixes(client, known)
                    fresh.update(wn.History(shards=[known.clone]))
                    reply = client.get("/predict", params={"user": user, "now": now.isoformat()})
                    answers = {"service": reply.json(), "fresh fit": fresh.answer(user, now=now)}
                    for name, answer in answers.items():
                        first = answer["places"][0]
                        rows.append(target | {"by": name, "lat": first["lat"], "lon": first["lon"]})
            post_fixes(client, left)
            wait_for_refits(client)
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("--user", required=True)
    arguments = parser.parse_args()
    fixes = wn.read(arguments.input).fixes.filter(user=arguments.user).drop("track", strict=False)
    with tempfile.TemporaryDirectory() as folder:
        found = guesses(fixes, arguments.user, Path(folder, "grown.wherenext"))
    is_hit = metres_between(pl.col("true_lat"), pl.col("true_lon")) <= HIT_M
    print(f"{arguments.user}: {fixes['time'].dt.date().n_unique()} days, {fixes.height:,} fixes")
    scores = found.group_by("by", maintain_order=True).agg(is_hit.sum().alias("hits"), pl.len())
    for name, hits, count in scores.rows():
        print(f"  {name}: {hits} of {count}, {hits / count:.1%}")


if __name__ == "__main__":
    main()
