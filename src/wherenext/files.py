"""Writes a file whole or not at all, and leaves no draft behind."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from wherenext.errors import InputError

PathLike = str | os.PathLike[str]

#: What a model file calls itself, in its first bytes.
MODEL_FORMAT = "wherenext-model"

_SIDE_FILES = (".journal", ".journal-journal", ".token", ".lock")
_PREFIX, _SUFFIX = ".wherenext-", ".draft"
_LOCK, _CLAIMED = ".lock", ".claimed"


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a stream that takes the place of `path` once it is complete and on disk.

    The file is readable by its owner only: everything that wherenext writes says where people go.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    with _naming(path), scratch(target.parent) as folder:
        draft = folder / "draft"
        draft.touch(0o600)
        with draft.open("w+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    if os.name == "posix":
        parent = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(parent)
        finally:
            os.close(parent)


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Have a failure of the disk name the user's file, however a library has wrapped it."""
    try:
        yield
    except Exception as error:
        quoted = re.search(r"\(os error (\d+)\)$", str(error))  # by Polars
        if number := int(quoted[1]) if quoted else getattr(error, "errno", None):
            raise OSError(number, os.strerror(number), os.fspath(path)) from error
        raise


@contextmanager
def scratch(parent: PathLike | None = None) -> Iterator[Path]:
    """Yield a folder that only its owner can read, by default among the temporary files.

    It is locked while in use. So if this process is killed, `sweep` can tell that it is abandoned.
    """
    from filelock import FileLock

    sweep(parent)
    folder = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, parent))
    try:
        with FileLock(folder / _LOCK, thread_local=False):
            (folder / _CLAIMED).touch()
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sweep(parent: PathLike | None = None) -> None:
    """Delete the scratch folders that killed processes left in a folder."""
    for folder in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}????????{_SUFFIX}"):
        from filelock import FileLock

        with suppress(OSError):  # it is in use, or somebody else's
            if not folder.is_symlink() and (folder / _CLAIMED).exists():
                with FileLock(folder / _LOCK, blocking=False):
                    pass
                shutil.rmtree(folder)


def remove_drafts(path: PathLike) -> None:
    """Delete the drafts that release 0.1 left of a file. Nobody may be writing it now."""
    target = Path(path).resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name)}.????????.draft"):
        draft.unlink()


def holds_model(path: PathLike) -> bool:
    """Tell whether a file begins as a model does, whatever it is called."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        head = stream.read(128)
    return head.startswith(b"PK") and MODEL_FORMAT.encode() in head


def check_no_side_file(path: PathLike) -> None:
    """Refuse to write where a model keeps, or would keep, its journal, token or lock."""
    target = Path(path).resolve()
    name = target.stem.removeprefix(".") if target.suffix == ".lock" else target.stem
    if target.suffix in _SIDE_FILES and holds_model(model := target.parent / name):
        raise InputError(f"{path} belongs to the model {model}. Name another file.")


def check_no_model(path: PathLike) -> None:
    """Refuse to write a table or a page over any file of a model."""
    if holds_model(path):
        raise InputError(f"{path} is a model, which this would replace. Name another file.")
    check_no_side_file(path)
