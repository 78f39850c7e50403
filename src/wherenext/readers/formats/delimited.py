"""CSV and its relatives, read a block at a time."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

import polars as pl

from wherenext.errors import InputError
from wherenext.readers.shared import cells, columns, kinds
from wherenext.readers.shared.context import ROW, Origin
from wherenext.readers.shared.inputs import HEAD_BYTES, File
from wherenext.readers.shared.tidy import tidy

BLOCK_CHARS = 8 << 20
MAX_LINE_CHARS = 1 << 20
_SEPARATORS = ",;\t| "
_SURELY_A_HEADER = 4
_SPARE = "__spare__"


@dataclass(frozen=True)
class Layout:
    """How a file's lines are laid out."""

    names: Sequence[str]
    separator: str
    skip_lines: int = 0
    quote: str | None = '"'
    encoding: str = "utf-8-sig"


#: Each line as one value.
LINES = Layout(["line"], "\0", quote=None)


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read a table with a header."""
    layout = find_header(file, columns.HISTORY, origin)

    def sample(name: str) -> pl.Series:
        first = next(blocks(file, layout, origin, size_chars=HEAD_BYTES), None)
        return pl.Series([], dtype=pl.String) if first is None else first[name]

    found = kinds.locate(layout.names, origin, sample)
    for block in blocks(file, layout, origin, list(found.values())):
        yield tidy(block, found, origin)


def head_lines(file: File) -> list[str]:
    """Return a file's first lines, well enough decoded to recognise them."""
    text = io.TextIOWrapper(io.BytesIO(file.head), "utf-8-sig", errors="replace")
    return [line.rstrip("\n") for line in islice(text, cells.HEADER_ROWS)]


def find_header(file: File, vocabulary: columns.Vocabulary, origin: Origin) -> Layout:
    """Return the line and the separator that together name the most columns."""
    best, best_rank = Layout([], ","), (-1, False, 0)
    for number, line in enumerate(head_lines(file)):
        for separator in _SEPARATORS:
            names = next(csv.reader([line], delimiter=separator))
            score = cells.header_score(names, vocabulary, origin)
            # Prose splits at spaces into anything, so that takes a line of little else.
            if separator == " " and 2 * score <= len(names):
                continue
            rank = (score, separator != " " and len(names) > 1, -number)
            if rank > best_rank:
                best, best_rank = Layout(cells.header_names(names), separator, number + 1), rank
        if best_rank[0] >= _SURELY_A_HEADER:
            break
    return best


def blocks(
    file: File,
    layout: Layout,
    origin: Origin,
    wanted: Sequence[str] | None = None,
    size_chars: int | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield the wanted columns as trimmed text, with each row's line number."""
    with io.TextIOWrapper(file.open(), layout.encoding) as stream:
        for _ in range(layout.skip_lines):
            stream.readline()
        line = layout.skip_lines + 1
        while text := _whole_rows(stream, size_chars or BLOCK_CHARS, layout, line, origin):
            block = _parse(text, layout, line, origin)
            yield cells.clean(block.select(pl.selectors.by_name(ROW, *(wanted or layout.names))))
            line += text.count("\n")


def _whole_rows(stream: IO[str], size_chars: int, layout: Layout, line: int, origin: Origin) -> str:
    """Return the next block of text, which ends neither within a line nor within quotes."""
    pieces = [stream.read(size_chars), stream.readline(MAX_LINE_CHARS)]
    if len(pieces[1]) == MAX_LINE_CHARS:
        problem = f"a line is over {MAX_LINE_CHARS:,} characters, the limit. Is this a table?"
        raise origin.error(line + pieces[0].count("\n"), problem)
    quotes = sum(piece.count(layout.quote) for piece in pieces) if layout.quote else 0
    room = MAX_LINE_CHARS
    while quotes % 2 and (more := stream.readline(room)):
        pieces.append(more)
        quotes += more.count('"')
        room -= len(more)
    return "".join(pieces)


def _parse(text: str, layout: Layout, line: int, origin: Origin) -> pl.DataFrame:
    names = [*layout.names, _SPARE]
    try:
        # An empty row of full width goes first, because Polars sizes the table by its first row.
        block = pl.read_csv(
            f"{layout.separator * len(layout.names)}\n{text}".encode(),
            has_header=False,
            separator=layout.separator,
            quote_char=layout.quote,
            schema=dict.fromkeys(names, pl.String),
            truncate_ragged_lines=True,
        )[1:]
    except pl.exceptions.PolarsError as error:
        raise _misquoted(text, line, origin) from error
    block = block.with_row_index(ROW, line)
    if block.height < text.count("\n"):
        breaks = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True))
        block = block.with_columns(pl.col(ROW) + breaks.cum_sum() - breaks)
    block = block.filter(~pl.nth(1).str.starts_with("# ").fill_null(False))
    spare = block[_SPARE].str.strip_chars().fill_null("") != ""
    if spare.any():
        raise origin.error(
            block[ROW].filter(spare)[0],
            f"there are more than {len(layout.names)} values. Put quotes around any value that "
            f"holds {layout.separator!r}.",
        )
    return block


def _misquoted(text: str, line: int, origin: Origin) -> InputError:
    odd = (number for number, row in enumerate(text.split("\n")) if row.count('"') % 2)
    problem = 'a quotation mark is out of place. Quote the whole value and double any " in it.'
    return origin.error(line + next(odd, 0), problem)
