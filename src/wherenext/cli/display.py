"""Prints results. Text from the input is never read as markup."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import wherenext as wn

if TYPE_CHECKING:
    import polars as pl


def note(message: str) -> None:
    typer.echo(message, err=True)


def write_table(table: "pl.DataFrame", path: Path, what: str = "rows") -> None:
    wn.write(table, path)
    note(f"Wrote {table.height:,} {what} to {path}.")


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, default=_jsonable, ensure_ascii=False))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1
) -> None:
    """Print aligned columns, the first few to the left. No cell is ever cut short."""
    from rich.cells import cell_len

    lines = [header, *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        gaps = [" " * (width - cell_len(cell)) for width, cell in zip(widths, line, strict=True)]
        cells = [
            cell + gap if column < text_columns else gap + cell
            for column, (cell, gap) in enumerate(zip(line, gaps, strict=True))
        ]
        typer.secho("  ".join(cells).rstrip(), bold=number == 0 or None)


def printable(text: str) -> str:
    """Replace control characters, which a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def percent(share: float | None, sign: str = "") -> str:
    return "-" if share is None else f"{100 * share:{sign}.1f}"


def _jsonable(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return value.total_seconds() if isinstance(value, timedelta) else str(value)
