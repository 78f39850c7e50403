from datetime import timedelta

import polars as pl
import pytest
from making import MONDAY

import wherenext as wn
from wherenext import localtime
from wherenext.labels import label_places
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
    visits, places = wn.find_visits(visits)
    places = label_places(visits, places.drop("label"), pl.DataFrame(names, NAMES, orient="row"))
    return dict(places.select("place", column).drop_nulls().rows())


def test_home_and_work_follow_local_time():
    assert found("label", days_of("u", 5)) == {"flat": "home", "office": "work"}


def test_two_days_are_no_evidence():
    assert found("label", days_of("u", 2)) == {}


def test_days_off_are_not_working_days():
    assert found("label", days_of("u", 4, first=4)) == {"flat": "home"}


def test_a_shared_place_has_no_label():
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
