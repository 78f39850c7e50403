"""Small tables of visits for tests."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import wherenext as wn
from wherenext.prediction.informing import informed
from wherenext.signals.world import Context, World

MONDAY = datetime(2024, 3, 4, tzinfo=UTC)


def sequence(places, user="u", start=MONDAY, every=timedelta(hours=1), **columns):
    """One check-in at each of these places in turn."""
    times = [start + number * every for number in range(len(places))]
    return pl.DataFrame({"user": user, "place": list(places), "start": times, **columns})


def next_signals(visits, needs, user="u", mode="hidden", friends=None, weather=None):
    """Return each candidate's signals for the query about a person's last visit."""
    table = wn.find_visits(visits)[0]
    context = informed(Context(), friends, weather, None, min_people=1)
    world = World(table, context, needs, np.ones(table.height, bool))
    batch = world.replay(world.ask(world.stop[[context.users.codes[user]]] - 1, mode))
    return {
        context.places.ids[place]: dict(zip(batch.columns, row.tolist(), strict=True))
        for place, row in zip(batch.place, batch.values, strict=True)
    }


def chances(predictor, user="u", **options):
    table = predictor.predict(user, **options)
    return dict(zip(table["place"], table["probability"], strict=True))
