"""The ways that people and programs write a time."""

import re
from contextlib import suppress
from datetime import date

import polars as pl

from wherenext.readers.shared import values
from wherenext.readers.shared.context import Origin

CLOCK = pl.Datetime("us")
#: Smaller numbers are not taken for seconds since 1970: they may be days, or a stopwatch.
MIN_EPOCH_S = 1e8

_CURE = "is not a time that wherenext reads. Write it like 2024-06-15T10:30:00Z."
_ISO_ZONE = r"(Z|[+-]\d\d:?\d\d)$"
_ANY_TIME = (
    r"(?i)^(?<day>.+?)(?:(?:T|[\s,_]+(?:at\s+|-\s+)?)(?<hour>\d{1,2})[:h](?<minute>\d\d)"
    r"(?::(?<second>\d\d(?:[.,]\d+)?))?\s*(?:(?<half>[ap])\.?m\.?)?"
    r"\s*(?<zone>Z|(?:UTC|GMT)?\s*[+-]\d{1,2}(?::?\d\d)?|UTC|GMT)?(?:\s*[(\[].*[)\]])?"
    r"(?<year>\s\d{4})?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)T?([0-2]\d)([0-5]\d)([0-5]\d)(Z|[+-]\d{4})?$"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+", re.IGNORECASE)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EITHER_ORDER = re.compile(r"(\d\d?)([/-])(\d\d?)\2(\d{4}|\d\d)")


def parse_clocks(times: pl.Series, rows: pl.Series, origin: Origin) -> pl.DataFrame:
    """Return what the `clock` showed, and its `offset_min` from UTC where that is stated."""
    if times.dtype in (pl.Datetime, pl.Date):
        return pl.DataFrame({"clock": times.cast(CLOCK)}).with_columns(
            offset_min=pl.lit(None, pl.Int16)
        )
    if (counts := _all_epochs(times)) is not None:
        return _since_1970(counts)
    text = values.text(times, origin)
    parsed = _iso(text)
    for reader in (_epoch, _written):
        unread = (parsed["clock"].is_null() & text.is_not_null()).arg_true()
        if unread.is_empty():
            break
        more = reader(text.gather(unread), rows.gather(unread), origin)
        parsed = pl.DataFrame([column.scatter(unread, more[column.name]) for column in parsed])
    return parsed


def _iso(text: pl.Series) -> pl.DataFrame:
    """Read the common spelling quickly, and leave the rest null."""
    if text.str.ends_with("Z").all():
        zone = pl.repeat("Z", len(text), eager=True)
    else:
        zone = text.str.extract(_ISO_ZONE)
    bare = pl.select(pl.lit(text).str.strip_suffix(zone.fill_null(""))).to_series()
    between = " " if (bare.drop_nulls().head(1).str.slice(10, 1) == " ").any() else "T"
    layout = f"%Y-%m-%d{between}%H:%M:%S%.f"
    clock = bare.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    clock = clock.set((clock.cast(pl.Date) < date(1000, 1, 1)).fill_null(False), None)
    return pl.DataFrame({"clock": clock, "offset_min": _offsets_min(zone)})


def _epoch(text: pl.Series, rows: pl.Series, origin: Origin) -> pl.DataFrame:
    """Read the values that are numbers, and leave the rest null."""
    spelled = pl.lit(text.str.strip_chars())
    is_number = spelled.str.contains(r"^\d+([.,]\d+)?$") & ~spelled.str.contains(_COMPACT)
    number = pl.when(is_number).then(spelled.str.replace(",", ".").cast(pl.Float64, strict=False))
    counts = pl.select(number).to_series()
    if not (counts >= MIN_EPOCH_S).any():
        problem = "is too small for seconds since 1970. In a spreadsheet, format it as a date."
        origin.refuse(counts.is_not_null(), text, rows, problem)
    return _since_1970(counts)


def _all_epochs(times: pl.Series) -> pl.Series | None:
    """Return a column as numbers if all are large, but not 20240615103000 or a rounded 1.7E+12."""
    is_spelled_out = times.dtype == pl.String and not times.str.contains("E", literal=True).any()
    if not (is_spelled_out or times.dtype.is_numeric()):
        return None
    counts = times.cast(pl.Float64, strict=False)
    is_large = counts.is_between(MIN_EPOCH_S, 1e13) | counts.is_between(1e14, 1e19)
    return counts if counts.null_count() == times.null_count() and is_large.all() else None


def _since_1970(counts: pl.Series) -> pl.DataFrame:
    """Read seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    count = pl.lit(counts)
    per_unit_us = (
        pl.when(count < 1e11).then(1e6).when(count < 1e14).then(1e3).when(count < 1e17).then(1.0)
    ).otherwise(1e-3)
    total_us = (count * per_unit_us).round()
    clock = pl.when(total_us < 1e16).then(total_us.cast(pl.Int64, strict=False).cast(CLOCK))
    return pl.select(clock=clock, offset_min=pl.lit(0, pl.Int16))


def _written(text: pl.Series, rows: pl.Series, origin: Origin) -> pl.DataFrame:
    """Read every other spelling, or refuse it."""
    spelled = values.present(text, origin)
    spread = spelled.str.replace(_COMPACT, "${1}-${2}-${3}T${4}:${5}:${6}${7}")
    parts = spread.str.extract_groups(_ANY_TIME).struct.unnest()
    days = (parts["day"] + parts["year"].fill_null("")).str.replace(f"(?i){_WEEKDAY.pattern}", "")
    distinct = days.drop_nulls().unique(maintain_order=True).to_list()
    order = _date_order(distinct, days.alias(text.name), rows, origin)
    dates = [_date(day, order) for day in distinct]

    hour, minute, second = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second")
    )
    is_afternoon = pl.col("half").str.to_lowercase() == "p"
    hour = pl.when(is_afternoon.is_null()).then(hour).otherwise(hour % 12 + 12 * is_afternoon)
    since_midnight_us = (((hour * 60 + minute) * 60 + second) * 1e6).round().cast(pl.Int64)
    midnight = pl.lit(days.replace_strict(distinct, dates, default=None, return_dtype=pl.Date))
    parsed = parts.select(
        clock=pl.when(hour <= 24, minute < 60, second < 61).then(
            midnight.cast(CLOCK) + pl.duration(microseconds=since_midnight_us)
        ),
        offset_min=_offsets_min(parts["zone"]),
    )
    origin.refuse(parsed["clock"].is_null() & spelled.is_not_null(), text, rows, _CURE)
    return parsed


def _offsets_min(zones: pl.Series) -> pl.Series:
    def minutes(zone: str) -> int:
        found = re.search(r"([+-])(\d\d?):?(\d\d)?$", zone)
        return int(f"{found[1]}1") * (60 * int(found[2]) + int(found[3] or 0)) if found else 0

    known = {zone: minutes(zone) for zone in zones.drop_nulls().unique()}
    return zones.replace_strict(known, default=None, return_dtype=pl.Int16).cast(pl.Int16)


def _date_order(distinct: list[str], days: pl.Series, rows: pl.Series, origin: Origin) -> str:
    """Return whether 03/04/2024 has the day first: as the option says, or as other dates show."""
    unsettled = [found for day in distinct if (found := _EITHER_ORDER.fullmatch(day))]
    if unsettled:
        origin.reading.used.add("date_order")
    if given := origin.reading.date_order or origin.date_order:
        return given
    for found in unsettled:
        if max(int(found[1]), int(found[3])) > 12:
            origin.date_order = "dmy" if int(found[1]) > 12 else "mdy"
            return origin.date_order
    doubtful = [found[0] for found in unsettled if int(found[1]) != int(found[3])]
    problem = 'may have the day or the month first. Say which with `date_order="dmy"` or mdy.'
    origin.refuse(days.is_in(pl.Series(doubtful, dtype=pl.String).implode()), days, rows, problem)
    return "dmy"


def _date(day: str, order: str) -> date | None:
    """Read 2024-06-15, 20240615, 15.06.2024, 6/15/24, 15 Jun 2024 and June 15th, 2024."""
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", day)
    fields = re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", day))
    with suppress(ValueError, OverflowError):
        first, second, third = fields
        if len(first) == 4 and first.isdigit():
            year, month, number = first, second, third
        elif first.isalpha() or (order == "mdy" and second.isdigit() and "." not in day):
            month, number, year = first, second, third
        else:
            number, month, year = first, second, third
        century = {2: 2000 if int(year) < 70 else 1900, 4: 0}.get(len(year))
        month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
        if century is not None:
            return date(century + int(year), month_number, int(number))
    return None
