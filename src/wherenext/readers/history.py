"""Gathers files, folders, archives and frames into one history."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.localtime import check_zone
from wherenext.readers import formats, people
from wherenext.readers.formats import frames, geolife
from wherenext.readers.shared import inputs, parts, shards
from wherenext.readers.shared.columns import HISTORY
from wherenext.readers.shared.context import NoLocationsError, Origin, Reading
from wherenext.readers.shared.tidy import tidy_table
from wherenext.tables import SOLE_USER, History

OneSource: TypeAlias = PathLike | frames.Frame | History
Source: TypeAlias = OneSource | Sequence[OneSource]


def read(
    source: Source,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | str | None = None,
    timezone: str | None = None,
    user_from: str | None = None,
    date_order: str | None = None,
) -> History:
    """Read location history. Rows are typed and checked, but not sorted or cleaned.

    Args:
        source: A file, folder or archive; a Polars, pandas or GeoPandas frame; a history; or a
            sequence of these.
        format: One of `FORMATS`, if the format is not to be recognised.
        columns: The file's name for any of our columns, such as `{"lat": "Breite"}` or
            "lat=Breite,time=Zeit".
        timezone: The IANA zone of times that have none. By default, that of their coordinates.
        user_from: "folder", "file" or "device", to name people after those where rows name nobody.
        date_order: "dmy" or "mdy", for dates such as 03/04/2024.
    """
    _check_choice("`format=`", format, formats.FORMATS)
    _check_choice("`user_from=`", user_from, ("folder", "file", "device"))
    _check_choice("`date_order=`", date_order, ("dmy", "mdy"))
    if timezone is not None:
        check_zone(timezone)
    reading = Reading(_chosen_columns(columns), timezone, date_order, user_from)
    sources = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    _check_applicable(sources, reading, format)
    if isinstance(source, History) and user_from is None:
        return source

    given: list[people.Input] = []
    for number, one in enumerate(sources, 1):
        if isinstance(one, History):
            given.append(_taken_apart(one, f"History {number}"))
        elif isinstance(one, str | os.PathLike):
            given += _read_path(Path(one), reading, format, alone=len(sources) == 1)
        else:
            label = "The frame" if len(sources) == 1 else f"Frame {number}"
            table = tidy_table(frames.to_polars(one), Origin(label, reading, unit="row"))
            given.append(people.Input(label, SOLE_USER, [table]))
    if unused := [ours for ours in reading.columns if f"columns.{ours}" not in reading.used]:
        raise InputError(
            f"`columns=` names {unused[0]}, which the input has no use for: its format has fixed "
            "fields, or the column is for visits and the rows are fixes, or the reverse. Remove it."
        )
    account = people.identify(given, reading)
    history = parts.assemble([part for one in given for part in one.parts])
    reading.report()
    reading.report_unused("the history")
    return replace(history, account=account)


def _check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")


def _chosen_columns(columns: Mapping[str, str] | str | None) -> dict[str, str]:
    chosen: Any = {} if columns is None else columns
    if isinstance(columns, str):
        pairs = (pair.partition("=") for pair in columns.split(","))
        chosen = {ours.strip(): theirs.strip() for ours, _, theirs in pairs}
    if not isinstance(chosen, Mapping) or not all(
        isinstance(n, str) and n for n in chosen.values()
    ):
        raise InputError(f'Cannot read {columns!r}. Write `columns="lat=Breite,time=Zeit"`.')
    for name in chosen:
        _check_choice("Each of our names in `columns=`", name, tuple(HISTORY))
    if "lat" in chosen and chosen["lat"] == chosen.get("lon"):
        raise InputError("`columns=` gives one column for both lat and lon. Name two.")
    return dict(chosen)


def _check_applicable(sources: Sequence[OneSource], reading: Reading, format: str | None) -> None:
    """Refuse an option that no source of these kinds can follow."""
    if not sources:
        raise InputError("Nothing to read. Give at least one file, folder or frame.")
    if any(isinstance(one, str | os.PathLike) for one in sources):
        return
    of_files = {"format": format, "user_from": reading.user_from in ("file", "folder")}
    if given := [option for option, value in of_files.items() if value]:
        raise InputError(f"`{given[0]}=` is for files, and the input has none. Leave it out.")
    of_tables = [name for name in ("columns", "timezone", "date_order") if getattr(reading, name)]
    if of_tables and all(isinstance(one, History) for one in sources):
        raise InputError(
            f"`{of_tables[0]}=` cannot change a history that has been read. Give it to the call "
            "that reads the files."
        )


def _taken_apart(history: History, label: str) -> people.Input:
    accounts = {history.account} if history.account else set()
    history = history.under_account()
    held: list[parts.Part] = [history.visits, history.names, *map(shards.Foreign, history.shards)]
    return people.Input(label, SOLE_USER, held, accounts)


def _read_path(
    path: Path, reading: Reading, format: str | None, *, alone: bool
) -> list[people.Input]:
    found: list[people.Input] = []
    trajectories = geolife.Folder()
    skipped: list[NoLocationsError] = []
    for file in inputs.walk(path):
        owner = _owner(file, path, reading.user_from, alone)
        if file.path and file.suffix == ".plt" and format in (None, "geolife"):
            trajectories.add(file.path, owner)
            if owner in trajectories.paths:
                reading.used.add("user_from")
            continue
        if not file.was_named and geolife.is_labels(file):
            continue
        origin = Origin(file.label, reading, owner)
        try:
            held = list(_read_file(file, origin, format))
            found.append(people.Input(file.label, owner, held, origin.accounts, origin.titles))
        except NoLocationsError as reason:
            if file.was_named:
                raise
            skipped.append(reason)
    if trajectories.paths:
        found.append(people.Input(str(path), None, [trajectories]))
    if not found:
        example = f" For example: {skipped[0]}" if skipped else ""
        raise InputError(f"{path} holds no file with location history.{example}")
    if skipped:
        example = str(skipped[0]).partition(". ")[0].rstrip(".")
        reading.note(f"Files skipped (the first because {example})", len(skipped))
    return found


def _read_file(file: inputs.File, origin: Origin, format: str | None) -> Iterator[parts.Part]:
    is_empty = True
    with inputs.naming(file.label):
        if format is None or not file.was_named:
            # Even with a format given, what is plainly not location history is skipped in a folder.
            recognised = formats.recognise(file, as_table=bool(origin.reading.columns))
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
    if user_from in (None, "device"):
        return SOLE_USER
    if user_from == "file":
        return Path(file.parts[-1]).stem
    if file.was_named:
        return given.resolve().parent.name
    folder = file.parts[1] if alone and len(file.parts) > 2 else file.parts[0]
    return folder.removesuffix(".zip")
