from datetime import timedelta

import polars as pl
import pytest
from making import MONDAY

import wherenext as wn
from wherenext import localtime
from wherenext.tables import NAMES

TOKYO_MIDNIGHT = MONDAY - timedelta(hours=9)
SPOTS = {"flat": (35.68, 139.70), "office": (35.69, 139.76), "gym": (35.681, 139.70)}
DAY = [("office", 9, 17), ("gym", 18, 19), ("flat", 20, 32)]


def days_of(user, days, first=0):
    """Stays in Tokyo, whose working hours are the night in UTC."""
    return pl.DataFrame(
        {
            "user": user,
            "place": place,
            "start": TOKYO_MIDNIGHT + timedelta(days=day, hours=start_h),
            "end": TOKYO_MIDNIGHT + timedelta(days=day, hours=end_h),
            "lat": SPOTS[place][0],
            "lon": SPOTS[place][1],
            "name": place.title(),
        }
        for day in range(first, first + days)
        for place, start_h, end_h in DAY
    )


def found(column, visits, names=()):
    places = wn.find_visits(
        visits, names=pl.DataFrame(names, NAMES, orient="row") if names else None
    )[1]
    return dict(places.select("place", column).drop_nulls().rows())


def test_home_and_work_follow_local_time():
    assert found("label", days_of("u", 5)) == {"flat": "home", "office": "work"}


def test_two_days_are_no_evidence():
    assert found("label", days_of("u", 2)) == {}


def test_days_off_are_not_working_days():
    assert found("label", days_of("u", 4, first=4)) == {"flat": "home"}


def test_the_table_of_all_places_has_only_labels_that_all_visitors_share():
    colleague = days_of("v", 1).filter(place="office")
    assert found("label", pl.concat([days_of("u", 5), colleague])) == {"flat": "home"}


def test_somebody_who_stays_in_has_no_workplace():
    assert found("label", days_of("u", 5).with_columns(place=pl.lit("flat"))) == {"flat": "home"}


def test_check_ins_need_no_zones(monkeypatch):
    monkeypatch.setattr(localtime, "zones_at", lambda *_: pytest.fail("A zone was looked up."))
    assert found("label", days_of("u", 5).drop("end")) == {}


def test_a_name_goes_to_the_nearest_place_in_reach():
    names = [("Pool", 35.6809, 139.70), ("Sauna", 35.6815, 139.70), ("Far", 35.69, 139.77)]
    expected = {"flat": "Flat", "gym": "Pool", "office": "Office"}
    assert found("name", days_of("u", 1), names) == expected


def test_names_without_coordinates_to_match():
    visits = days_of("u", 1).drop("lat", "lon", "name")
    assert found("name", visits, [("Pool", 35.68, 139.7)]) == {}


def test_a_name_reaches_each_persons_own_place():
    visits = pl.concat([days_of("u", 1), days_of("v", 1)]).drop("place", "name")
    named = found("name", visits, [("Tower", *SPOTS["office"])])
    assert sorted(place[0] for place in named) == ["u", "v"]


def labels(*visits, user="u"):
    listed = wn.fit(pl.concat(visits), "most-frequent").list_places(user)
    return dict(listed.drop_nulls("label")["label", "place"].rows())


def elsewhere(visits, **places):
    return visits.with_columns(pl.col("place").replace(places))


@pytest.mark.parametrize(("days", "home"), [(6, "flat"), (12, "house"), (115, "house")])
def test_a_new_home_takes_over_within_two_weeks(days, home):
    after = elsewhere(days_of("u", days, first=200), flat="house")
    assert labels(days_of("u", 200), after) == {"home": home, "work": "office"}


def test_a_move_to_another_city_shows_in_the_new_job():
    after = elsewhere(days_of("u", 14, first=70), flat="house", office="plant", gym="pool")
    weekdays = (pl.col("start") + timedelta(hours=9)).dt.weekday() <= 5
    after = after.filter(weekdays | (pl.col("place") != "plant"))
    assert labels(days_of("u", 70), after)["home"] == "house"


@pytest.mark.parametrize("days", [7, 14, 25])
def test_a_holiday_moves_nothing_even_soon_after_a_move(days):
    moved = elsewhere(days_of("u", 14, first=90), flat="house")
    away = elsewhere(days_of("u", days, first=104), flat="hotel", office="beach", gym="bar")
    assert labels(days_of("u", 104), away) == {"home": "flat", "work": "office"}
    assert labels(days_of("u", 90), moved, away[:42]) == {"home": "house", "work": "office"}


def test_each_member_of_a_household_has_it_as_home():
    guest = days_of("w", 1)
    for user in "uv":
        found = labels(days_of("u", 5), days_of("v", 5), guest, user=user)
        assert found == {"home": "flat", "work": "office"}


def test_a_station_where_many_pass_a_night_is_nobodys_home():
    others = [days_of(f"bike {number}", 1) for number in range(30)]
    assert labels(days_of("u", 5), *others) == {}
