"""Other futures for the same past, and the predictions that must not notice them."""

from datetime import timedelta

import polars as pl

import wherenext as wn


def futures(visits, cut):
    """Yield the visits with none from a moment on, and with other ones by other people too."""
    past, later = visits.filter(pl.col("start") < cut), visits.filter(pl.col("start") >= cut)
    yield past
    spot = pl.struct("place", "lat", "lon").shuffle(seed=1).struct.unnest()
    later = later.with_columns(spot, pl.col("user").shuffle(seed=2))
    # New people and places, whose ids sort before the others, and stays that make homes.
    newcomers = later.gather_every(5).with_columns(pl.col("user", "place").str.replace("^", "!"))
    stays = later.gather_every(7).with_columns(end=pl.col("start") + timedelta(days=4))
    yield pl.concat([past, later, newcomers, stays], how="diagonal")


def earlier_lists(visits, models, split, cut, **options):
    """Return every model's list for each target before the cut."""
    lists = wn.evaluate(visits, models, split=split, **options).predictions
    return lists.filter(pl.col("start") < cut)


def moved_by_the_future(visits, models, **options):
    """Return how many entries there are in earlier lists, and the models whose entries move."""
    split, cut = (visits["start"].quantile(share, "lower") for share in (0.7, 0.85))
    lists, moved = earlier_lists(visits, models, split, cut, **options), set()
    for other in futures(visits, cut):
        both = pl.concat([lists, earlier_lists(other, models, split, cut, **options)])
        moved |= set(both.unique(keep="none")["model"])
    return lists.height, moved
