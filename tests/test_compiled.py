import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wherenext
from wherenext import execution
from wherenext.compiled import allocating, inner, kernel
from wherenext.places.cleaning import Trace

FIELDS = """
from typing import NamedTuple

class Spot(NamedTuple):
    {}: float
    {}: float
"""
KERNEL = """
from wherenext.compiled import kernel

@kernel
def latitude(spot):
    return spot.lat
"""
PROGRAM = """
from wherenext.here.fields import Spot
from wherenext.there.kernels import latitude

print(latitude(Spot(lat=52.0, lon=13.0)), sum(latitude.stats.cache_hits.values()))
"""


def test_a_change_to_any_file_compiles_afresh(tmp_path):
    package = tmp_path / "wherenext"
    for folder in ("here", "there"):
        (package / folder).mkdir(parents=True)
    (package / "__init__.py").touch()
    source = Path(wherenext.__file__).parent
    shutil.copy(source / "compiled.py", package)
    shutil.copy(source / "execution.py", package)
    shutil.copytree(source / "compiler", package / "compiler")
    (package / "there" / "kernels.py").write_text(KERNEL)
    settings = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def latitude_and_cache_hits(*fields):
        (package / "here" / "fields.py").write_text(FIELDS.format(*fields))
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, env=os.environ | settings, text=True).split()

    assert latitude_and_cache_hits("lat", "lon") == ["52.0", "0"]
    assert latitude_and_cache_hits("lat", "lon") == ["52.0", "1"]
    assert latitude_and_cache_hits("lon", "lat") == ["52.0", "0"]


@inner
def _weighed(trace, row, times):
    return trace.lat[row] ** 2 * times


@allocating
def _halves(size):
    return np.zeros((size, 2), np.float32)


@kernel
def _medley(trace, grid):
    """Set variables once, twice and on one branch only, and use every kind of subscript."""
    halves, ends = _halves(len(grid)), trace.lon[1:]
    for row in range(len(grid)):
        if row % 2:
            odd = _weighed(trace, -row, 3)
        halves[row, -1] = odd if row % 2 else _weighed(trace, np.uint8(row), 2)
        halves[row][0] += grid[row, 1] / 2 + ends[-1]
    return halves


def test_a_kernel_computes_what_python_does_and_keeps_no_reference():
    trace, grid = Trace(*np.arange(12.0).reshape(3, 4).copy()), np.arange(24).reshape(4, 6)[:, ::2]
    expected = [[12, 32], [15, 147], [18, 72], [21, 75]]
    assert _medley(trace, grid).tolist() == expected
    held = sys.getrefcount(trace.lon), sys.getrefcount(grid)
    _medley(trace, grid)
    assert (sys.getrefcount(trace.lon), sys.getrefcount(grid)) == held


def test_a_callee_is_compiled_once_whatever_constants_it_is_given():
    @inner
    def double(number):
        return 2 * number

    assert kernel(lambda: double(1) + double(2))() == 6
    assert len(double.signatures) <= 1


def test_indices_are_checked_on_request():
    compiled = inner(lambda grid: grid[1, 2])
    compiled.targetoptions["boundscheck"] = True
    with pytest.raises(IndexError):
        kernel(lambda grid: compiled(grid))(np.zeros((2, 2)))


def test_an_error_in_a_callee_reaches_python():
    with pytest.raises(ValueError, match="negative"):
        kernel(lambda size: _halves(size))(-1)


def test_a_terminal_sees_progress_and_then_an_empty_line(capsys):
    def nothing():
        pass

    nothing.__module__ = "wherenext.places.stays"
    shown = execution.show_progress.set(True)
    inner(nothing).compile(())
    execution.show_progress.reset(shown)
    *_, progress, _, last, _ = capsys.readouterr().err.split("\r")
    assert progress.startswith("Compiling places: function")
    assert not last.strip()
