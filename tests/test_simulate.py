import polars as pl
import pytest

from wherenext.errors import InputError
from wherenext.places import PlaceSettings, observe, settle, summarise
from wherenext.simulate import simulate, simulate_checkins
from wherenext.tables import FRIENDS, VISITS

TOWN = simulate(people=8, days=21, seed=5)


def test_the_seed_decides_everything():
    assert simulate(8, 21, seed=5).fixes.equals(TOWN.fixes)
    assert not simulate(8, 21, seed=6).visits.equals(TOWN.visits)
    assert simulate_checkins(9, 500, 50, seed=1).equals(simulate_checkins(9, 500, 50, seed=1))


def test_the_truth_is_a_timetable_of_moves_with_no_work_at_weekends():
    assert (TOWN.visits.schema, TOWN.friends.schema) == (VISITS, FRIENDS)
    moved = (pl.col("start") > pl.col("end").shift()) & (pl.col("place") != pl.col("place").shift())
    assert TOWN.visits.select(moved.over("user").all()).item()
    assert TOWN.visits.filter(category="Office")["start"].dt.weekday().max() == 5


@pytest.mark.parametrize("method", ["stays", "tdado"])
def test_true_visits_and_places_are_recovered(method):
    settings = PlaceSettings(method)
    diary = settle(observe(TOWN.history, settings), settings)
    assert min(TOWN.score(diary.visits)) >= 0.95
    true_places = TOWN.visits.select("user", "place").n_unique()
    assert summarise(diary).height == pytest.approx(true_places, rel=0.03)


def test_the_score_counts_misses_and_inventions():
    astray = TOWN.visits[:10].with_columns(pl.col("lat") + 0.01)
    found = pl.concat([astray, TOWN.visits[10:40]])
    assert TOWN.score(found) == (30 / TOWN.visits.height, 0.75)


def test_fixes_written_to_parquet_are_the_same_fixes(tmp_path):
    assert pl.read_parquet(TOWN.write_fixes(tmp_path)).equals(TOWN.fixes)


def test_check_ins_are_sorted_and_skewed():
    checkins = simulate_checkins(200, 20_000, 3000)
    assert (checkins.schema, checkins.height) == (VISITS, 20_000)
    assert checkins.equals(checkins.sort("user", "start", maintain_order=True))
    for column in ("user", "place"):
        counts = checkins[column].unique_counts()
        assert counts.max() > 10 * counts.median()


def test_friends_share_more_places():
    friends = pl.DataFrame({"user": range(100), "friend": range(100, 200)}).cast(pl.String)

    def shared(checkins):
        pairs = checkins.select("user", "place").unique()
        return (
            pairs.join(friends, on="user")
            .join(pairs.rename({"user": "friend"}), on=["friend", "place"])
            .height
        )

    apart, together = (simulate_checkins(200, 20_000, 30_000, friends=f) for f in (None, friends))
    assert shared(together) > 2 * shared(apart)


def test_a_town_needs_people():
    with pytest.raises(InputError, match="people=0"):
        simulate(people=0)
