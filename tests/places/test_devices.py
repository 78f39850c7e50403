"""People with more than one device."""

import polars as pl
import pytest
from places.traces import DAY, HOUR, SETTINGS, fit, history, path, spans

from wherenext.geo import metres_between
from wherenext.places import Diary, extend
from wherenext.places.cleaning import Dropped
from wherenext.simulate import simulate

TURNS = [(0, 0), (8 * HOUR, 0), (500, 6000), (17 * HOUR, 6000), (1040, 0), (DAY - 5, 0)]
DAYS = path(*((day * DAY + minute, east) for day in range(3) for minute, east in TURNS), every=5)
TRUE = spans(fit(DAYS))


def of(device: str | None, fixes: pl.DataFrame) -> pl.DataFrame:
    return fixes.with_columns(device=pl.lit(device, pl.String))


@pytest.mark.parametrize("every", [0.25, 5, 400])
@pytest.mark.parametrize("east_m", [20, 350_000])
@pytest.mark.parametrize("first", [-3, 0, 700])
def test_an_idle_device_changes_nothing(every, east_m, first):
    tablet = path((first, east_m), (3 * DAY - 9, east_m), every=every)
    found = spans(fit(of("phone", DAYS), of("tablet", tablet)))
    assert found == [("a:1", pytest.approx(0, abs=3), 8 * HOUR), *TRUE[1:]]


def test_an_idle_device_is_not_followed_while_the_phone_is_off_and_is_counted():
    day = DAYS.height // 3
    phone, dropped = pl.concat([DAYS[:150], DAYS[2 * day + 150 :]]), Dropped()
    tablet = path((2, 0), (3 * DAY - 8, 0), every=10)
    diary = extend(
        Diary.empty(), history(of("phone", phone), of("tablet", tablet)), SETTINGS, dropped
    )
    assert spans(diary) == spans(fit(phone))
    assert dropped["fixes from a device that was not being carried"] >= tablet.height - 2


@pytest.mark.parametrize("old", ["old", None])
@pytest.mark.parametrize("change", [50, 150, 250, 400])
def test_a_new_phone_takes_over(old, change):
    assert spans(fit(of(old, DAYS[:change]), of("new", DAYS[change:]))) == TRUE


def test_two_that_are_carried_together_count_once():
    watch = DAYS.with_columns(pl.col("time").dt.offset_by("20s"), pl.col("lat") + 0.0002)
    found = spans(fit(of("phone", DAYS), of("watch", watch)))
    assert [start for _, start, _ in found] == pytest.approx([span[1] for span in TRUE], abs=6)


def test_the_lead_passes_to_a_watch_on_the_day_that_the_phone_is_left_at_home():
    day = DAYS.height // 3
    phone = pl.concat([DAYS[:day], path((DAY, 0), (2 * DAY - 5, 0), every=5), DAYS[2 * day :]])
    watch = pl.concat([DAYS[day : 2 * day], path((2 * DAY, 0), (3 * DAY - 5, 0), every=5)])
    found = spans(fit(of("phone", phone), of("watch", watch)))
    assert [span[:2] for span in found] == [span[:2] for span in TRUE]


def test_more_devices_than_are_remembered():
    assert spans(fit(DAYS.with_columns(device=(pl.int_range(pl.len()) // 40).cast(str)))) == TRUE


@pytest.mark.parametrize("filter_m", [0, 500])
def test_a_simulated_tablet_changes_under_one_visit_in_twenty(filter_m):
    alone, beside = (
        fit(simulate(3, 21, seed=1, filter_m=filter_m, tablet_interval_s=every).fixes).visits
        for every in (None, 45)
    )
    apart_m = metres_between(pl.col("lat_right"), pl.col("lon_right"))
    same = alone.join(beside, on=["user", "start"]).filter(apart_m <= 50).height
    assert same > 0.95 * max(alone.height, beside.height)
