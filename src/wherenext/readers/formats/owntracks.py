"""OwnTracks' messages: in the Recorder's .rec files, as JSON, or as the app posts them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from wherenext.readers.formats import delimited
from wherenext.readers.shared import json_stream, parts, values
from wherenext.readers.shared.context import ROW, Origin, Reading
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import BATCH_RECORDS, tidy
from wherenext.tables import History

#: A wider region is a district or a town, and names no one place.
WIDEST_REGION_M = 500
#: A region's position is worked out from no fewer fixes in it.
MIN_REGION_FIXES = 3

_NUMBERS = ("tst", "created_at", "lat", "lon", "acc", "rad")
_TEXTS = ("_type", "t", "tid", "topic", "username", "device", "poi", "desc", "event")
_MESSAGE = pl.Schema(
    {**dict.fromkeys((*_NUMBERS, *_TEXTS), pl.String()), "inregions": pl.List(pl.String)}
)
_FIX = {name: name for name in ("user", "time", "lat", "lon", "device")} | {"accuracy": "acc"}
#: Triggers that report the position which the phone already has: ping, user, request and timer.
_RESTATING = ["p", "u", "r", "t"]
_FRESH_S = 60
_IN_STORE = re.compile(r"(?:^|/)(?:rec|last|waypoints|config)/([^/]+)/([^/]+)/[^/]+$")
_TOPIC = r"^[^/]+/(?<user>[^/]+)/(?<device>[^/]+)"


def history_of(
    messages: Iterable[Any], user: str, device: str | None = None, reading: Reading | None = None
) -> History:
    """Return the fixes and names in parsed messages that a known person sent.

    Numbers may be quoted. `device` is the app's X-Limit-D header; without it, the topic tells.
    Other types of message are ignored, and a value that cannot be read raises an InputError.
    `reading` gathers the notes.
    """
    origin = Origin("OwnTracks", reading or Reading(), user, unit="message")
    return parts.assemble(list(_tidy(_table(enumerate(messages, 1)), origin, user, device)))


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read locations as fixes, and the names of waypoints, regions and points of interest."""
    stored = _IN_STORE.search((file.path or "/".join(file.parts)).replace("\\", "/"))
    user, device = stored.groups() if stored else (None, None)
    if user:
        origin.accounts.add(user)
    is_json = re.match(rb"\W*[\[{]", file.head)
    for table in _json_tables(file, origin) if is_json else _rec_tables(file, origin):
        yield from _tidy(table, origin, user, device)


