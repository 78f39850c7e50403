"""Times commands, and prints and keeps tables of results."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

RESULTS = Path(__file__).resolve().parent / "results"
WHERENEXT = Path(sys.executable).with_name("wherenext")


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    peak_mb: float
    finished: bool


def measure(*command: object) -> Cost:
    """Run a command, and return its times and peak resident memory. It may set itself an alarm."""
    with tempfile.TemporaryFile() as notes:
        began = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=notes, stderr=notes)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        timed_out = os.waitstatus_to_exitcode(status) == -signal.SIGALRM
        if status and not timed_out:
            notes.seek(0)
            sys.exit(notes.read().decode())
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_mb, not timed_out)


def show(name: str, table: pl.DataFrame) -> None:
    RESULTS.mkdir(exist_ok=True)
    table.write_csv(RESULTS / f"{name}.csv")
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_cols=-1,
        tbl_rows=-1,
        tbl_width_chars=200,
        float_precision=3,
        fmt_str_lengths=60,
    ):
        print(table, flush=True)
