"""Finds the files in folders and archives, and limits how far archives may expand."""

import gzip
import io
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from wherenext.errors import InputError

MAX_ARCHIVE_DEPTH = 4
MAX_EXPANSION = 250
ALWAYS_ALLOWED_BYTES = 64 << 20
HEAD_BYTES = 64 << 10
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

Opener = Callable[[], IO[bytes]]


@dataclass
class File:
    """A file on disk or in an archive. One in an archive opens only until the walk moves on."""

    label: str
    #: The folders and archives from the input down to the file, and then its own name.
    parts: tuple[str, ...]
    open: Opener
    #: The absolute path, if the bytes lie on disk as they are.
    path: str | None = None

    @property
    def suffix(self) -> str:
        name = self.parts[-1]
        return name[name.rfind(".") :].lower() if "." in name else ""

    @property
    def was_named(self) -> bool:
        """Tell whether the user asked for this very file, and not for something that holds it."""
        return len(self.parts) == 1

    @cached_property
    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(HEAD_BYTES)


def walk(path: Path) -> Iterator[File]:
    """Yield every file at or under a path, unpacked, in order of name. Hidden ones are left out."""
    root = Path(os.path.normpath(path.expanduser().absolute()))
    if not root.exists():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    if root.is_dir():
        yield from _in_folder(root, str(path), (root.name,), set())
    elif root.is_file():
        yield from _unpack(_on_disk(str(root), str(path), (root.name,)))
    else:
        with naming(str(path)):
            piped = root.read_bytes()
        file = File(str(path), (root.name,), partial(io.BytesIO, piped))
        yield from _unpack(file, _Allowance(file.label, len(piped)))


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Turn the failures of disks, archives and decoders into errors that name the file."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{label} is not UTF-8 text. Save it again as UTF-8.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"{label} is damaged or cut short ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {label}: {error.strerror or error}.") from error


def _on_disk(path: str, label: str, parts: tuple[str, ...]) -> File:
    return File(label, parts, lambda: Path(path).open("rb"), path)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _in_folder(folder: Path, label: str, parts: tuple[str, ...], seen: set[Path]) -> Iterator[File]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    with naming(label):
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    for entry in entries:
        if _is_hidden(entry.name):
            continue
        below = f"{label}{os.sep}{entry.name}", (*parts, entry.name)
        if entry.is_dir():
            yield from _in_folder(Path(entry.path), *below, seen)
        elif entry.is_file():
            yield from _unpack(_on_disk(entry.path, *below))


class _Allowance:
    """How many bytes one archive on disk, with all that it holds, may still expand to."""

    def __init__(self, label: str, packed_bytes: int) -> None:
        self.label = label
        self.left_bytes = max(MAX_EXPANSION * packed_bytes, ALWAYS_ALLOWED_BYTES)

    def spend(self, size_bytes: int) -> None:
        self.left_bytes -= size_bytes
        if self.left_bytes < 0:
            raise InputError(
                f"{self.label} expands to more than {MAX_EXPANSION} times its size, which is the "
                "limit. If you trust it, unpack it and give the files."
            )


class _Gunzipped(io.RawIOBase):
    """Unpacks gzip, whose size is known only by counting."""

    def __init__(self, packed: Opener, allowance: _Allowance) -> None:
        self._packed = packed()
        self._stream = gzip.GzipFile(fileobj=self._packed)
        self._allowance = allowance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size_bytes = self._stream.readinto(buffer)
        self._allowance.spend(size_bytes)
        return size_bytes

    def close(self) -> None:
        self._packed.close()
        super().close()


def _unpack(file: File, allowance: _Allowance | None = None, depth: int = 0) -> Iterator[File]:
    if file.suffix not in (".gz", ".zip", ".kmz"):
        yield file
        return
    if depth == MAX_ARCHIVE_DEPTH:
        raise InputError(
            f"{file.label}: archives are nested more than {MAX_ARCHIVE_DEPTH} deep, which is the "
            "limit. Unpack the outer ones."
        )
    budget = allowance or _Allowance(file.label, Path(str(file.path)).stat().st_size)
    with naming(file.label):
        if file.suffix == ".gz":
            parts = (*file.parts[:-1], file.parts[-1][: -len(".gz")])
            inner = File(
                file.label, parts, lambda: io.BufferedReader(_Gunzipped(file.open, budget))
            )
            yield from _unpack(inner, budget, depth + 1)
        else:
            for member in _members(file, budget):
                yield from _unpack(member, budget, depth + 1)


def _members(file: File, allowance: _Allowance) -> Iterator[File]:
    with _seekable(file) as stream, zipfile.ZipFile(stream) as archive:
        allowance.spend(sum(member.file_size for member in archive.infolist()))
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            names = member.filename.replace("\\", "/").removeprefix("./").split("/")
            if member.is_dir() or any(map(_is_hidden, names)):
                continue
            if member.flag_bits & 1 or member.compress_type not in _ZIP_METHODS:
                raise InputError(
                    f"{file.label} needs a password or is packed in an unusual way. Unpack it and "
                    "give the files."
                )
            label, opener = f"{file.label}/{member.filename}", partial(archive.open, member)
            if file.suffix == ".zip":
                yield File(label, (*file.parts, *names), opener)
            elif member.filename.lower().endswith(".kml"):
                yield File(label, (*file.parts[:-1], file.parts[-1][:-1] + "l"), opener)


def check_expansion(label: str, packed: bytes) -> None:
    """Apply the limit on expansion to a zip file that another library will unpack."""
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        _Allowance(label, len(packed)).spend(sum(item.file_size for item in archive.infolist()))


@contextmanager
def _seekable(file: File) -> Iterator[IO[bytes]]:
    with file.open() as stream:
        if file.path:
            yield stream
        else:
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                yield copy
