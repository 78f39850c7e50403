"""MDC-MCM's five rivals against cases worked by hand, or against their formulas written densely."""

import math

import numpy as np
import polars as pl
import pytest
from models.check_ins import EAST_KM, Case, check_ins
from pytest import approx

import wherenext as wn
from wherenext.models.rivals.sparse_rows import Rows

RIVALS = [wn.Sti, wn.Usg, wn.Fmc, wn.Amc, wn.Lore]
#: The person asked about starts on Tuesday, when the others' places are on offer.
TUESDAY = [30, 31, 32, 33]


def relative(values: dict[str, float]) -> dict[str, float]:
    return {place: value / max(values.values()) for place, value in values.items()}


def test_amc_averages_pooled_transitions_with_decay():
    # a -> b twice and c once; b -> c. The step from b to d took over a day.
    others = check_ins("u", "abc"), check_ins("v", "ac"), check_ins("w", "bd", [-30, 0])
    case = Case(wn.Amc(), *others, check_ins("z", "ab" + "a", TUESDAY[:3]))
    older = 2**-0.05
    expected = {
        "a": 0,
        "b": older * 2 / 3 / (1 + older),
        "c": (older / 3 + 1) / (1 + older),
        "d": 0,
    }
    assert case.term("slow_decay") == approx(expected)


def test_in_amc_a_place_never_left_returns_to_itself():
    weekly = check_ins("u", "aab" + "b", [0, 168, 336, 504])
    weights = 2 ** (-0.05 * np.array([2, 1, 0]))
    expected = {"a": weights[:2].sum() / weights.sum(), "b": 1 / weights.sum()}
    assert Case(wn.Amc(), weekly).term("slow_decay") == approx(expected)


@pytest.mark.parametrize(("hour", "expected"), [(47, {"c": 0, "a": 1}), (48, {"c": 1, "a": 0})])
def test_other_people_count_from_the_next_utc_midnight(hour, expected):
    predictor = wn.fit(check_ins("u", "cd"), wn.Amc(), min_people=1)
    predictor.update(pl.concat([check_ins("v", "ac", [30, 31]), check_ins("z", "a", [hour])]))
    chances = dict(predictor.predict("z", top=9)["place", "probability"].rows())
    assert {place: chances[place] for place in expected} == expected


@pytest.mark.parametrize("prefix", ["", "u:"], ids=["shared", "personal"])
@pytest.mark.parametrize("rival", [wn.Sti, wn.Usg, wn.Amc, wn.Lore])
def test_a_persons_own_visits_count_at_once_and_only_once(rival, prefix):
    def terms(hours):
        visits = check_ins("u", "abacab" + "a", hours).with_columns(place=prefix + pl.col("place"))
        case = Case(rival(coefficients=rival().untuned), visits)
        names = {"slow_decay", "popularity", "neighbours"} & rival().untuned.keys()
        return [value for name in sorted(names) for value in case.term(name).values()]

    assert terms(list(range(21, 28))) == approx(terms(list(range(7))))  # midnight, and none


@pytest.mark.parametrize(
    ("rival", "term"),
    [
        (wn.Usg, "neighbours"),
        (wn.Sti, "neighbours"),
        (wn.Sti, "hourly_popularity"),
        (wn.Lore, "friends"),
        (wn.Lore, "popularity"),
    ],
)
def test_visits_after_the_fit_count(rival, term):
    def of_d(later):
        people = (
            check_ins("u", "ab" + later, [0, 1, 29]),
            check_ins("v", "dc"),
            check_ins("z", "abaa", [0, 1, 53, 54]),
        )
        model = rival(coefficients=rival().untuned)
        return Case(model, *people, friends="zu", trained_h=24).term(term)["d"]

    assert of_d("d") > of_d("c")


@pytest.mark.parametrize("rival", [wn.Sti, wn.Usg, wn.Amc, wn.Lore])
def test_weights_with_frozen_counts_are_learned_again(rival, tmp_path, caplog):
    predictor = wn.fit(check_ins("u", "abcab"), rival())
    expected = predictor.predict()
    predictor.model.weights["transitions_starts"] = np.zeros(1, np.int64)
    predictor.save(tmp_path / "model")
    assert wn.load(tmp_path / "model").predict().equals(expected)
    assert "frozen counts" in caplog.text


def test_usg_terms():
    people = check_ins("u", "abc"), check_ins("v", "ad"), check_ins("z", "ab" + "a", TUESDAY[:3])
    case = Case(wn.Usg(), *people, friends="zu zv uv")
    with_u, with_v = 2 / math.sqrt(6), 1 / 2
    votes = {"a": 1 + with_u + with_v, "b": 1 + with_u, "c": with_u, "d": with_v}
    assert case.term("neighbours") == approx(relative(votes))

    with_u, with_v = 0.05 / 3 + 0.95 * 2 / 3, 0.05 / 3 + 0.95 / 3
    votes = {"a": with_u + with_v, "b": with_u, "c": with_u, "d": with_v}
    assert case.term("friends") == approx(relative(votes))

    exponent = 1 + 4 / math.log(2 * 3 * 8 * 2)
    products = {"a": 1 * 2, "b": 2 * 1, "c": 4 * 3, "d": 8 * 7}
    law = {place: product**-exponent for place, product in products.items()}
    assert case.term("distance") == approx(relative(law))


