from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.spatial import KDTree, distance
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from wherenext.errors import InputError
from wherenext.places import entropy, peaks
from wherenext.places.adpc import ADPC

LABELLED_SETS = Path(__file__).parents[3] / "shared" / "data" / "clustering"
BLOBS, BLOB_LABELS = datasets.make_blobs(300, centers=[(0, 0), (12, 0), (0, 12)], random_state=0)


@parametrize_with_checks([ADPC(), ADPC("paper")])
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("count", "dimensions"), [(2, 1), (50, 2), (400, 2), (200, 7)])
def test_density_and_delta_agree_with_brute_force(count, dimensions):
    points = np.random.default_rng(count).normal(size=(count, dimensions))
    apart, cutoff = distance.cdist(points, points), 0.4 * dimensions
    graph = entropy.graph_at(KDTree(points), cutoff)
    assert graph.density == pytest.approx(np.exp(-((apart / cutoff) ** 2)).sum(axis=1), rel=1e-5)
    fitted = ADPC().fit(points)
    for density, delta in [(graph.density, graph.delta), (fitted.density_, fitted.delta_)]:
        rank = peaks.ranks(density)
        expected = np.where(rank < rank[:, None], apart, np.inf).min(axis=1)
        expected[rank == 0] = apart[rank == 0].max()
        assert delta == pytest.approx(expected)


@pytest.mark.parametrize(
    ("points", "truth"),
    [
        (BLOBS, BLOB_LABELS),
        (BLOBS.repeat(20, axis=0), BLOB_LABELS.repeat(20)),
        datasets.make_moons(400, noise=0.05, random_state=0),
        datasets.make_circles(600, noise=0.04, factor=0.5, random_state=0),
        datasets.make_blobs(600, 12, centers=5, random_state=0),
        (np.random.default_rng(0).random((3000, 2)), np.zeros(3000)),
        (np.ones((30, 2)), np.zeros(30)),
    ],
    ids=["blobs", "copies", "moons", "circles", "12-d", "uniform", "one point"],
)
def test_the_default_finds_the_shapes(points, truth):
    assert adjusted_rand_score(truth, ADPC().fit_predict(points)) > 0.98


def test_order_and_units_do_not_matter():
    order = np.random.default_rng(0).permutation(len(BLOBS))
    assert (ADPC().fit_predict(BLOBS[order] * 1e6) == ADPC().fit_predict(BLOBS)[order]).all()


@pytest.mark.parametrize("assignment", ["denser", "centre"])
def test_plain_density_peaks_find_separate_blobs(assignment):
    fitted = ADPC("paper", n_clusters=3, cutoff_percent=2, assignment=assignment).fit(BLOBS)
    assert adjusted_rand_score(BLOB_LABELS, fitted.labels_) == 1
    assert fitted.labels_[fitted.centers_].tolist() == [0, 1, 2]


def test_the_paper_takes_the_cutoff_of_least_entropy():
    fitted = ADPC("paper").fit(BLOBS)
    assert fitted.cutoff_ == fitted.entropy_curve_.cutoff[fitted.entropy_curve_.entropy.argmin()]


def test_the_trend_is_worked_as_by_hand():
    # Above the mean of 0.18 the trends are 1 * 0.1/0.1, 2 * 0.1/0.55 and 3 * 0.55/0.08.
    gamma = np.array([1, 0.9, 0.8, 0.25, 0.17, *np.linspace(0.05, 0.01, 15)])
    points = np.array([0, 10, 10.5, *range(20, 37)])[:, None]
    assert entropy.centres_by_trend(points, gamma, cutoff=0.1).tolist() == [0, 1, 2]
    assert entropy.centres_by_trend(points, gamma, cutoff=1).tolist() == [0, 1]


@pytest.mark.parametrize("count", [1, 2, 7])
def test_the_number_of_clusters_can_be_given(count):
    assert len(set(ADPC(n_clusters=count).fit_predict(BLOBS))) == count


@pytest.mark.parametrize(
    "wrong", [{"selection": "x"}, {"assignment": "x"}, {"n_clusters": 0}, {"cutoff_percent": 2}]
)
def test_settings_are_checked(wrong):
    with pytest.raises(InputError):
        ADPC(**wrong).fit(BLOBS)


def test_the_papers_quadratic_steps_refuse_a_large_input():
    with pytest.raises(InputError, match="at most 20,000"):
        ADPC("paper").fit(np.zeros((20_001, 2)))


@pytest.mark.skipif(not LABELLED_SETS.exists(), reason="the labelled sets are not distributed")
@pytest.mark.parametrize("name", ["aggregation", "flame", "r15", "jain"])
def test_the_default_on_labelled_sets(name):
    table = pl.read_csv(LABELLED_SETS / f"{name}.csv", infer_schema_length=None)
    assert adjusted_rand_score(table["label"], ADPC().fit_predict(table["x", "y"])) > 0.95
