"""The examples for researchers run as they are printed, and give the output that is shown."""

import re
import shlex
from pathlib import Path

import pytest
from running import run

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


@pytest.mark.parametrize("page", ["research.md", "evaluation.md", "models.md"])
def test_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, output = {"__name__": __name__}, ""
    making_the_town = blocks("research.md")[0]
    for kind, text in [making_the_town, *blocks(page)]:
        if kind == "python":
            exec(text, names)
            output = capsys.readouterr().out
        elif kind == "sh":
            for command in text.replace("\\\n", "").splitlines():
                output = run(*shlex.split(command, comments=True)[1:])
        else:
            assert text in output
