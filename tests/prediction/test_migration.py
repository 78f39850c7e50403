"""Files of every kind that release 0.1 wrote open whole, with the answers that it gave.

They hold two simulated people's fixes and twelve people's check-ins. Never write them again.
"""

import json
import logging
import shutil
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pytest

import wherenext as wn

KINDS = Path(__file__).with_name("released") / "kinds"
ANSWERS = json.loads((KINDS / "answers.json").read_text())


@dataclass
class Markov(wn.Model):
    """It has the name of a built-in model."""

    def score(self, batch):
        return 1 / batch["visits"]


@dataclass
class MoreTerms(wn.MdcMcm):
    @property
    def untuned(self):
        return super().untuned | {"stay": 0.0}

    def terms(self, batch):
        return [*super().terms(batch), batch["is_current"]]


@dataclass
class Learns(wn.Model):
    """Its weights include `is_present`, as those of the tuned models do."""

    def score(self, batch):
        return self.weights["place_n"][batch.place.clip(0, len(self.weights["place_n"]) - 1)]


CLASSES = {"own-markov": Markov, "own-terms": MoreTerms, "own-weights": Learns}


@pytest.fixture
def kinds(tmp_path):
    return shutil.copytree(KINDS, tmp_path / "kinds")


@pytest.mark.parametrize("kind", sorted(ANSWERS.keys() - {"ranker-without-moment"}))
def test_a_file_gives_its_answers_and_again_once_it_is_saved(kind, kinds, caplog):
    path, expected = kinds / f"{kind}.wherenext", ANSWERS[kind]
    for _ in range(2):
        with wn.editing(path, CLASSES.get(kind)) as predictor:
            predictor.inform(min_people=1)  # format 1 offered a place after one visitor
            visits = predictor.visits
            at = visits["start"].max() + timedelta(hours=5) if "given" in kind else None
            table = predictor.predict(top=1, at=at)
        assert dict(visits.group_by("user").len().rows()) == expected["visits"]
        assert table["place"].to_list() == expected["place"]
        assert table["probability"].to_list() == pytest.approx(expected["probability"], abs=1e-3)
    assert "learned again" not in caplog.text


def test_a_ranker_that_read_what_it_was_to_leave_out_is_refitted(kinds, caplog):
    path = kinds / "ranker-without-moment.wherenext"
    with caplog.at_level(logging.WARNING, "wherenext"), wn.editing(path) as predictor:
        assert predictor.visits.height == sum(ANSWERS[path.stem]["visits"].values())
    assert "history" not in wn.load(path).model.weights["features"]
    assert caplog.text.count("learned again") == 1


def test_a_users_own_model_is_not_taken_for_the_built_in_one(kinds):
    with pytest.raises(wn.ModelFileError, match="model=Markov"):
        wn.load(kinds / "own-markov.wherenext")


def test_an_acknowledged_visit_to_anothers_place_is_kept_apart_from_it(kinds):
    [place] = wn.load(kinds / "claim.wherenext").answer("late")["places"]
    assert (place["place"], place["lat"]) == ("late:p0:1", None)


def test_no_fit_replaces_a_file_whose_past_is_unknown(kinds):
    path = kinds / "mdc-mcm-communities.wherenext"
    with pytest.raises(wn.InputError, match="Refit it"):
        wn.fit(wn.read(path), "markov-1").save(path)


def test_an_old_ranker_learns_the_newer_ways_of_asking_in_a_refit(kinds):
    predictor = wn.load(kinds / "ranker-with-journal.wherenext")
    predictor.refit()
    assert predictor.whereabouts("p1", hours=2, top=1).height == 4
