"""The home service's walk-through runs as it is printed, and gives the output that is shown."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import wherenext as wn

PAGE = Path(__file__).parents[2] / "docs" / "home.md"


@pytest.mark.skipif(not all(map(shutil.which, ("bash", "curl"))), reason="needs bash and curl")
def test_the_walk_through_runs(tmp_path):
    section = PAGE.read_text().partition("## Try it")[2].partition("\n## ")[0]
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", section, re.M | re.S)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = "echo\n".join(text for kind, text in blocks if kind == "sh") + "wait"
    script = script.replace("--create", f"--create --port {port}").replace(":8000", f":{port}")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "no_proxy": "localhost"},
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as shell:
        try:
            assert shell.wait(300) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        alive, *replies = map(json.loads, shell.stdout.read().split())

    assert alive == {"status": "ok"}
    shown = [json.loads(text) for kind, text in blocks if kind == "json"]
    assert replies == [pytest.approx(one, abs=0.15) for one in shown]
    assert wn.load(tmp_path / "home.wherenext").visit_count == 0
