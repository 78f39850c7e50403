import json
import re
import subprocess
import sys

import polars as pl
import pytest

from wherenext.cli import app, main
from wherenext.simulate import simulate

FIXES = simulate(2, 14, seed=1, interval_s=120).fixes.with_columns(user="00" + pl.col("user"))
MIDDLE = FIXES["time"].median()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FIXES.filter(pl.col("time") < MIDDLE).write_csv("early.csv")
    FIXES.filter(pl.col("time") >= MIDDLE).write_csv("late.csv")

    def run(command, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.out if status == 0 else printed.err

    return run


def test_from_fixes_to_a_living_model(run):
    run("fit early.csv -o model")
    before = json.loads(run("predict model --json --top 1"))
    run("update model late.csv")
    after = json.loads(run("predict model --json --top 1"))
    assert [row["user"] for row in after] == ["000", "001"]
    assert after[0]["as_of"] > before[0]["as_of"]
    assert "none of these" in run("predict model --user 000 --explain --steps 2")
    assert "at home already" in run("predict model --user 000 --place home --within 1h30m")
    assert "to reach" in run("predict model --user 000 --place work --within 1h30m")
    assert "anybody at home" in run("whereabouts model --place home --hours 3")
    assert "work" in run("whereabouts model --user 001 --every 1h")
    run("forget model 000")
    assert "000" in run("predict model --user 000", status=2)


def test_an_earlier_now_is_not_fitted_on_the_future(run):
    asking = f"--json --now {FIXES.filter(pl.col('time') < MIDDLE)['time'].max().isoformat()}"
    assert run(f"predict early.csv late.csv {asking}") == run(f"predict early.csv {asking}")


def test_tables(run):
    run("convert early.csv late.csv -o fixes.parquet")
    assert pl.read_parquet("fixes.parquet").height == FIXES.height
    run("visits fixes.parquet -o visits.csv --places-out places.csv --split 0.8 --min-stay 10m")
    visits, places = pl.read_csv("visits.csv"), pl.read_csv("places.csv")
    assert set(visits["place"]) == set(places["place"])
    assert {"train", "test"} <= set(visits["role"])


def test_evaluate(run):
    result = json.loads(run("evaluate early.csv late.csv --model markov-2,equal-markov --json"))
    assert {"markov-2", "equal-markov"} < {row["model"] for row in result["scores"]}
    assert "Moves only" in run("evaluate early.csv --live --predictions lists.csv")
    assert "ranker" in run("evaluate early.csv --score lists.csv")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict absent.csv", "absent.csv"),
        ("visits early.csv -o early.csv", "replace"),
        ("fit early.csv -o early.csv", "replace"),
        ("visits . -o early.csv", "replace"),
        ("predict early.csv --names late.csv -o late.csv", "replace"),
        ("predict early.csv --model equal-markov:max_order=2.5", "whole number"),
        ("fit early.csv -o late.csv", "not a model"),
        ("visits early.csv -o visits.csv --min-stay 5", "unit"),
        ("visits early.csv -o visits.csv --min-stay 90d", "no visit"),
        ("predict early.csv --top 0", "--top"),
        ("predict early.csv --country XX", "holidays"),
        ("predict early.csv --place home", "--within"),
        ("update early.csv late.csv", "not a wherenext model"),
    ],
)
def test_bad_input_gets_one_message(run, command, cause):
    assert cause in run(command, status=2).splitlines()[-1]


@pytest.mark.parametrize(
    "command", ["", *(one.callback.__name__ for one in app.registered_commands)]
)
def test_help_names_no_python_type(run, command):
    assert not re.findall(r"<\w[^ ]*>|[{}]", run(f"{command} --help"))


def test_help_imports_no_numeric_library():
    command = [sys.executable, "-X", "importtime", "-m", "wherenext", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--friends" in done.stdout
    assert not imported & {"numpy", "polars", "numba", "scipy", "lightgbm"}
