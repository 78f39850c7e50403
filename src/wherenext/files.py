"""Writes a file whole or not at all."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from wherenext.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a stream that takes the place of `path` once it is complete and on disk.

    The file is readable by its owner only: everything that wherenext writes says where people go.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
    try:
        handle, draft = tempfile.mkstemp(".draft", f".{target.name}.", target.parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        with os.fdopen(handle, "w+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove_drafts(path: PathLike) -> None:
    """Delete what killed writers of a file left behind. Nobody may be writing it now."""
    target = Path(path).resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name)}.????????.draft"):
        draft.unlink()
