import errno
import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from making import sequence

import wherenext as wn
from wherenext.cli import main
from wherenext.errors import InputError
from wherenext.files import replacing, scratch

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

#: A command whose save is struck by a signal, with a member of the archive half written.
STRUCK = """
import os, sys, zipfile
from wherenext import cli, files

@cli.app.command()
def save(path: str, number: int):
    with files.replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        member = archive.open("member", "w")
        os.kill(os.getpid(), number)

cli.main(["save", *sys.argv[1:]])
"""


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    return stopped.value.code


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_the_old_file_and_no_draft(tmp_path, name):
    (path := tmp_path / "kept").write_text("old")
    number = getattr(signal, name).value
    done = subprocess.run([sys.executable, "-c", STRUCK, path, str(number)], capture_output=True)
    assert (done.stderr, path.read_text()) == (b"", "old")
    if name == "SIGKILL":
        assert len(list(tmp_path.iterdir())) == 2
        with replacing(tmp_path / "another"):
            pass
        (tmp_path / "another").unlink()
    else:
        assert done.returncode == 128 + number
    assert list(tmp_path.iterdir()) == [path]


def test_a_draft_in_use_is_left_alone(tmp_path):
    with replacing(tmp_path / "slow") as stream, scratch(tmp_path) as folder:
        stream.write(b"whole")
        with replacing(tmp_path / "quick"):
            pass
        assert folder.is_dir()
    assert (tmp_path / "slow").read_bytes() == b"whole"


@posix
@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.geojson", "a.wherenext"])
def test_a_full_disk_is_an_error_that_names_the_file(tmp_path, name):
    import resource

    (path := tmp_path / name).touch()
    table = pl.DataFrame({"x": np.random.default_rng(0).random(50_000)})
    predictor = wn.fit(sequence("abab"), "markov-1")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError) as failure:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            predictor.save(path) if path.suffix == ".wherenext" else wn.write(table, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (failure.value.errno, failure.value.filename) == (errno.EFBIG, str(path))
    assert (path.read_bytes(), list(tmp_path.glob("*.draft"))) == (b"", [])


def test_nothing_is_written_over_a_model_or_its_side_files(tmp_path):
    predictor, model = wn.fit(sequence("abab"), "markov-1"), tmp_path / "model.csv"
    predictor.save(model)
    (tmp_path / "link.csv").symlink_to("model.csv.journal")
    with pytest.raises(InputError, match="is a model"):
        wn.write(predictor.visits, model)
    with pytest.raises(InputError, match="belongs to the model"):
        wn.write(predictor.visits, tmp_path / "link.csv")
    for name in ("model.csv.journal", "model.csv.token", ".model.csv.lock"):
        with pytest.raises(InputError, match="belongs to the model"):
            predictor.save(tmp_path / name)
    assert wn.load(model).visits.height == 4


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_convert_replaces_no_file_that_was_not_named(tmp_path, suffix):
    visits = sequence("ab", lat=[1.0, 2.0], lon=3.0)
    inputs = tmp_path / "visits.csv", tmp_path / "trace.csv"
    visits.write_csv(inputs[0])
    visits.select("user", "lat", "lon", time="start").write_csv(inputs[1])
    out, beside = tmp_path / f"me{suffix}", tmp_path / f"me-fixes{suffix}"
    assert [run("convert", *inputs, "-o", out) for _ in range(2)] == [0, 0]
    out.write_text("named")
    beside.write_text("unrelated")
    assert run("convert", *inputs, "-o", out) == 2
    assert (out.read_text(), beside.read_text()) == ("named", "unrelated")
    assert run("convert", *inputs, "-o", out, "--fixes-out", beside) == 0
    assert wn.read(beside).fixes.height == 2