def test_sti_agrees_with_its_dense_formulas():
    histories = {
        "u": ("aabc", [8, 9, 12, 20]),
        "v": ("adbd", [9, 12, 20, 21]),
        "z": ("abb", [32, 36, 44]),
    }
    seen = np.zeros((3, 24, 4))
    for person, (places, hours) in enumerate(histories.values()):
        seen[person, np.array(hours) % 24, ["abcd".index(place) for place in places]] = 1
    likeness = np.einsum("utl,usl->ts", seen, seen) / 3  # each slot holds one place at most
    np.fill_diagonal(likeness, 1)
    smoothed = likeness / likeness.sum(axis=1, keepdims=True) @ seen
    unit = smoothed / np.linalg.norm(smoothed, axis=(1, 2), keepdims=True)
    votes = np.einsum("vtl,tl,s,vsp->p", unit, unit[2], likeness[9], smoothed)

    people = [check_ins(user, *history) for user, history in histories.items()]
    case = Case(wn.Sti(), *people, check_ins("z", "a", [57]))
    expected = dict(zip("abcd", (votes - votes.min()) / np.ptp(votes), strict=True))
    assert case.term("neighbours", "given") == approx(expected)
    assert case.term("hourly_popularity", "given") == {"a": 1, "b": 0, "c": 0, "d": 0}


def test_lore_multiplies_its_factors():
    people = check_ins("u", "bbc"), check_ins("v", "ddb"), check_ins("z", "aab" + "a", TUESDAY)
    case = Case(wn.Lore(wn.Lore().untuned), *people, friends="zu zv")
    bandwidth = math.sqrt(2 / 9 / 2) * 3 ** (-1 / 6)  # the variance is 2/9, over two axes

    def bump(km: float) -> float:
        return math.exp(-((km / bandwidth) ** 2) / 2)

    factors = {
        "distance": {
            place: 2 * bump(EAST_KM[place]) + bump(EAST_KM[place] - 1) for place in "abcd"
        },
        "friends": {
            "a": 0,
            "b": 2 * 7 / 8 + 1 / 8,
            "c": 7 / 8,
            "d": 2 / 8,
        },  # homes at 1 and 7 km
        "popularity": {"a": 2, "b": 4, "c": 1, "d": 2},
    }
    for name, factor in factors.items():
        found = {place: math.exp(log) for place, log in case.term(name).items()}
        assert found == approx(relative(factor), abs=2e-4)
    logs = [case.term(name) for name in ("slow_decay", *factors)]
    product = {place: math.exp(sum(log[place] for log in logs)) for place in "abcd"}
    assert case.term("score") == approx(relative(product))


def test_fmc_learns_other_peoples_sequences_within_a_region():
    others = [check_ins(user, "abcd" * 5 + "be") for user in "uvw"]
    case = Case(wn.Fmc(), *others, check_ins("z", "ab" + "a", TUESDAY[:3]))
    scores = case.term("score")
    assert max(scores, key=scores.get) == "c"
    assert case.term("distance") == {"a": 0, "b": 0, "c": 0, "d": 0, "e": -1}


@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize("has_coordinates", [True, False])
def test_people_and_places_newer_than_the_fit_are_ranked(rival, has_coordinates):
    earlier, later = check_ins("u", "abcab"), check_ins("a", "ded", TUESDAY[:3])
    if not has_coordinates:
        earlier, later = earlier.drop("lat", "lon"), later.drop("lat", "lon")
    predictor = wn.fit(earlier, rival())
    predictor.update(later)
    listed = predictor.predict(top=10).filter(user="a")
    assert {"d", "e"} <= set(listed["place"])
    assert listed["probability"].sum() == approx(1)


@pytest.mark.parametrize("rival", RIVALS)
def test_forgetting_a_person_leaves_nothing_of_where_they_went(rival):
    others = check_ins("v", "abcabc"), check_ins("z", "abca", TUESDAY)
    fixed = rival(coefficients=rival().untuned)
    kept = []
    for places in ("abcbab", "abccca"):
        predictor = wn.fit(pl.concat([check_ins("u", places), *others]), fixed)
        predictor.forget("u")
        kept.append(predictor.model.weights)
    np.testing.assert_equal(*kept)


def test_strongest_breaks_ties_by_column():
    rows = Rows(np.array([0, 4, 5]), np.array([7, 2, 5, 3, 9]), np.array([1.0, 1, 2, 1, 1]))
    kept = rows.strongest(2)
    assert (kept.starts.tolist(), kept.column.tolist()) == ([0, 2, 3], [2, 5, 9])


@pytest.mark.parametrize("rival", RIVALS)
def test_the_numbering_of_places_changes_no_score(rival):
    people = check_ins("u", "bdbdc"), check_ins("v", "cadca"), check_ins("z", "abab", TUESDAY)
    forwards, backwards = (
        Case(rival(), *people, friends="zu zv", numbering=order).term("score")
        for order in ("abcd", "dcba")
    )
    assert forwards == approx(backwards)