def _json_tables(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    origin.unit = "message"
    prefix = json_stream.prefix_of(file, "_type") or ""
    messages = enumerate(json_stream.items(file, prefix), 1)
    while batch := list(islice(messages, BATCH_RECORDS // 5)):
        yield _table(batch)


def _rec_tables(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read lines of a time, a kind and a payload. The Recorder stores any payload, JSON or not."""
    for block in delimited.blocks(file, delimited.LINES, origin):
        texts = "{" + block["line"].str.splitn("{", 2).struct[1]
        messages = None
        if not texts.has_nulls() and not texts.str.contains('"waypoints"', literal=True).any():
            with suppress(pl.exceptions.PolarsError):
                decoded = texts.str.json_decode(pl.Struct(_MESSAGE))
                messages = decoded.struct.unnest().with_columns(block[ROW])
        if messages is None:
            parsed = {}
            for line, text in zip(block[ROW], texts, strict=True):
                with suppress(ValueError, RecursionError):
                    parsed[line] = json.loads(text or "")
            origin.reading.note("OwnTracks lines skipped, not being JSON", len(texts) - len(parsed))
            messages = _table(parsed.items())
        yield messages


def _table(numbered: Iterable[tuple[int, Any]]) -> pl.DataFrame:
    """Return messages as text, with a row for each waypoint in a list of them."""
    rows = []
    for number, message in numbered:
        if isinstance(message, dict):
            rows.append(message | {ROW: number})
            sender = {"_type": "waypoint", "topic": message.get("topic"), ROW: number}
            rows += [sender | one for one in _listed(message, "waypoints", dict)]
    cells: dict[str, list[Any]] = {
        name: [None if (cell := row.get(name)) is None else str(cell) for row in rows]
        for name in (*_NUMBERS, *_TEXTS)
    }
    cells["inregions"] = [_listed(row, "inregions", str) or None for row in rows]
    cells[ROW] = [row[ROW] for row in rows]
    return pl.DataFrame(cells, {**_MESSAGE, ROW: pl.UInt32})


def _listed(message: dict[str, Any], key: str, kind: type) -> list[Any]:
    items = message.get(key)
    return [item for item in items if isinstance(item, kind)] if isinstance(items, list) else []


def _tidy(
    messages: pl.DataFrame, origin: Origin, user: str | None, device: str | None
) -> Iterator[pl.DataFrame]:
    kind = pl.col("_type").str.strip_chars().str.to_lowercase()
    messages = messages.with_columns(
        kind.fill_null(pl.when(pl.col("lat").is_not_null()).then(pl.lit("location")))
    )
    messages = messages.filter(pl.col("_type").is_in(["location", "waypoint", "transition"]))
    if messages.is_empty():
        return
    topic = messages["topic"].str.extract_groups(_TOPIC).struct
    account = topic["user"].str.to_lowercase()  # As the Recorder does.
    if user is None:
        origin.accounts.update(account.filter(messages["username"].is_null()).drop_nulls().unique())
    messages = messages.with_columns(
        *(values.numbers(messages[name], messages[ROW], origin) for name in _NUMBERS),
        user=pl.coalesce(pl.lit(user, pl.String), "username", account, pl.lit(origin.user)),
        device=pl.coalesce(pl.lit(device, pl.String), "device", topic["device"], "tid"),
    )
    locations = messages.filter(pl.col("_type") == "location")
    yield tidy(locations.with_columns(time=_time()), _FIX, origin)
    if any(messages[name].count() for name in ("desc", "poi", "inregions")):
        yield _names(messages.drop_nulls(["lat", "lon"]))


def _time() -> pl.Expr:
    """Return when the phone was there. At rest, it sends its last fix again, with the old `tst`."""
    sent = pl.max_horizontal("created_at", "tst")
    is_repeat = sent > sent.min().over("user", "device", "tst")
    is_restated = pl.col("t").is_in(_RESTATING) & (sent - pl.col("tst") > _FRESH_S)
    return pl.when(is_repeat | is_restated).then(sent).otherwise("tst")


def _names(messages: pl.DataFrame) -> pl.DataFrame:
    """Return named spots. Only a waypoint states where its region is; other messages hint at it."""
    from wherenext.geo import metres_between

    kind, lat, lon = pl.col("_type"), pl.col("lat"), pl.col("lon")

    def spots(rows: pl.DataFrame, name: str, is_wide: pl.Expr, doubt: int) -> pl.DataFrame:
        position = pl.when(~is_wide.fill_null(False)).then(pl.col("lat", "lon"))
        named = rows.filter(pl.col(name) != "")
        return named.select("user", pl.col(name).alias("name"), position, **{parts.DOUBT: doubt})

    def centres(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        spread_m = metres_between(lat.median(), lon.median()).quantile(0.9)
        return rows.group_by("user", name, maintain_order=True).agg(
            lat.median(), lon.median(), rad=spread_m, fixes=pl.len()
        )

    is_wide = pl.col("rad") > WIDEST_REGION_M
    waypoints = messages.filter(kind == "waypoint")
    latest = waypoints.unique(["user", "desc", "tst"], keep="last", maintain_order=True)
    inside = messages.select("user", "inregions", "lat", "lon").explode("inregions")
    regions = centres(inside, "inregions").filter(pl.col("fixes") >= MIN_REGION_FIXES)
    entries = centres(messages.filter(pl.col("event") == "enter"), "desc")
    return pl.concat(
        [
            spots(latest, "desc", is_wide, doubt=0),
            spots(messages, "poi", pl.lit(False), doubt=0),
            spots(regions, "inregions", is_wide, doubt=1),
            spots(entries, "desc", is_wide, doubt=2),
        ]
    )
