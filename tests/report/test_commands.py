import json
from pathlib import Path

import pytest
from making import sequence

import wherenext as wn
from wherenext.cli import main
from wherenext.report import demo


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, small in (("PEOPLE", 5), ("DAYS", 10), ("TREES", 5)):
        monkeypatch.setattr(demo, name, small)
    wn.fit(sequence("abab", "007"), "markov-2").save("model")

    def run(*arguments, status=0):
        with pytest.raises(SystemExit, match=str(status)):
            main(list(arguments))
        return "".join(capsys.readouterr())

    return run


def test_report(run):
    assert "'007'" in run("report", "model", "-o", "a.html", "--tiles", "http://maps/{z}/{x}/{y}")
    assert "<bdi>007</bdi>" in Path("a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o a.html --user 7", "no visit of '7'"),
        ("-o model", "would replace"),
        ("-o a.pdf", "End its name in .html"),
        ("-o missing/a.html", "no folder"),
        ("-o a.html --tiles https://{s}.maps/{z}/{x}/{y}", "tile address"),
        ("-o a.html --tiles https://maps/0.png", "tile address"),
    ],
)
def test_report_refuses(run, arguments, message):
    assert message in run("report", "model", *arguments.split(), status=2)
    assert not Path("a.html").exists()


def test_demo_runs_everything_and_replaces_only_its_own_files(run):
    folder = Path("wherenext-demo")
    printed = run("demo")
    assert "simulated" in printed and printed.count("Open the report") == 1
    assert {path.name for path in folder.iterdir()} == {*demo.FILES, demo.RECEIPT}
    assert "Simulated data" in (folder / demo.REPORT).read_text("utf-8")
    best = json.loads((folder / "evaluation.json").read_bytes())["scores"][0]
    assert f"{100 * best['acc1']:.1f}" in printed
    assert len(wn.load(folder / demo.MODEL).users) == 5

    (folder / "notes.txt").write_text("mine")
    run("demo")
    (folder / "visits.csv").write_text("mine")
    assert "visits.csv" in run("demo", status=2)
    assert (folder / "visits.csv").read_text() == (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", [demo.REPORT, demo.RECEIPT])
def test_demo_leaves_a_strangers_file_alone(run, name):
    Path(name).write_text("mine")
    assert "did not write" in run("demo", "--out", ".", status=2)
    assert Path(name).read_text() == "mine" and not Path(demo.MODEL).exists()
    assert "not a folder" in run("demo", "--out", name, status=2)
