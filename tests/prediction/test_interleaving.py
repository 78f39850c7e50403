"""However posts, edits and queries interleave, a live predictor answers as a cold one does."""

import copy
import random
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import wherenext as wn
from wherenext import places
from wherenext.places import excerpts
from wherenext.prediction.journal import as_history
from wherenext.prediction.ledger import Ledger
from wherenext.signals import resuming
from wherenext.simulate import simulate, simulate_checkins
from wherenext.tables import VISITS, conform

SMALL = wn.Ranker(max_trees=3, max_queries=500)


@pytest.fixture(autouse=True)
def short_is_long(monkeypatch):
    monkeypatch.setattr(excerpts, "RECENT_VISITS", 6)
    monkeypatch.setattr(resuming, "LEAST_VISITS", 2)


class Pair:
    """A live predictor, and one that extends its whole diary and indexes it again each time."""

    def __init__(self, live):
        self.live, self.cold = live, copy.deepcopy(live)

    def post(self, rows):
        self.live.update(as_history(rows))
        old = self.cold._ledger
        diary = places.extend(old.diary, as_history(rows), self.cold.settings, None, old.latest)
        self.cold._ledger = Ledger(diary, old.context, old.needs, old.names)

    def call(self, name, *arguments, **options):
        """Check that both give the same result or the same refusal, and return the result."""
        results = []
        self.cold._ledger.index.replays = resuming.Replays()
        for one in (self.live, self.cold):
            try:
                results.append(getattr(one, name)(*arguments, **options))
            except wn.InputError as error:
                results.append(str(error))
        if isinstance(results[0], pl.DataFrame):
            assert_frame_equal(*results, check_exact=True)
        else:
            assert results[0] == results[1]
        return results[0]

    def ask(self, user, when, dice):
        now = dice.choice([None, when, when, when + timedelta(hours=dice.uniform(-60, 30))])
        answer = self.call("answer", user, now=now, top=8, explain=dice.random() < 0.1)
        return answer["places"][0]["place"] if isinstance(answer, dict) else None

    def check_diaries(self):
        for live, cold in zip(self.live.diary.parts, self.cold.diary.parts, strict=True):
            assert_frame_equal(live, cold, check_exact=True)


def batches(rows, dice, most):
    """Yield rows a few at a time. Some come late, and some twice."""
    held, low = [], 0
    while low < rows.height:
        batch = rows[low : low + dice.randint(1, most)]
        low += batch.height
        if (lot := dice.random()) < 0.15:
            held.append(batch)
        if lot > 0.08:
            yield batch
        if held and dice.random() < 0.15:
            yield held.pop(dice.randrange(len(held)))


@pytest.mark.parametrize(("seed", "model"), [(0, SMALL), (1, "markov-2")])
def test_check_ins_of_a_crowd(seed, model):
    dice = random.Random(seed)
    visits = conform(simulate_checkins(8, 700, 40, seed=seed), VISITS).sort("start")
    is_named = pl.int_range(pl.len()) % 23 == 0
    has_end = pl.int_range(pl.len()) % 3 == 0
    visits = visits.with_columns(
        name=pl.when(is_named).then("place"),
        end=pl.when(has_end).then(pl.col("start") + timedelta(hours=7)),
    )
    pair = Pair(wn.fit(visits[:-24], model, friends=pl.DataFrame({"user": ["0"], "friend": ["1"]})))
    for batch in batches(visits[-24:], dice, 2):
        pair.post(batch)
        user, when = batch["user", "start"].row(-1)
        place = pair.ask(user, when, dice)
        pair.ask(dice.choice([*"01234567", "stranger"]), when, dice)
        if (lot := dice.random()) < 0.07:
            pair.call("hide_place", user, place)
        elif lot < 0.14:
            pair.call("label_place", user, place, "home")
        elif lot < 0.2:
            pair.call("forget", user)
        elif lot < 0.3:
            pair.call("predict", ["0", user], now=when)
    pair.check_diaries()


@pytest.mark.parametrize(("seed", "filter_m"), [(2, 0)])
def test_fixes_after_a_long_history(seed, filter_m):
    dice = random.Random(seed)
    fixes = simulate(1, 250, interval_s=900, seed=seed, filter_m=filter_m).fixes.select(
        "user", "time", "lat", "lon"
    )
    pair, cuts = Pair(wn.fit(fixes[:-200], SMALL)), []
    for batch in batches(fixes[-200:], dice, 16):
        pair.post(batch)
        cuts += [len(one.excerpt.past.stays) for one in pair.live._ledger.aside.values()]
        place = pair.ask("0", when := batch["time"][-1], dice)
        if (lot := dice.random()) < 0.1:
            pair.call("whereabouts", "0", now=when, hours=3)
            pair.call("chance", "home", timedelta(hours=1), "0", now=when)
        elif lot < 0.2:
            check_in = {"user": "0", "place": "cafe", "start": when, "lat": 48.0, "lon": 11.0}
            pair.post(conform(pl.DataFrame([check_in]), VISITS))
        elif lot < 0.25:
            pair.call("list_places", "0")
            pair.call("routes_of", "0")
        elif lot < 0.28:
            pair.call("name_place", "0", place, "Gym")
    assert min(cuts) > 0
    pair.check_diaries()


def test_an_answer_absorbs_only_what_is_new_and_memory_is_bounded(monkeypatch):
    visits = conform(simulate_checkins(6, 900, 30), VISITS).sort("start")
    predictor, rooms = wn.fit(visits[:-20], "markov-2"), []
    make_room = resuming.make_room
    monkeypatch.setattr(resuming, "make_room", lambda *sizes: rooms.append(1) or make_room(*sizes))
    for row in range(-20, 0):
        predictor.answer("0")
        predictor.update(visits[row].with_columns(user=pl.lit("0"), place=pl.lit("0:own")))
    assert len(rooms) == 1

    replays = predictor._ledger.index.replays
    monkeypatch.setattr(resuming, "MOST_BYTES", most := 2 * replays.size_bytes)
    for user in predictor._ledger.context.users.ids:
        predictor.answer(user)
    assert 0 < replays.size_bytes <= most
    assert len(rooms) == 6
