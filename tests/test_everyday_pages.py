"""The walk-through, and the example that opens each page, run as printed and say what is shown."""

import re
import shlex
from pathlib import Path

from running import run
from test_research_pages import blocks

OPENINGS = ["formats", "places", "naming", "report", "flow", "clustering", "privacy"]


def shell(command):
    program, *words = shlex.split(command, comments=True)
    return run(*words) if program == "wherenext" else Path(words[-1]).read_text()


def outputs(page, capsys):
    """Run a page's blocks, and yield each output that it shows with the real one."""
    names, output = {"__name__": __name__}, ""
    for kind, text in blocks(f"{page}.md"):
        if kind == "python":
            exec(text, names)
            output = capsys.readouterr().out
        elif kind == "sh":
            *_, output = map(shell, text.splitlines())
            if page == "report":  # its output is a picture
                yield "Where next: me", Path("report.html").read_text()
        elif kind == "csv":
            Path("log.csv").write_text(text)
        else:
            yield text.removesuffix("...\n"), output


def words(text):
    return " ".join(text.split())


def test_the_walk_through_and_the_openings(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for shown, real in outputs("history", capsys):
        # The ranker's last digits differ between processors.
        assert re.sub(r"\d+", "#", words(shown)) in re.sub(r"\d+", "#", words(real))
    for page in OPENINGS:
        shown, real = next(outputs(page, capsys))
        assert shown.strip()
        assert words(shown) in words(real), page
