"""LLM-Mob's splits, and trackintel's ids."""

import pandas as pd
import pytest

import wherenext as wn

STAYS = "id,user_id,location_id,duration,start_day,end_day,start_min,end_min,weekday\n"
CHECKINS = "id,user_id,location_id,latitude,longitude,start_day,start_min,weekday\n"


def stays(*days):
    """Day 0 is a Thursday."""
    rows = (f"{day},7,{day % 2 + 1},30.0,{day},{day},60,90,{(day + 3) % 7}\n" for day in days)
    return STAYS + "".join(rows)


def test_llm_mob_has_its_roles_and_its_target_rule(tmp_path):
    parts = {"train": (0, 1), "valid": (5,), "test": (10, 11, 12, 16, 17, 19, 30)}
    for part, days in parts.items():
        (tmp_path / f"geolife_{part}.csv").write_text(stays(*days))
    visits = wn.find_visits(tmp_path)[0]
    assert visits["role"].to_list()[:4] == ["train", "train", "valid", "history"]
    assert visits.filter(role="test")["visit"].to_list() == ["17", "19"]
    first = visits.row(0, named=True)
    assert (first["place"], f"{first['start']:%a %H:%M}{first['end']:-%H:%M}") == (
        "7:1",
        "Thu 01:00-01:30",
    )


def test_llm_mob_keeps_the_order_and_the_repeats_of_one_minute(tmp_path):
    rows = "".join(f"{n},1,{place},0.2,-0.1,0,600,1\n" for n, place in enumerate("9929"))
    (tmp_path / "foursquare_train.csv").write_text(CHECKINS + rows)
    visits = wn.find_visits(tmp_path)[0]
    assert visits["place"].to_list() == ["1:9", "1:9", "1:2", "1:9"]
    assert visits["lat"].count() == 0
    (tmp_path / "geolife_train.csv").write_text(stays(0))
    with pytest.raises(wn.InputError, match="one folder at a time"):
        wn.read(tmp_path)


def test_llm_mob_names_a_bad_line(tmp_path):
    (tmp_path / "geolife_test.csv").write_text(stays(1) + "2,7,1,30.0,,2,60,90,5\n")
    with pytest.raises(wn.InputError, match="line 3: start_day"):
        wn.read(tmp_path)


@pytest.mark.parametrize("as_file", [False, True])
def test_results_join_back_to_trackintel_staypoints(as_file, tmp_path):
    start = pd.date_range("2024-03-04", periods=20, freq="h", tz="Europe/Zurich")
    columns = {"user_id": 1, "started_at": start, "finished_at": start + pd.Timedelta("1h")}
    columns |= {"location_id": [4.0, 4.0, None, 5.0] * 5, "geom": "POINT (8.5 47.4)"}
    staypoints = pd.DataFrame(columns, pd.RangeIndex(140, 100, -2, name="id"))
    staypoints.to_csv(tmp_path / "staypoints.csv")
    evaluation = wn.evaluate(tmp_path / "staypoints.csv" if as_file else staypoints, [])
    lists = evaluation.predictions.to_pandas().astype({"visit": int})
    joined = lists.join(staypoints, on="visit", how="inner")
    assert len(joined) == len(lists) and joined["visit"].nunique() == 4
    assert (joined["start"] == joined["started_at"]).all()
    located = joined.dropna(subset="location_id")
    assert (located["actual"].astype(float) == located["location_id"]).all()
