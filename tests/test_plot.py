import numpy as np
import pytest
from making import sequence

import wherenext as wn

plot = pytest.importorskip("wherenext.plot", reason="matplotlib is not installed")

VISITS = sequence(
    "abac" * 10,
    name=[r"$\bad{$", None, r"$\bad{$", "Gym"] * 10,
    lat=[60.0, 60.1, 60.0, 60.2] * 10,
    lon=[10.0, 10.1, 10.0, 10.3] * 10,
)


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    figure = Figure()
    yield figure.add_subplot()
    figure.draw_without_rendering()


def test_places_of_a_person(ax):
    assert plot.places(wn.fit(VISITS, "markov-2"), "u", ax=ax) is ax
    assert ax.collections[0].get_offsets().tolist() == [[10, 60], [10.3, 60.2], [10.1, 60.1]]
    assert [text.get_text() for text in ax.texts] == [r"$\bad{$", "Gym", "b"]
    assert len(ax.lines) == 4
    assert ax.get_aspect() == pytest.approx(2, rel=0.01)


def test_a_table_of_places(ax):
    plot.places(wn.find_visits(VISITS)[1], labels=1, ax=ax)
    assert (len(ax.collections[0].get_offsets()), len(ax.texts), len(ax.lines)) == (3, 1, 0)


def test_decision_graph(ax):
    points = np.random.default_rng(0).normal(size=(200, 2)) + np.repeat([[0], [20]], 100, axis=0)
    clustering = wn.ADPC().fit(points)
    everything, centres = plot.decision_graph(clustering, ax=ax).collections
    assert len(everything.get_offsets()) == 200
    assert centres.get_offsets()[:, 1].tolist() == clustering.delta_[clustering.centers_].tolist()


def test_comparison(ax):
    evaluation = wn.evaluate(VISITS, "markov-2")
    plot.comparison(evaluation, ax=ax)
    models = [label.get_text() for label in ax.get_yticklabels()]
    drawn = dict(zip(models, ax.containers[0].datavalues, strict=True))
    assert drawn == dict(evaluation.scores.filter(targets="all")["model", "acc1"].rows())
    with pytest.raises(wn.InputError, match="acc1, acc5"):
        plot.comparison(evaluation, "accuracy")


def test_what_cannot_be_drawn_is_refused():
    predictor = wn.fit(sequence("ab"), "markov-2")
    for draw, message in [
        (lambda: plot.places(predictor), "no coordinates"),
        (lambda: plot.places(predictor, "nobody"), "no visit of"),
        (lambda: plot.places(VISITS), "not a table of places"),
        (lambda: plot.decision_graph(wn.ADPC()), "fit"),
    ]:
        with pytest.raises(wn.InputError, match=message):
            draw()
