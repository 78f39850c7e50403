"""Tells a file's devices from its tracks: one device cannot record two tracks at once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

import polars as pl

from wherenext.readers.shared import shards
from wherenext.readers.shared.context import NoLocationsError, Origin

#: Tracks that were cut from one recording may share this much.
_SEAM = timedelta(minutes=5)

Section = TypeVar("Section")


def read_sections(
    sections: Mapping[str, Section],
    tidy: Callable[[Section, Origin], Iterable[pl.DataFrame]],
    origin: Origin,
    plural: str,
) -> Iterator[pl.DataFrame]:
    """Read each sheet or list that holds history. One with fixes of nobody named is a track."""
    fixes, reasons = [], []
    for number, (title, section) in enumerate(sections.items()):
        label = f"{origin.label} [{title}]" if title else origin.label
        try:
            for table in tidy(section, replace(origin, label=label)):
                is_unnamed = "device" not in table.columns and (table["user"] == origin.user).all()
                if is_unnamed and "time" in table.columns and len(sections) > 1:
                    fixes.append(table.with_columns(device=pl.lit(str(number))))
                else:
                    yield table
        except NoLocationsError as reason:
            reasons.append(reason)
    if reasons and len(reasons) == len(sections):
        raise reasons[0]
    origin.reading.note(f"{plural} skipped for holding no location history", len(reasons))
    yield from with_devices(fixes, list(sections), origin)


def with_devices(
    tables: Iterable[pl.DataFrame], titles: Sequence[str | None], origin: Origin
) -> Iterator[pl.DataFrame]:
    """Turn `device`, which counts through `titles`, into the title of each track that overlaps.

    `titles` may grow while the tables are read.
    """
    if not (read := [table for table in tables if table.height]):
        return
    fixes = shards.join(read)
    if "device" in fixes.columns and (names := _names(fixes, titles, origin)):
        origin.titles.update(names.values())
        device = pl.col("device").cast(pl.String).replace_strict(names, default=None)
        yield shards.compact(fixes.with_columns(device))
    else:
        yield fixes.drop("device", strict=False)


def _names(fixes: pl.DataFrame, titles: Sequence[str | None], origin: Origin) -> dict[str, str]:
    if origin.reading.user_from == "device" and any(titles):
        return {str(number): title for number, title in enumerate(titles) if title}
    numbers = _overlapping(fixes) if len(titles) > 1 else []
    overlapping = {number: titles[number] or "track" for number in numbers}
    origin.reading.note("Tracks that overlap in time, and are kept apart", len(overlapping))
    uses = Counter(overlapping.values())
    return {
        str(number): title if uses[title] == 1 else f"{title} {number + 1}"
        for number, title in overlapping.items()
    }


def _overlapping(fixes: pl.DataFrame) -> list[int]:
    first, last = pl.col("first"), pl.col("last")
    spans = (
        fixes.drop_nulls("device")
        .group_by("device")
        .agg(first=pl.min("time"), last=pl.max("time") - _SEAM)
    )
    overlaps = (first < last.cum_max().shift()) | (last > first.shift(-1))
    numbers = spans.filter(first < last).sort("first").filter(overlaps)["device"]
    return sorted(map(int, numbers))
