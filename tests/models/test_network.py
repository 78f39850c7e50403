import numpy as np
import polars as pl
import pytest
from making import sequence

import wherenext as wn
from wherenext.models.ranker import descent
from wherenext.models.ranker.comparisons import REACH, Aspect, compare
from wherenext.models.ranker.inputs import LEVELS_A_UNIT, Inputs, Occasions, Scaling
from wherenext.models.ranker.network import Layers, Pass
from wherenext.models.ranker.trees import MISSING
from wherenext.signals import world
from wherenext.simulate import simulate


def made_up(choices, seed):
    """Return choices in which the occasion with the highest first aspect is always right."""
    random, outcomes, each = np.random.default_rng(seed), 4, 6
    features = random.normal(size=(choices * outcomes, 3)).astype(np.float32)
    features[:, 0] = np.log(1 / outcomes)
    outcome = random.integers(outcomes, size=(choices, each))
    aspects = random.integers(-40, 40, (choices, each, 2), np.int8)
    occasions = Occasions(np.full(choices, each), outcome.ravel(), aspects.reshape(-1, 2))
    starts = np.arange(choices + 1) * outcomes
    inputs = Inputs.of(features, starts, occasions, Scaling.of(features), outcomes + 1)
    return inputs, outcome[np.arange(choices), aspects[..., 0].argmax(axis=1)]


def test_the_gradients_equal_finite_differences():
    (inputs, chosen), random = made_up(7, 0), np.random.default_rng(1)
    layers = Layers(*(random.normal(0, 0.3, one.shape) for one in Layers.initial(inputs, random)))

    def loss(layers):
        odds = np.exp(inputs.start + Pass(layers, inputs).correction)
        return -np.log(odds[np.arange(7), chosen] / odds.sum(axis=1)).mean()

    run = Pass(layers, inputs)
    gradients = run.gradients(descent.error_of(inputs.start + run.correction, chosen))
    for name, layer in layers._asdict().items():
        nudge = random.normal(0, 1e-6, layer.shape)
        up, down = (loss(layers._replace(**{name: layer + sign * nudge})) for sign in (1, -1))
        assert (getattr(gradients, name) * nudge).sum() == pytest.approx((up - down) / 2, rel=1e-4)


def test_it_learns_which_occasions_count():
    inputs, chosen = made_up(3000, 2)
    _, layers = descent.train(inputs, chosen, np.arange(3000) < 100, 4)
    fresh, right = made_up(500, 3)
    commonest = [np.bincount(one).argmax() for one in fresh.occasions.outcome.reshape(500, -1)]
    best = (fresh.start + Pass(layers, fresh).correction).argmax(axis=1)
    assert np.mean(best == right) > np.mean(commonest == right) + 0.25


def test_the_weights_that_are_checked_have_not_read_the_held_out_choices():
    (inputs, chosen), is_held_out = made_up(400, 4), np.arange(400) < 80
    checked, final = descent.train(inputs, chosen, is_held_out, 2)
    others = descent.train(inputs, np.where(is_held_out, 0, chosen), is_held_out, 2)
    assert np.array_equal(checked.reading, others[0].reading)
    assert not np.array_equal(final.reading, others[1].reading)


def test_a_missing_feature_is_the_mean_and_a_wild_one_is_bounded():
    features = np.array([[0, 1], [0, 2], [0, 3], [0, MISSING], [0, 1e30]], np.float32)
    scaling = Scaling.of(features[:4])
    levels = Inputs.of(features, np.array([0, 5]), Occasions.none(1), scaling, 5).levels
    assert scaling.column.tolist() == [1]
    assert levels[0, 0, 0] < 0 < levels[0, 2, 0]
    assert levels[0, 3:, 0].tolist() == [0, levels[0, 2, 0]]


def occasions_after(places):
    """Return the place and the aspects of each occasion of a query for the last visit."""
    visits, ranker = wn.find_visits(sequence(places))[0], wn.Ranker()
    known = world.World(visits, world.Context(), ranker.needs)
    ranker.fit(wn.Training(known, np.arange(3), ["hidden"]))
    batch = known.replay(known.ask(np.array([len(places) - 1])))
    listed = ranker._stages["hidden"].shortlist(batch)
    found = compare(batch, listed)
    place = known.context.places.decode(batch.place[listed.candidate[found.outcome]])
    return pl.DataFrame(found.aspects / LEVELS_A_UNIT, list(Aspect.__members__)).with_columns(
        place=place
    )


def test_occasions_are_the_earlier_visits_latest_first():
    found = occasions_after("abcbbabz")
    assert "".join(found["place"]) == "babbcb"
    assert found["from_here"].to_list() == [0, 1, 1, 0, 1, 0]
    assert found["same_origin"].to_list() == [0, 0, 0, 0, 1, 0]
    assert found["is_repeat"].to_list() == [0, 0, 1, 0, 0, 0]
    assert found["then_here"].to_list() == [0, 1, 0, 1, 1, 0]


def test_occasions_are_bounded():
    found = occasions_after("xy" * 3 + "ab" * REACH + "z")
    assert set(found["place"]) == {"a", "b"}
    assert found.height < 100


@pytest.mark.parametrize("without", [(), ("precedent",), ("moment",)])
def test_a_network_is_saved_whole(tmp_path, without):
    ranker = wn.Ranker(max_trees=2, epochs=1, without=without)
    predictor = wn.fit(simulate(8, 40, seed=3).visits, ranker, modes="hidden")
    assert np.abs(predictor.model.weights["hidden_scoring"]).max() > 0
    predictor.save(tmp_path / "model.wherenext")
    assert wn.load(tmp_path / "model.wherenext").predict().equals(predictor.predict())


def test_no_epochs_is_no_network():
    ranker = wn.Ranker(max_trees=5, epochs=0)
    weights = wn.fit(simulate(8, 40, seed=3).visits, ranker, modes="hidden").model.weights
    assert "hidden_scoring" not in weights


def test_a_chunk_of_queries_may_have_no_candidate(monkeypatch):
    monkeypatch.setattr(world, "_SMALLEST_CHUNK", 800)
    monkeypatch.setattr(world, "_LARGEST_CHUNK", 800)
    places = np.random.default_rng(5).choice(list("abcdef"), 800).tolist()
    visits = pl.concat([sequence(places), sequence("q").with_columns(user=pl.lit("zz"))])
    predictor = wn.fit(visits, wn.Ranker(max_trees=1, epochs=1), modes="hidden")
    assert predictor.model.describe()["networks"] == 1
