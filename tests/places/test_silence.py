"""Phones that say nothing while they lie still."""

from datetime import timedelta

import polars as pl
import pytest
from places.traces import DAY, HOUR, SETTINGS, at, fit, history, lon_at, path, spans

import wherenext as wn
from wherenext.geo import metres_between
from wherenext.places import Diary, extend, summarise
from wherenext.simulate import reported, simulate


def commute(days: int, first_day: int = 0) -> pl.DataFrame:
    """A fix each minute: home, 9 km at 600 m a minute to work at 8, and home again at 17."""
    turns = [(0, 0), (8 * HOUR, 0), (495, 9000), (17 * HOUR, 9000), (1035, 0), (DAY - 1, 0)]
    days_of = range(first_day, first_day + days)
    return path(*((day * DAY + minute, east_m) for day in days_of for minute, east_m in turns))


def filtered(fixes: pl.DataFrame, filter_m: float = 500) -> pl.DataFrame:
    return fixes.filter(reported(fixes, filter_m))


def test_each_silence_is_a_stay_until_the_first_step_must_have_begun():
    found = spans(fit(filtered(commute(2))))
    assert [place for place, _, _ in found] == ["a:1", "a:2", "a:1", "a:2", "a:1"]
    assert [start for _, start, _ in found] == [0, 495, 1035, DAY + 495, DAY + 1035]
    leavings = [8 * HOUR, 17 * HOUR, DAY + 8 * HOUR, DAY + 17 * HOUR]
    assert [end for _, _, end in found[:-1]] == pytest.approx(leavings, abs=3)
    assert found[-1][2] == DAY + 1035


def test_the_same_silence_of_a_logger_is_no_stay():
    fixes = pl.concat([commute(1), filtered(commute(1, first_day=1))[1:]])
    assert [start for _, start, _ in spans(fit(fixes))] == [0, 495, 1035]


def test_a_phone_that_wakes_far_away_was_off():
    fixes = filtered(commute(3)).filter(
        ~pl.col("time").is_between(at(DAY + 485), at(2 * DAY + 492))
    )
    assert not [span for span in spans(fit(fixes)) if DAY + 480 < span[1] < 2 * DAY + 492]


def test_a_phone_may_change_mode_either_way():
    fixes = pl.concat([commute(2), filtered(commute(5, first_day=2))[1:], commute(1, first_day=7)])
    starts = [start for _, start, _ in spans(fit(fixes))]
    assert {day * DAY + 495 for day in (0, 1, 4, 5, 6, 7)} <= set(starts)
    drive = path((8 * DAY, 0), (8 * DAY + 5, 3000))
    assert spans(fit(fixes, drive))[-1][1:] == (7 * DAY + 1035, 8 * DAY)


def test_a_weekend_at_home_keeps_its_end():
    fixes = filtered(pl.concat([commute(2), commute(1, first_day=4)]))
    assert spans(fit(fixes))[4][1:] == (DAY + 1035, pytest.approx(4 * DAY + 480, abs=3))


def test_a_glitch_does_not_break_a_rest_even_if_it_arrives_alone():
    fixes = filtered(commute(3))
    glitch = path((2 * DAY + 700, 30_000), (2 * DAY + 701, 9000))
    both = pl.concat([fixes, glitch]).sort("time")
    assert spans(fit(both)) == spans(fit(fixes))
    diary = Diary.empty()
    for piece in both.with_columns(piece=pl.col("time") > at(2 * DAY + 700)).partition_by("piece"):
        diary = extend(diary, history(piece), SETTINGS)
    assert spans(diary) == spans(fit(fixes))


@pytest.mark.parametrize("cut", [0, 700, 701])
def test_the_way_back_from_a_glitch_shows_where_a_rest_is(cut):
    short = path((2 * DAY + 480, 0), (2 * DAY + 490, -6000))
    glitch = path((2 * DAY + 700, 30_000), (2 * DAY + 701, -6400))
    back = path((2 * DAY + 1021, -5800), (2 * DAY + 1030, -400))
    fixes = pl.concat([filtered(commute(2)), short[1:], glitch, back])
    diary = Diary.empty()
    for piece in fixes.with_columns(piece=pl.col("time") > at(2 * DAY + cut)).partition_by("piece"):
        diary = extend(diary, history(piece), SETTINGS)
    rest = diary.visits.filter(start=at(2 * DAY + 490))
    assert rest["lon"].to_list() == pytest.approx([lon_at(-6400)])
    assert rest["end"][0] > at(2 * DAY + 1015)


def test_a_vague_fix_is_all_that_a_resting_phone_has_said():
    fixes = filtered(commute(3))
    vague = fixes.with_columns(accuracy=pl.when(time=at(2 * DAY + 495)).then(150.0).otherwise(20))
    assert fit(vague).visits.equals(fit(fixes).visits)


def test_a_last_fix_short_of_a_known_place_is_a_visit_to_it():
    short = path((3 * DAY + 480, 200), (3 * DAY + 494, 8600))
    diary = fit(
        filtered(commute(3)), short[1:], path((3 * DAY + 1021, 8000), (3 * DAY + 1034, 200))
    )
    assert [place for place, _, _ in spans(diary)][-2:] == ["a:2", "a:1"]
    assert summarise(diary)["lon"].to_list() == pytest.approx([lon_at(0), lon_at(9000)])


@pytest.mark.parametrize(("people", "interval_s"), [(6, 60), (4, 10)])
def test_nine_in_ten_long_stays_are_found_near_their_place_at_500_m(people, interval_s):
    town = simulate(people, 42, 2, interval_s, filter_m=500)
    true = town.visits.filter(pl.col("end") - pl.col("start") >= timedelta(minutes=30))
    middles = true.with_columns(middle=pl.col("start") + (pl.col("end") - pl.col("start")) / 2)
    pairs = middles.join_asof(
        fit(town.fixes).visits,
        left_on="middle",
        right_on="start",
        by="user",
        check_sortedness=False,
    )
    near = metres_between(pl.col("lat_right"), pl.col("lon_right")) <= 250
    assert pairs.filter(near, pl.col("end_right") > pl.col("middle")).height > 0.9 * true.height


@pytest.mark.parametrize(
    ("last_fix", "now", "status", "next_place"),
    [
        (1035, 1036, "travelling", "a:1"),
        (1035, 22 * HOUR, "staying", "a:2"),
        (1035, 3 * DAY + 7 * HOUR, "staying", "a:2"),
        (1035, 9 * DAY, "stale", "a:2"),
        (1035, None, "staying", "a:2"),
        (1027, 1028, "travelling", "a:1"),
        (1027, None, "travelling", "a:1"),
    ],
)
def test_a_live_query_knows_a_rest_from_a_pause(last_fix, now, status, next_place):
    fixes = filtered(commute(4)).filter(pl.col("time") <= at(3 * DAY + last_fix))
    predictor = wn.fit(fixes[:-3], "markov-1")
    predictor.update(fixes[-3:])
    answer = predictor.predict("a", now=now and at(3 * DAY + now), top=1)
    assert answer["status", "place"].rows() == [(status, next_place)]
