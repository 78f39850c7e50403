"""Streams the items of a JSON file, with a limit on nesting."""

import codecs
import io
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import ijson
import numpy as np

from wherenext.errors import InputError
from wherenext.readers.shared.inputs import File

MAX_DEPTH = 100
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
#: An opening bracket becomes 1, a closing one -1 and a quotation mark 0.
_STEPS = bytes.maketrans(b'[{]}"', b"\x01\x01\xff\xff\x00")


def items(file: File, prefix: str) -> Iterator[Any]:
    """Yield the values at an ijson prefix, in every document of the file."""
    with file.open() as stream:
        if file.head.startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
        shallow = _Shallow(stream, file.label)
        try:
            yield from ijson.items(shallow, prefix, use_float=True, multiple_values=True)
        except ijson.JSONError as error:
            # Its later lines quote the file, coordinates and all.
            reason = re.split(r"\n|\\n", str(error))[0].removeprefix("b'").rstrip(".")
            raise InputError(
                f"{file.label} is not whole UTF-8 JSON, at or before line {shallow.lines + 1} "
                f"({reason}). Export it again."
            ) from error


def is_array(file: File) -> bool:
    """Tell whether the document is a list."""
    return file.head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")


def prefix_of(file: File, key: str, among: Container[str] | None = None) -> str | None:
    """Return the ijson prefix of the first object near the file's start that has a key."""
    head = file.head.removeprefix(codecs.BOM_UTF8)
    with suppress(ijson.JSONError, UnicodeDecodeError):  # The head may end anywhere.
        shallow = _Shallow(io.BytesIO(head), file.label)
        for prefix, event, value in ijson.parse(shallow, multiple_values=True, buf_size=1024):
            if event == "map_key" and value == key and (among is None or prefix in among):
                return str(prefix)
    return None


@contextmanager
def well_shaped(label: str) -> Iterator[None]:
    """Name the file if its JSON does not have the fields and types that its format prescribes."""
    try:
        yield
    except (InputError, UnicodeDecodeError):
        raise
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        reason = f"the field {error} is missing" if isinstance(error, KeyError) else "a wrong type"
        raise InputError(
            f"{label} does not follow its format ({reason}). Export it again, or name the "
            "right format with `format=`."
        ) from error


class _Shallow:
    """Passes bytes on, and stops at deep nesting, on which the parser needs quadratic memory."""

    def __init__(self, stream: IO[bytes], label: str) -> None:
        self.lines = 0
        self._stream = stream
        self._label = label
        self._depth = 0
        self._quotes = 0
        self._backslash = b""

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(size)
        self.lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        text = self._backslash + chunk
        if b"\\" in text:
            text = _ESCAPE.sub(b"", text)
        self._backslash = b"\\" if text.endswith(b"\\") else b""
        steps = np.frombuffer(text.translate(_STEPS, _NOT_STRUCTURE), np.int8)
        if len(steps):
            quotes = self._quotes + np.cumsum(steps == 0)
            depths = self._depth + np.cumsum(steps * (quotes & 1 == 0))
            self._quotes, self._depth = int(quotes[-1]), int(depths[-1])
            if depths.max() > MAX_DEPTH:
                raise InputError(
                    f"{self._label} nests JSON more than {MAX_DEPTH} deep, which is the limit. "
                    "No export does so; export it again."
                )
        return chunk
