from contextlib import closing
from datetime import UTC, datetime

import polars as pl
import pytest

import wherenext as wn
from wherenext.cli.modelling import forget
from wherenext.prediction import journal, storage
from wherenext.tables import VISITS, conform


def visit(user, day):
    start = datetime(2025, 3, day, tzinfo=UTC)
    return conform(pl.DataFrame({"user": user, "place": f"p{day}", "start": [start]}), VISITS)


def fit(path):
    wn.fit(pl.concat(visit("ann", day) for day in (1, 2, 3)), "markov-1").save(path, replace=True)


def acknowledge(path, rows):
    with closing(journal.Journal(path)) as events:
        events.append(storage.read(path).manifest["edition"], rows)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.wherenext"
    fit(path)
    acknowledge(path, visit("bob", 4))
    return path


def test_loading_sees_the_journal_and_saving_folds_it(path):
    predictor = wn.load(path)
    assert predictor.users == ["ann", "bob"]
    predictor.save(path)
    assert not journal.pending(path)
    assert wn.load(path).users == ["ann", "bob"]


def test_saving_elsewhere_leaves_the_journal(path):
    wn.load(path).save(copy := path.with_name("copy.wherenext"))
    assert wn.load(copy).users == wn.load(path).users == ["ann", "bob"]
    assert not journal.path_of(copy).exists()


def test_saving_refuses_to_lose_a_later_event(path):
    predictor = wn.load(path)
    predictor.save(path)
    acknowledge(path, visit("cy", 5))
    with pytest.raises(wn.InputError, match="has changed"):
        predictor.save(path)
    assert wn.load(path).users == ["ann", "bob", "cy"]


@pytest.mark.parametrize("write", [fit, lambda path: forget(path, "bob")])
def test_a_journal_that_a_crash_left_brings_nobody_back(path, write, monkeypatch):
    monkeypatch.setattr(journal, "clear", lambda path: None)
    write(path)
    assert journal.pending(path)
    assert wn.load(path).users == ["ann"]


def test_a_damaged_journal_is_reported(path):
    journal.path_of(path).write_bytes(b"not a database" * 100)
    with pytest.raises(wn.ModelFileError, match="move it away"):
        wn.load(path)
