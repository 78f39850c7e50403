"""Text, numbers and degrees, as tables spell them."""

import re

import polars as pl

from wherenext.readers.shared.columns import simplify
from wherenext.readers.shared.context import Origin

_SAMPLE_ROWS = 10_000
_MISSING = ["", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"]
_ANGLE = (
    r"^(?<before>[NSEW-])?\s*(?<degrees>\d+(?:\.\d+)?)\s*[°º]?\s*"
    r"(?:(?<minutes>\d+(?:\.\d+)?)\s*['\u2032]\s*(?:(?<seconds>\d+(?:\.\d+)?)\s*[\x22\u2033])?)?"
    r"\s*(?<after>[NSEW])?$"
)
_FALSE = ["false", "f", "no", "n", "0", "invalid", "v", "none", "falsch", "faux", "falso"]
_METRES_PER_UNIT = {"mm": 0.001, "cm": 0.01, "km": 1000.0, "ft": 0.3048, "feet": 0.3048}


def text(values: pl.Series, origin: Origin) -> pl.Series:
    """Return a column as text. A whole number has no decimal point, and empty text is null."""
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise origin.error(1, f"{values.name} holds lists or objects. Give one value a row.")
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    values = values.cast(pl.String)
    return values.replace("", None) if (values == "").any() else values


def ids(values: pl.Series, rows: pl.Series, origin: Origin) -> pl.Series:
    """Return ids as text, unless a spreadsheet has rounded them, which merges different ones."""
    spelled = text(values, origin)
    is_rounded = spelled.head(_SAMPLE_ROWS).str.contains(r"^\d(?:[.,]\d+)?E\+\d\d$")
    problem = "is an id that a spreadsheet has rounded. Format the column as text and export again."
    origin.refuse(is_rounded, values, rows, problem)
    return spelled


def present(values: pl.Series, origin: Origin) -> pl.Series:
    """Return trimmed text, with null for the usual ways to write that a value is missing."""
    values = text(values, origin).str.strip_chars()
    return values.set(values.str.to_lowercase().is_in(_MISSING).fill_null(False), None)


def numbers(values: pl.Series, rows: pl.Series, origin: Origin) -> pl.Series:
    """Return a column as numbers. A comma is a decimal comma."""
    if (plain := _plain_numbers(values, origin)) is not None:
        return plain
    written = present(values, origin)
    may_be_thousands = written.str.contains(r"^[1-9]\d{0,2},\d{3}$")
    if may_be_thousands.sum() == written.str.contains(",").sum():
        problem = "may have a decimal comma or a thousands comma. Write it with neither."
        origin.refuse(may_be_thousands, values, rows, problem)
    spelled = _with_points(values, origin)
    parsed = spelled.cast(pl.Float64, strict=False)
    unread = parsed.is_null() & spelled.is_not_null()
    origin.refuse(unread, values, rows, "is not a number. Correct it or leave it empty.")
    return parsed


def coordinates(
    lat: pl.Series, lon: pl.Series, rows: pl.Series, origin: Origin
) -> tuple[pl.Series, pl.Series]:
    """Return degrees north and east. A few impossible ones pass; a column of them does not."""
    north, east = _angles(lat, rows, origin), _angles(lon, rows, origin)
    if simplify(lat.name).endswith("e7") or _can_only_be_e7(north, east):
        return _from_e7(north, 90), _from_e7(east, 180)
    for values, degrees, limit in ((lat, north, 90), (lon, east, 360)):
        beyond = degrees.abs() > limit
        if 2 * beyond.sum() > degrees.count():
            problem = (
                "is out of range, like most of its column. Give WGS 84 degrees, name the column "
                "latitudeE7 if it is E7, or use `columns=` if latitude and longitude are swapped."
            )
            origin.refuse(beyond, values, rows, problem)
    return north, east


def metres(values: pl.Series, rows: pl.Series, origin: Origin) -> pl.Series:
    """Return lengths in metres, by the unit in brackets after the column's name, if any."""
    unit = re.search(r"[(\[](\w+)[)\]]$", values.name.lower())
    return numbers(values, rows, origin) * _METRES_PER_UNIT.get(unit[1] if unit else "", 1.0)


def is_false(values: pl.Series, origin: Origin) -> pl.Series:
    """Tell which values say no. NMEA's V, for void, is one of them."""
    return text(values, origin).str.to_lowercase().is_in(_FALSE).fill_null(False)


def _plain_numbers(values: pl.Series, origin: Origin) -> pl.Series | None:
    if not values.dtype.is_numeric():
        values = text(values, origin)
    parsed = values.cast(pl.Float64, strict=False)
    if parsed.null_count() > values.null_count():
        return None
    return parsed.fill_nan(None) if parsed.is_nan().any() else parsed


def _with_points(values: pl.Series, origin: Origin) -> pl.Series:
    return present(values, origin).str.replace_many([",", "\u2212"], [".", "-"])


def _angles(values: pl.Series, rows: pl.Series, origin: Origin) -> pl.Series:
    """Read 52.52, 52,52, 52.52N and 52°31'12"N."""
    if (plain := _plain_numbers(values, origin)) is not None:
        return plain
    spelled = _with_points(values, origin)
    if (plain := _plain_numbers(spelled, origin)) is not None:
        return plain
    degrees, minutes, seconds = (
        pl.col(part).cast(pl.Float64) for part in ("degrees", "minutes", "seconds")
    )
    size = degrees + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600
    is_negative = pl.coalesce("before", "after").is_in(["-", "S", "W"])
    parts = spelled.str.to_uppercase().str.extract_groups(_ANGLE).struct.unnest()
    angles = parts.select(pl.when(is_negative).then(-size).otherwise(size)).to_series()
    angles = angles.fill_null(spelled.cast(pl.Float64, strict=False))
    unread = angles.is_null() & spelled.is_not_null()
    origin.refuse(unread, values, rows, "is not a coordinate. Write degrees, such as 52.52.")
    return angles


def _can_only_be_e7(lat: pl.Series, lon: pl.Series) -> bool:
    """Tell whether most values are too large for metres, and even for millionths of a degree."""
    return 2 * ((lat.abs() > 90e6) | (lon.abs() > 180e6)).sum() > lat.count()


def _from_e7(values: pl.Series, limit_degrees: int) -> pl.Series:
    # Some of Google's exports hold negative values as unsigned 32-bit numbers.
    signed = values.zip_with((values <= limit_degrees * 1e7).fill_null(True), values - 2.0**32)
    return pl.Series(signed.to_numpy() / 1e7, nan_to_null=True)
