import os
import shutil
import subprocess
import sys
from pathlib import Path

import wherenext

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
    shutil.copy(Path(wherenext.__file__).with_name("compiled.py"), package)
    (package / "there" / "kernels.py").write_text(KERNEL)
    settings = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def latitude_and_cache_hits(*fields):
        (package / "here" / "fields.py").write_text(FIELDS.format(*fields))
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, env=os.environ | settings, text=True).split()

    assert latitude_and_cache_hits("lat", "lon") == ["52.0", "0"]
    assert latitude_and_cache_hits("lat", "lon") == ["52.0", "1"]
    assert latitude_and_cache_hits("lon", "lat") == ["52.0", "0"]
