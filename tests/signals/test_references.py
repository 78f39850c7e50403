"""Every signal equals a plain version of its meaning, and the manual lists them all."""

import functools
import itertools
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from signals import plain
from signals.references import ORDER, REFERENCES

import wherenext as wn
from wherenext.signals import chain, memory
from wherenext.signals.needs import FAMILIES, OF_THE_QUERY
from wherenext.signals.social import mutual
from wherenext.signals.world import Context, World
from wherenext.tables import FRIENDS, VISITS, WEATHER, conform, instants

ROOT = Path(__file__).parents[2]
SEED = 0
SIGNALS = {"memory": list(memory.Column.__members__), "chain": chain.columns(ORDER), **FAMILIES}
#: The families that read more than visits, each with the test that holds its plain version.
CHECKED_ELSEWHERE = {"trip": "signals/test_trip.py"}
EVERYBODY, SKIES = plain.messy_visits(SEED), plain.messy_weather(SEED)


@functools.cache
def world(needs):
    visits = pl.DataFrame(
        [visit[:-1] for visit in EVERYBODY], plain.Visit._fields[:-1], orient="row"
    )
    visits = visits.with_columns(
        **{name: instants(visits[name].to_numpy()) for name in ("start", "end")},
        utc_offset_min=pl.Series([None if one.lat else one.zone for one in EVERYBODY]),
    )
    days = np.array(list(SKIES), float) * plain.DAY
    readings = instants(days), instants(days + plain.DAY), *np.array(list(SKIES.values())).T
    friends = mutual(pl.DataFrame(plain.FRIENDSHIPS, FRIENDS, orient="row"))
    context = Context(
        friends, pl.DataFrame(dict(zip(WEATHER, readings, strict=True))), min_people=1
    )
    return World(conform(visits, VISITS), context, needs, np.ones(visits.height, bool))


@functools.cache
def replayed(mode, families=tuple(FAMILIES)):
    """Return a batch of early, late and random queries, and the same queries as plain values."""
    made = world(wn.Needs(families, ORDER, new_places=True, communities=True))
    rows = np.random.default_rng(len(mode)).choice(len(EVERYBODY), 18, replace=False)
    rows = np.unique([*rows, *made.first + 1, made.first[0] + 2, *made.stop - 1])
    rows = rows[rows > made.first[made.user[rows]]]
    queries = made.ask(rows, mode.split()[0])
    if mode == "live and given":
        queries = queries._replace(at=np.fmax(made.timeline.start[rows], queries.now))
    batch, asked, context = made.replay(queries), [], made.context
    for number, (user, first, row, now, at, ongoing, day) in enumerate(zip(*queries, strict=True)):
        places = context.places.decode(batch.place[batch.query == number]).to_list()
        is_fellow = (context.community == context.community[user]) & (context.community >= 0)
        fellows = set(context.users.decode(np.flatnonzero(is_fellow)))
        moment = float(now), None if np.isnan(at) else float(at), bool(ongoing), int(day)
        person = EVERYBODY[row].user, EVERYBODY[first:row]
        asked.append(plain.Asked(*person, *moment, places, EVERYBODY, SKIES, fellows))
    return batch, asked


def test_every_family_has_a_reference():
    assert {*REFERENCES, *CHECKED_ELSEWHERE} == set(SIGNALS)
    assert all((ROOT / "tests" / path).is_file() for path in CHECKED_ELSEWHERE.values())


@pytest.mark.parametrize("mode", ["hidden", "live", "given", "live and given"])
@pytest.mark.parametrize("family", REFERENCES)
def test_signals_are_what_they_mean(family, mode):
    batch, queries = replayed(mode)
    expected = [signals for asked in queries for signals in REFERENCES[family](asked)]
    assert set(expected[0]) == set(SIGNALS[family])
    for name in SIGNALS[family]:
        values = np.array([signals[name] for signals in expected], float)
        slack = 1e-3 if name == "km_towards_base" else 1e-5  # a difference of single floats
        np.testing.assert_allclose(batch[name], values, rtol=5e-4, atol=slack, err_msg=name)


def test_the_visits_give_every_signal_several_values():
    batches = [replayed(mode)[0] for mode in ("live", "given")]
    for name in (name for family in REFERENCES for name in SIGNALS[family]):
        values = np.concatenate([batch[name] for batch in batches])
        assert len(set(values[~np.isnan(values)])) > 1, name


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() & REFERENCES.keys()))
def test_a_family_gives_the_same_signals_alone(family):
    alone, together = replayed("live", (family,))[0], replayed("live")[0]
    assert [*alone.columns] == [*SIGNALS["memory"], *SIGNALS["chain"], *SIGNALS[family]]
    for name in SIGNALS[family]:  # friends propose candidates too, so compare the person's own
        own = (batch[name][batch["visits"] > 0] for batch in (alone, together))
        np.testing.assert_array_equal(*own, err_msg=name)


def test_a_signal_of_the_query_is_the_same_for_all_its_candidates():
    batch = replayed("live and given")[0]
    for name in OF_THE_QUERY:
        np.testing.assert_array_equal(batch[name], batch[name][batch.starts[batch.query]], name)


def test_no_two_signals_share_a_name():
    names = [*chain.columns(chain.MAX_ORDER)[2 * ORDER :], *itertools.chain(*SIGNALS.values())]
    assert len(names) == len(set(names))


def test_the_manual_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "list_signals.py"))["page"]()
    assert (ROOT / "docs" / "signals.md").read_text() == page, "Run `make docs`."
