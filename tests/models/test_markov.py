import math

import numpy as np
import pytest
from making import chances, sequence

import wherenext as wn
from wherenext.models.adaboost_markov import boost

# After "a" came b, c, b; after "ca" came b; after "aca" came b.
VISITS = sequence("abacabca")


def test_baselines():
    assert chances(wn.fit(VISITS, "repeat-last")) == {"a": 1, "b": 0, "c": 0}
    assert chances(wn.fit(VISITS, "most-frequent")) == {"a": 0.5, "b": 0.25, "c": 0.25}


def test_a_chain_counts_what_followed_its_context():
    assert chances(wn.fit(VISITS, "markov-1")) == pytest.approx({"b": 2 / 3, "c": 1 / 3, "a": 0})
    assert chances(wn.fit(VISITS, "markov-2"))["b"] == 1


def test_an_unseen_context_falls_back_to_frequency():
    assert chances(wn.fit(VISITS, "markov-3")) == chances(wn.fit(VISITS, "most-frequent"))


def test_equal_markov_averages_only_the_orders_that_match():
    assert chances(wn.fit(VISITS, "equal-markov"))["b"] == pytest.approx((2 / 3 + 1) / 2)


def test_moves_only_backs_off_to_frequency():
    assert chances(wn.fit(sequence("bbcaa"), "repeat-last"), moves_only=True) == pytest.approx(
        {"b": 2 / 3, "c": 1 / 3}
    )


def test_steps_follow_the_chain():
    table = wn.fit(sequence("abcabcabca"), "adaboost-markov").predict(top=1, steps=3)
    assert table.select("place", "probability").rows() == [("b", 1), ("c", 1), ("a", 1)]


def test_boosting_by_hand():
    missed = np.array([[True, True, True, False], [False, False, False, True]])
    alpha = boost(missed, np.zeros(4, np.int64), np.array([7]))
    # Order 1: e = 3/4, so alpha = log(6/3). Its misses double, leaving order 2 with e = 1/7.
    assert alpha[0] == pytest.approx([math.log(2), math.log(36)])


def test_boosting_survives_no_error_and_no_hit():
    alpha = boost(np.array([[False] * 4, [True] * 4]), np.zeros(4, np.int64), np.array([3]))
    assert 0 < alpha[0, 0] < math.inf
    assert alpha[0, 1] == 0


@pytest.mark.parametrize("name", ["markov-0", "markov-99", "markof", "ranker:colour=1"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(wn.InputError):
        wn.fit(VISITS, name)
