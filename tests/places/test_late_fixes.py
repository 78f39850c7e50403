"""The same fixes give the same visits, however they arrive."""

import numpy as np
import polars as pl
import pytest
from places.traces import DAY, SETTINGS, fit, history, path, spans

from wherenext.places import Diary, extend, fitting, tails
from wherenext.places.cleaning import Dropped
from wherenext.places.pages import unpacked
from wherenext.simulate import simulate

TOWNS = {
    "logger": simulate(2, 12, seed=1, interval_s=120),
    "silent when still": simulate(2, 25, seed=2, filter_m=300),
    "with a tablet": simulate(2, 8, seed=3, interval_s=120, tablet_interval_s=200),
}


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(tails, "PAGE_FIXES", 200)


def restarted(diary: Diary, folder) -> Diary:
    for name, frame in vars(diary).items():
        frame.write_parquet(folder / name)
    return Diary(*(pl.read_parquet(folder / name) for name in vars(diary)))


def delivered(diary: Diary, fixes: pl.DataFrame, random, folder, late_days: float = 30) -> Diary:
    """Send fixes in uneven batches, with queues held up, resends and restarts."""
    day = fixes["time"].dt.epoch("s").to_numpy() / 86400
    queue = np.cumsum(random.random(len(day)) < 0.004)
    held_up = random.uniform(0, late_days, len(day)) * (random.random(len(day)) < 0.5)
    stragglers = random.random(len(day)) < 0.05
    delay = np.where(stragglers, random.uniform(0, late_days, len(day)), held_up[queue])
    order = np.argsort(day + delay)
    cuts = np.sort(random.integers(1, len(order) - 3, 12))
    for batch in np.split(order, np.unique([*cuts, *(cuts[::3] + 1), *(cuts[::3] + 2)])):
        resent = order[: np.flatnonzero(order == batch[0])[0]][-random.integers(1, 300) :]
        diary = extend(diary, history(fixes[random.permutation([*batch, *resent])]), SETTINGS)
        diary = restarted(diary, folder) if random.random() < 0.3 else diary
    return diary


@pytest.mark.parametrize("kind", TOWNS)
@pytest.mark.parametrize("seed", range(3))
def test_any_order_batching_and_resending_gives_the_same_visits_and_ids(kind, seed, tmp_path):
    fixes, random = TOWNS[kind].fixes, np.random.default_rng(seed)
    # The fit has a random third of the hours, so most late fixes are from before its last.
    hour = fixes["time"].dt.epoch("s").to_numpy() // 3600 % 1000
    is_fitted = (random.random(1000) < 0.3)[hour] & (seed > 0)
    start = fit(fixes.filter(is_fitted))
    at_once = extend(start, history(fixes), SETTINGS)
    diary = delivered(start, fixes.filter(~is_fitted), random, tmp_path)
    assert diary.visits.height > 40
    assert diary.visits.equals(at_once.visits)
    assert diary.anchors.equals(at_once.anchors)
    assert diary.visits.drop("place").equals(fit(fixes).visits.drop("place"))


def test_order_does_not_matter_while_old_fixes_are_being_given_up(tmp_path):
    fixes = simulate(1, 100, seed=4, interval_s=600).fixes
    diary = delivered(Diary.empty(), fixes, np.random.default_rng(0), tmp_path)
    assert diary.visits.equals(extend(Diary.empty(), history(fixes), SETTINGS).visits)
    kept_from_s = diary.tails["page_after_s"][0][0]
    assert 30 < (fixes["time"].max().timestamp() - kept_from_s) / 86400 < 35


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_queue_posted_singly_into_a_fit_that_kept_little_is_whole(monkeypatch, newest_first):
    monkeypatch.setattr(fitting, "KEPT_FIXES", 0)
    fixes = path((0, 0), (600, 0), (620, 6000), (760, 6000), (780, 0), (3 * DAY, 0), every=5)
    queue = fixes[110:170]
    diary = fit(fixes[:110], fixes[170:])
    assert diary.tails["page_after_s"][0][0] > queue["time"].max().timestamp()
    for fix in (queue.reverse() if newest_first else queue).iter_slices(1):
        diary = extend(diary, history(fix), SETTINGS)
    assert spans(diary) == [("a:1", 0, 600), ("a:2", 620, 760), ("a:1", 780, 3 * DAY)]


@pytest.mark.parametrize("kind", [{}, {"filter_m": 200}, {"tablet_interval_s": 900}])
@pytest.mark.parametrize("longest_backlog", [10, 100_000])
def test_a_whole_older_export_is_worked_in_once(monkeypatch, kind, longest_backlog):
    monkeypatch.setattr(tails, "LONGEST_BACKLOG", longest_backlog)
    fixes = simulate(1, 120, seed=5, interval_s=240, **kind).fixes
    cut = fixes.height // 3
    recent = fit(fixes[cut:])
    assert recent.tails["page_after_s"][0][0] > fixes["time"][cut].timestamp()
    diary = extend(recent, history(fixes[:cut]), SETTINGS)
    assert diary.visits.height == pytest.approx(fit(fixes).visits.height, abs=2)
    assert recent.anchors.join(diary.anchors, on=["place", "lat"], how="anti").is_empty()
    dropped = Dropped()
    assert extend(diary, history(fixes), SETTINGS, dropped).visits.equals(diary.visits)
    assert dropped.total() == fixes.height


def test_a_fit_keeps_a_bounded_number_of_fixes_in_few_bytes(monkeypatch):
    monkeypatch.setattr(fitting, "KEPT_FIXES", 4000)
    pages = fit(TOWNS["logger"].fixes).tails["pages"].explode(empty_as_null=False)
    assert 4000 <= sum(len(unpacked(page).fixes.time_s) for page in pages) <= 4400
    assert pages.bin.size().sum() < 8 * 4400


def test_each_dropped_fix_is_counted_once_by_reason():
    fixes, dropped = path((0, 0), (30, 0)), Dropped()
    diary = extend(Diary.empty(), history(fixes[:20]), SETTINGS)
    spike, nowhere = path((25.5, 9e5), (25.5, 9e5)), fixes[:1].with_columns(lat=0.0, lon=0.0)
    diary = extend(diary, history(fixes[15:], spike, nowhere), SETTINGS, dropped)
    extend(diary, history(path((31, 0), (32, 0))), SETTINGS, dropped)
    assert +dropped == {
        "fixes that repeat a timestamp": 5,
        "fixes that spike at an impossible speed": 1,
        "fixes at 0,0": 1,
    }
