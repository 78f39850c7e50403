"""A table in JSON: objects in a list or one a line, which other objects may wrap."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import polars as pl

from wherenext.readers.shared import columns, json_stream, tracks
from wherenext.readers.shared.context import ROW, NoLocationsError, Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import BATCH_RECORDS, tidy_table

Row = dict[str, Any]

#: Objects under these keys describe the record itself. Others may describe anything, such as the
#: nearest address, so their values are columns only by their full path: geodata.name.
_OWN_ATTRIBUTES = re.compile(
    r"(?i)_?(attributes|properties|fields|source|payload|data|values?|location|loc|position|point"
    r"|coord(s|inates?)?|geo(metry|location)?|gps|lat_?l(ng|on))"
)
#: Objects under these keys are something that has an id.
_IDENTIFIED = ("user", "person", "device", "place", "venue")
_WHOSE = {name: columns.HISTORY[name] for name in ("user", "device")}


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read objects whose keys are usual names of columns."""
    # Whatever else this is may be huge, and is not worth parsing to find that out.
    if not origin.reading.columns and not re.search(
        rb'(?i)"(\w*lat|y"|geom|wkt|coordinates|place|venue|location_?id|poi)', file.head
    ):
        raise NoLocationsError(
            f"{file.label} is JSON with no location history. Give the file that has the points, "
            "such as Timeline.json or Records.json."
        )
    chosen = tuple(origin.reading.columns.items())
    with json_stream.well_shaped(file.label):
        objects = _outermost(file)
        first = list(islice(objects, 2))
        wrapped = list(islice(_wrapped(first[:1], (), {}, chosen), 2))
        is_record = any(
            isinstance(one, dict) and _is_record(tuple(flat(one)), chosen) for one in first
        )
        if not wrapped or (is_record and (len(first) > 1 or len(wrapped) == 1)):
            records = chain(first, objects)
            yield from tidy_rows(records if is_record else _unwrapped(records), origin)
            return
        lists: defaultdict[tuple[str, ...], list[Row]] = defaultdict(list)
        for item in chain(first, objects):
            for path, row in _wrapped(item, (), {}, chosen):
                lists[path].append(row)
        named = {".".join(path): records for path, records in lists.items()}
        yield from tracks.read_sections(named, tidy_rows, origin, "JSON lists")


def rows(file: File) -> Iterator[Row]:
    """Yield each object of a table that is not history."""
    return _unwrapped(_outermost(file))


def tidy_rows(objects: Iterable[Row], origin: Origin) -> Iterator[pl.DataFrame]:
    """Type objects as a table whose columns have yet to be recognised."""
    origin.unit = "record"
    seen: dict[str, None] = {}
    for table in tables(objects):
        seen |= dict.fromkeys(table.columns)
        absent = {name: pl.lit(None) for name in seen if name not in table.columns}
        yield tidy_table(table.with_columns(**absent), origin)


def tables(objects: Iterable[Row]) -> Iterator[pl.DataFrame]:
    """Yield batches of objects as tables, without their lists."""
    objects, done = iter(objects), 0
    while batch := list(islice(objects, BATCH_RECORDS // 5)):
        if {dict, list} & set(map(type, chain.from_iterable(map(dict.values, batch)))):
            batch = [flat(row) for row in batch]
        names = dict.fromkeys(chain.from_iterable(batch))
        table = pl.DataFrame(
            pl.Series(name, [row.get(name) for row in batch], strict=False) for name in names
        )
        yield table.with_row_index(ROW, done + 1)
        done += len(batch)


def flat(record: Row) -> Row:
    """Return an object's plain values, and those of the objects in it. The outermost key wins."""
    row = {key: value for key, value in record.items() if not isinstance(value, dict | list)}
    if record.get("type") == "Point" and record.get("coordinates"):
        row["lon"], row["lat"], *_ = record["coordinates"]
    for key, value in record.items():
        if not isinstance(value, dict):
            continue
        inner = flat(value)
        if key in _IDENTIFIED:
            row[key] = inner.get("id", inner.get("name"))
        is_own = _OWN_ATTRIBUTES.fullmatch(key)
        for name, cell in inner.items():
            is_spot = key in ("place", "venue") and name not in ("id", "created_at")
            row.setdefault(name if is_own or is_spot else f"{key}.{name}", cell)
    return row


def _outermost(file: File) -> Iterator[Any]:
    return json_stream.items(file, "item" if json_stream.is_array(file) else "")


def _unwrapped(items: Iterator[Any]) -> Iterator[Row]:
    """Yield the objects or, if there is just one, those in its longest list."""
    first = list(islice(items, 2))
    if len(first) == 1 and isinstance(first[0], dict):
        lists = (value for value in first[0].values() if isinstance(value, list))
        of_objects = (value for value in lists if value and isinstance(value[0], dict))
        first = max(of_objects, key=len, default=first)
    return (item for item in chain(first, items) if isinstance(item, dict))


@lru_cache(maxsize=256)
def _is_record(keys: tuple[str, ...], chosen: tuple[tuple[str, str], ...]) -> bool:
    found = columns.match(keys, columns.HISTORY, dict(chosen)).keys()
    return bool(found & {"time", "start", "date"} and found & {"lat", "geometry", "place"})


def _wrapped(
    wrapper: Any, path: tuple[str, ...], whose: Row, chosen: tuple[tuple[str, str], ...]
) -> Iterator[tuple[tuple[str, ...], Row]]:
    """Yield the records at any depth, each with the keys above it and the person named there."""
    if isinstance(wrapper, dict):
        stated = flat(wrapper)
        named = columns.match(stated, _WHOSE, {k: v for k, v in chosen if k in _WHOSE})
        whose = whose | {name: stated[name] for name in named.values()}
        children = [((*path, key), child) for key, child in wrapper.items()]
    elif isinstance(wrapper, list):
        children = [(path, child) for child in wrapper]
    else:
        return
    has_records = False
    for below, child in children:
        if isinstance(child, dict):
            row = flat(child)
            if has_records or _is_record(tuple(row), chosen):
                # In a list, the rest are records too, though some may lack a value.
                has_records = isinstance(wrapper, list)
                yield path, whose | row
                continue
        yield from _wrapped(child, below, whose, chosen)
