"""Gathers files, folders, archives and frames into one history."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import polars as pl

from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.localtime import check_zone
from wherenext.readers import formats
from wherenext.readers.formats import frames, geolife
from wherenext.readers.shared import columns as known_columns
from wherenext.readers.shared import inputs, shards
from wherenext.readers.shared.context import NoLocationsError, Origin, Reading
from wherenext.readers.shared.tidy import tidy_table
from wherenext.tables import OWN_NAMES, SOLE_USER, VISITS, History

OneSource: TypeAlias = PathLike | frames.Frame | History
Source: TypeAlias = OneSource | Sequence[OneSource]


def read(
    source: Source,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    timezone: str | None = None,
    user_from: str | None = None,
    date_order: str | None = None,
) -> History:
    """Read location history. Rows are typed and checked, but not sorted or cleaned.

    Args:
        source: A file, folder or archive; a Polars, pandas or GeoPandas frame; a history; or a
            sequence of these.
        format: One of `FORMATS`, if the format is not to be recognised.
        columns: The file's name for any of our columns, such as `{"lat": "Breite"}`.
        timezone: The IANA zone of times that have none. By default, that of their coordinates.
        user_from: "folder" or "file", to name people after those where rows name nobody.
        date_order: "dmy" or "mdy", for dates such as 03/04/2024.
    """
    if isinstance(source, History):
        return source
    _check_choice("--format", format, formats.FORMATS)
    _check_choice("--user-from", user_from, ("folder", "file"))
    _check_choice("--date-order", date_order, ("dmy", "mdy"))
    for name in columns or ():
        _check_choice("A name before = in --columns", name, tuple(known_columns.HISTORY))
    if timezone is not None:
        check_zone(timezone)
    sources = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    if not sources:
        raise InputError("Nothing to read. Give at least one file, folder or frame.")

    reading = Reading(dict(columns or {}), timezone, date_order)
    parts: list[pl.DataFrame | shards.Store] = []
    for one in sources:
        if isinstance(one, History):
            parts += [one.visits, one.names, *map(shards.Foreign, one.shards)]
        elif isinstance(one, str | os.PathLike):
            parts += _read_path(Path(one), reading, format, user_from, alone=len(sources) == 1)
        else:
            parts.append(
                tidy_table(frames.to_polars(one), Origin("The frame", reading, unit="row"))
            )
    history = _assemble(parts)
    reading.report()
    return history


def _check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")


def _read_path(
    path: Path, reading: Reading, format: str | None, user_from: str | None, *, alone: bool
) -> list[pl.DataFrame | shards.Store]:
    parts: list[pl.DataFrame | shards.Store] = []
    trajectories = geolife.Folder()
    skipped: list[NoLocationsError] = []
    for file in inputs.walk(path):
        origin = Origin(file.label, reading, _owner(file, path, user_from, alone))
        if file.path and file.suffix == ".plt" and format in (None, "geolife"):
            trajectories.add(file.path, origin.user)
            continue
        try:
            parts += _read_file(file, origin, format)
        except NoLocationsError as reason:
            if file.was_named:
                raise
            skipped.append(reason)
    if trajectories.paths:
        parts.append(trajectories)
    if not parts:
        example = f" For example: {skipped[0]}" if skipped else ""
        raise InputError(f"{path} holds no file with location history.{example}")
    if skipped:
        example = str(skipped[0]).partition(". ")[0].rstrip(".")
        reading.note(f"Files skipped (the first because {example})", len(skipped))
    return parts


def _read_file(
    file: inputs.File, origin: Origin, format: str | None
) -> Iterator[pl.DataFrame | shards.Store]:
    is_empty = True
    with inputs.naming(file.label):
        if format is None or not file.was_named:
            # Even with --format, what is plainly not location history is skipped in a folder.
            recognised = formats.recognise(file)
        for part in formats.reader(format or recognised)(file, origin):
            if not isinstance(part, pl.DataFrame) or part.height:
                is_empty = False
                yield part
    if is_empty:
        raise NoLocationsError(
            f"{file.label} holds no point with both a time and a position. Export recorded "
            "history, not a planned route or a list of places."
        )


def _owner(file: inputs.File, given: Path, user_from: str | None, alone: bool) -> str:
    """Return whose rows a file holds, should they not say."""
    if user_from is None:
        return SOLE_USER
    if user_from == "file":
        return Path(file.parts[-1]).stem
    if file.was_named:
        return given.resolve().parent.name
    folder = file.parts[1] if alone and len(file.parts) > 2 else file.parts[0]
    return folder.removesuffix(".zip")


def _assemble(parts: Sequence[pl.DataFrame | shards.Store]) -> History:
    tables = [part for part in parts if isinstance(part, pl.DataFrame)]
    stores = [part for part in parts if not isinstance(part, pl.DataFrame)]
    if fixes := [table for table in tables if "time" in table.columns]:
        stores.append(shards.InMemory(fixes))
    visits = [table for table in tables if "start" in table.columns]
    names = [table for table in tables if table.schema == OWN_NAMES]
    return History(
        pl.concat(visits) if visits else VISITS.to_frame(),
        shards.plan(stores),
        pl.concat([OWN_NAMES.to_frame(), *names]).unique(maintain_order=True),
    )
