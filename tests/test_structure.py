"""A new signal, model or query option is declared once, and each name has one meaning."""

import ast
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import wherenext as wn
from wherenext.prediction import storage
from wherenext.simulate import simulate_checkins

PACKAGE, TESTS = Path(wn.__file__).parent, Path(__file__).parent

NEW_MODEL = """
from dataclasses import dataclass
from wherenext.models.base import Model

@dataclass
class Rarest(Model):
    def score(self, batch):
        return 1 / batch["visits"]
"""
#: Runs the package with two of its files edited. Kernels stay where they are, and so stay cached.
WITH_EDITS = """
import importlib.machinery, json, sys
from pathlib import Path

EDITS = {
    "registry.py": ("BUILT_IN = {", 'BUILT_IN = {"rarest": "rarest:Rarest",'),
    "query.py": ("    top: int =", '    lucky: int = _option(0, "Luck.", most=7)\\n    top: int ='),
}
loader = importlib.machinery.SourceFileLoader
get_code = loader.get_code

def edited(self, name):
    if name.startswith("wherenext") and (edit := EDITS.get(Path(self.path).name)):
        return compile(Path(self.path).read_text().replace(*edit), self.path, "exec")
    return get_code(self, name)

loader.get_code = edited
import wherenext as wn, wherenext.models
wherenext.models.__path__.append(".")
from running import run, serving
from wherenext.query import NextQuery

assert "rarest" in run("fit", "--help") and "--lucky" in run("predict", "--help")
run("fit", "visits.csv", "-o", "model", "--model", "rarest")
assert type(wn.load("model").model) is wn.Rarest

seen, check = [], NextQuery.__post_init__
NextQuery.__post_init__ = lambda query: (check(query), seen.append(query.lucky))
wn.load("model").predict("1", lucky=1)
wn.load("model").answer("1", lucky=2)
run("predict", "model", "--lucky", 3)
assert "--lucky" in run("predict", "model", "--lucky", 8, status=2)
with serving("model") as client:
    client.get("/predict?user=1&lucky=4")
    client.post("/predict", json={"users": ["1"], "lucky": 5})
    assert client.get("/predict?user=1&lucky=8").status_code == 422
assert set(seen) - {0} == {1, 2, 3, 4, 5}, seen

import pytest
sys.exit(pytest.main(["-qp", "no:cacheprovider", sys.argv[1], "-k", "rarest and saving"]))
"""


def python(code, *arguments, folder=None):
    code = f"import sys; sys.path[:0] = {[str(PACKAGE.parent), str(TESTS)]}\n{code}"
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_new_model_and_a_new_option_reach_every_front_end(tmp_path):
    (tmp_path / "rarest.py").write_text(NEW_MODEL)
    simulate_checkins(3, 60, 10).write_csv(tmp_path / "visits.csv")
    assert "1 passed" in python(WITH_EDITS, TESTS / "models" / "test_contract.py", folder=tmp_path)


def test_stored_answers_do_not_depend_on_where_signals_stand(tmp_path):
    """The file is rewritten as a release with other columns, and one more, would have saved it."""
    path = shutil.copy(TESTS / "prediction" / "released" / "format-1.wherenext", tmp_path / "model")
    predictor = wn.load(path)
    predictor.save(path)
    contents = storage.read(path)
    forests = [
        name for name, one in contents.arrays.items() if name.endswith("_column") and one.size
    ]
    features = np.append(contents.arrays["model/features"], "since_removed")
    order = np.random.default_rng(0).permutation(len(features))
    contents.arrays["model/features"] = features[order]
    for name in forests:
        contents.arrays[name] = np.argsort(order)[contents.arrays[name]]
    storage.write(path, contents)
    assert forests
    assert_frame_equal(wn.load(path).predict(top=20), predictor.predict(top=20), check_exact=True)


def test_a_plain_import_gives_every_name_and_help_stays_light():
    python(
        "import contextlib, wherenext as wn\n"
        "from wherenext.cli import app, main\n"
        "for command in [[], *([one.callback.__name__] for one in app.registered_commands)]:\n"
        "    with contextlib.suppress(SystemExit): main([*command, '--help'])\n"
        "assert not {'numpy', 'polars', 'numba', 'fastapi'} & set(sys.modules)\n"
        "assert wn.__version__[0].isdigit() and wn.flow.forecast and wn.report.build"
    )
    assert all(getattr(wn, name) for name in dir(wn))


@pytest.fixture(scope="module")
def nodes():
    trees = {
        path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")
    }
    return [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]


def test_no_class_name_is_defined_twice(nodes):
    names = Counter(node.name for _, node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == ["Column"]  # one in each family


def test_no_library_error_spells_a_flag(nodes):
    raised = (
        (path, ast.unparse(node))
        for path, node in nodes
        if isinstance(node, ast.Raise) and path.parts[0] != "cli"
    )
    assert not [one for one in raised if re.search(r"(?<![\w-])--[a-z]", one[1])]
