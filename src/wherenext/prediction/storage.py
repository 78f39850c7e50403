"""The model file: a zip of JSON settings, Parquet tables and NumPy arrays. Nothing is pickled."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from filelock import BaseFileLock, FileLock

from wherenext.errors import InputError, ModelFileError
from wherenext.files import (
    MODEL_FORMAT,
    PathLike,
    check_no_side_file,
    holds_model,
    remove_drafts,
    replacing,
)

FORMAT, VERSION = MODEL_FORMAT, 2
_MANIFEST = "manifest.json"

#: Tells one writing of a file from the next.
Revision = tuple[int, int, int]


class Contents(NamedTuple):
    manifest: dict[str, Any]
    tables: dict[str, pl.DataFrame]
    arrays: dict[str, Any]


def revision(path: PathLike) -> Revision | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a server asks on every request)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def lock(path: PathLike) -> BaseFileLock:
    """Return the lock that every writer of this model file holds. A thread may take it again."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")
    return FileLock(target.with_name(f".{target.name}.lock"), mode=0o600, is_singleton=True)


def write(path: PathLike, contents: Contents | bytes) -> None:
    """Replace a model file. The caller holds its lock."""
    check_no_side_file(path)
    remove_drafts(path)  # they may hold somebody who is being forgotten
    with replacing(path) as stream:
        stream.write(zipped(contents) if isinstance(contents, Contents) else contents)


def zipped(contents: Contents) -> bytes:
    """Return the bytes of a model file."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        manifest = {"format": FORMAT, "version": VERSION, **contents.manifest}
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))
        for name, table in contents.tables.items():
            buffer = io.BytesIO()
            table.write_parquet(buffer)
            archive.writestr(f"{name}.parquet", buffer.getvalue())
        for name, array in contents.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return stream.getvalue()


def is_model(path: PathLike) -> bool:
    """Tell whether a file is meant as a model, whole or not, from its name or its first member."""
    return Path(path).suffix == ".wherenext" or holds_model(path)


def read(path: PathLike) -> Contents:
    """Read a file of any released format, as it was written."""
    with _opened(path) as (archive, manifest):
        tables, arrays = {}, {}
        for member in archive.namelist():
            name, _, kind = member.rpartition(".")
            if kind == "parquet":
                tables[name] = pl.read_parquet(archive.read(member)).rechunk()
            elif kind == "npy":
                arrays[name] = np.load(io.BytesIO(archive.read(member)), allow_pickle=False)
        return Contents(manifest, tables, arrays)


def read_manifest(path: PathLike) -> dict[str, Any]:
    with _opened(path) as (_, manifest):
        return manifest


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
                raise damaged(path)
            if manifest["version"] not in range(1, VERSION + 1):
                raise ModelFileError(
                    f"{path} has model format {manifest['version']}, and this wherenext reads "
                    f"formats up to {VERSION}. Upgrade wherenext."
                )
            yield archive, manifest
    except ModelFileError:
        raise
    except OSError as error:
        raise ModelFileError(f"Cannot read the model {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, pl.exceptions.PolarsError) as error:
        raise damaged(path) from error


def damaged(path: PathLike) -> ModelFileError:
    return ModelFileError(
        f"{path} is not a wherenext model, or is cut short or damaged. "
        "Restore it from a copy, or make one with `wherenext fit`."
    )
