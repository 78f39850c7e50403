import math

import numpy as np
import pytest

from wherenext.report.predictability import fano_bound, lempel_ziv_bits, measure


def test_lempel_ziv_by_hand():
    # The shortest unseen runs are a, b, abc, bc and c.
    assert lempel_ziv_bits("ababc") == pytest.approx(5 * math.log2(5) / (1 + 1 + 3 + 2 + 1))


def test_random_places_have_their_entropy_and_a_cycle_has_almost_none():
    random = measure(np.random.default_rng(0).integers(4, size=3000).tolist())
    cycle = measure("abcd" * 750)
    assert random.sequence_bits == pytest.approx(2, abs=0.15)
    assert cycle.frequency_bits == cycle.random_bits == 2
    assert cycle.sequence_bits < 0.1
    assert random.bound < 0.5 < 0.99 < cycle.bound


@pytest.mark.parametrize(
    ("bits", "places", "bound"),
    [(0, 5, 1), (2, 4, 0.25), (9, 4, 0.25), (1.5, 3, 0.5), (0.469, 2, 0.9)],
)
def test_fano_bound(bits, places, bound):
    assert fano_bound(bits, places) == pytest.approx(bound, abs=1e-3)


def test_one_place_is_certain_and_few_visits_say_nothing():
    assert measure("a" * 60).bound == 1
    assert measure("ab" * 20) is None
