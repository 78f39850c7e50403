"""Rows with a wrong date, and true ones that may look like them."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from places.traces import DAY, SETTINGS, at, fit, history, path, spans, visit

import wherenext as wn
from wherenext.places import Diary, extend, presence
from wherenext.places.cleaning import Dropped

YEAR = 365 * DAY
FIXES = path((0, 0), (60, 0), (70, 5000), (150, 5000))
VISITS = pl.concat(visit(place, day * DAY) for day, place in enumerate("xyxyzxyxyzxyx"))
WRONG = [
    at(0) + timedelta(weeks=1024),
    at(0) - timedelta(weeks=1024),
    datetime.now(UTC) + timedelta(days=3),
    *(datetime(year, 1, 1, tzinfo=UTC) for year in (1, 1900, 1970, 1980, 2000, 2162)),
    datetime(9999, 12, 31, tzinfo=UTC),
]


def dated(rows: pl.DataFrame, when: datetime) -> pl.DataFrame:
    column = "time" if "time" in rows.columns else "start"
    minutes = pl.duration(minutes=10 * pl.int_range(pl.len()))
    return rows.with_columns((pl.lit(when) + minutes).alias(column))


@pytest.mark.parametrize("when", WRONG, ids=lambda when: str(when.year))
@pytest.mark.parametrize("rows", [FIXES, VISITS], ids=["fixes", "visits"])
def test_wrong_rows_are_dropped_and_counted_whenever_they_come(rows, when):
    wrong, clean = dated(rows[:3], when), fit(rows)
    assert fit(wrong, rows).visits.equals(clean.visits)
    for batches in ([rows, wrong], [wrong, rows]):
        diary, dropped = Diary.empty(), Dropped()
        for batch in batches:
            diary = extend(diary, history(batch), SETTINGS, dropped)
        assert diary.visits.equals(clean.visits)
        assert presence(diary).equals(presence(clean))
        assert [(why.partition(" ")[2], count) for why, count in (+dropped).items()] == [
            ("with a wrong date", 3)
        ]


@pytest.mark.parametrize("year", [2062, 9999])
def test_a_wrong_end_is_dropped_from_its_visit(year):
    wrong = visit("x", 0, 1).with_columns(end=datetime(year, 1, 1, tzinfo=UTC))
    assert spans(fit(wrong, visit("y", 60, 90))) == [("x", 0, None), ("y", 60, 90)]


def test_a_newcomers_wrong_first_row_is_told_by_other_peoples():
    predictor = wn.fit(VISITS, "markov-1")
    for rows, kind in ((FIXES, "fixes"), (VISITS, "visits")):
        wrong = dated(rows[:1], WRONG[0]).with_columns(user=pl.lit("new"))
        assert predictor.update(wrong) == {f"{kind} with a wrong date": 1}
    assert predictor.users == ["a"]


@pytest.mark.parametrize("years", [-55, -30, 40, 300])
@pytest.mark.parametrize("rows", [FIXES, VISITS], ids=["fixes", "visits"])
def test_history_that_is_shifted_whole_is_kept(rows, years):
    shifted = rows.with_columns(pl.col(pl.Datetime) + timedelta(days=365 * years))
    diary = extend(fit(shifted[:8]), history(shifted[8:]), SETTINGS)
    assert diary.visits.height == fit(shifted).visits.height == fit(rows).visits.height


def test_made_up_history_may_run_on_past_today():
    ahead = datetime.now(UTC) - at(4 * DAY)
    assert fit(VISITS.with_columns(pl.col("start") + ahead)).visits.height == VISITS.height


@pytest.mark.parametrize("years", [1, 6, 16])
def test_a_long_pause_costs_nothing_on_either_side(years):
    assert fit(visit("x", -years * YEAR), VISITS).visits.height == VISITS.height + 1
    before = path((-years * YEAR, 9000), (-years * YEAR + 20, 9000))
    assert fit(before, FIXES).visits.height == 3
    assert extend(fit(before), history(FIXES), SETTINGS).visits.height == 3
