"""The formats, and how a file's name and first bytes tell which one it has."""

import importlib
import re
from collections.abc import Callable, Iterator

from wherenext.errors import InputError
from wherenext.readers.shared.context import NoLocationsError, Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.parts import Part

Reader = Callable[[File, Origin], Iterator[Part]]

_READERS = {
    "csv": "delimited.read",
    "xlsx": "excel.read",
    "parquet": "parquet.read",
    "json": "json_table.read",
    "geojson": "geojson.read",
    "gpx": "gpx.read",
    "kml": "kml.read",
    "google-timeline": "google_timeline.read",
    "google-records": "google_records.read",
    "google-semantic": "google_semantic.read",
    "google-edits": "google_records.read_edits",
    "owntracks": "owntracks.read",
    "overland": "overland.read",
    "home-assistant": "home_assistant.read",
    "traccar": "traccar.read",
    "swarm": "swarm.read",
    "geolife": "geolife.read",
    "snap": "research.read_snap",
    "tsmc2014": "research.read_tsmc2014",
    "t-drive": "research.read_t_drive",
    "llm-mob": "llm_mob.read",
    "movebank": "research.read_movebank",
    "trackintel": "delimited.read",
}
FORMATS = tuple(_READERS)

_BY_SUFFIX = {
    ".plt": "geolife",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".parquet": "parquet",
    ".gpx": "gpx",
    ".kml": "kml",
    ".rec": "owntracks",
}
#: The first that matches wins. Every table that none of them matches is taken for CSV.
_IN_JSON = {
    "google-semantic": rb'"timelineObjects"\s*:',
    "google-edits": rb'"timelineEdits"\s*:',
    "google-timeline": rb'"(semanticSegments|rawSignals|timeline(Path|Memory)|topCandidate)"\s*:',
    "google-records": rb'"locations"\s*:\s*\[(?s:.*?)"(latitudeE7|timestampMs)"|"locations"[^}]*$',
    "owntracks": rb'"_type"\s*:\s*"(location|transition|waypoints?|configuration|lwt)"',
    "overland": rb'"locations"\s*:\s*\[(?s:.*?)"(Feature|geometry)"',
    "home-assistant": rb'(?s)\A(?=.*"entity_id")(?=.*"attributes").*"last_(updated|changed)"',
    "geojson": rb'"features"\s*:|"type"\s*:\s*"Feature(Collection)?"',
    "swarm": rb'"venue"\s*:\s*\{',
    "json": rb"",
}
#: Tables of points may carry a whole message or feature in each row. So these formats must also
#: have one of some keys at one of some ijson prefixes.
_OUTERMOST = {
    "owntracks": (["_type"], ["", "item", "data.item", "locations.item"]),
    "overland": (["geometry"], ["locations.item", "item.locations.item"]),
    "geojson": (["features", "geometry"], ["", "item"]),
}
_AT_START = {
    "parquet": rb"PAR1",
    "gpx": rb"(?=<)(?s:.*?)<(\w+:)?gpx[\s>]",
    "kml": rb"(?=<)(?s:.*?)<(\w+:)?kml[\s>]",
    "owntracks": rb"\d{4}-\S+Z\s+\S+\s+\{",
    "snap": rb"\S+[ \t]+\d{4}-\d\d-\d\d[T ]\S+([ \t]+[-+\d.,eE]*){2}[ \t]+\S+[ \t]*([\r\n]|$)",
    "tsmc2014": rb"([^\t\n]*\t){6}-?\d+\t\w{3} \w{3} \d\d ",
    "t-drive": rb"\d+,\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,(1\d\d|0)\.\d+,\d\d?\.\d+([\r\n]|$)",
    "llm-mob": rb"id,user_id,location_id,[\w,]*start_day,[\w,]*start_min,[\w,]*weekday\s",
    "traccar": rb"id,deviceId,protocol,serverTime,deviceTime,fixTime,",
}
_GOOGLE_NAMES = ("records.json", "timeline.json", "location-history.json")
_PREAMBLE = re.compile(rb"(\xef\xbb\xbf)?(\s|#[^\n]*\n)*")


def reader(name: str) -> Reader:
    """Import and return a format's reader."""
    module, function = _READERS[name].split(".")
    found: Reader = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    return found


def recognise(file: File, *, as_table: bool = False) -> str:
    """Return the name of a file's format. `as_table` takes an app's JSON records for a table."""
    if not (head := _PREAMBLE.sub(b"", file.head, count=1)):
        raise NoLocationsError(f"{file.label} is empty.")
    if file.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[file.suffix]
    if file.suffix == ".geojson" and b'"locations"' not in head:
        return "geojson"
    if re.match(rb'\{\s*["}]|\[\s*[\[{\]]', head):
        if b'"google_maps_url"' in head:
            raise NoLocationsError(f"{file.label} lists saved or reviewed places, not visits.")
        name = _json_format(file, head)
        return "json" if as_table and name in ("owntracks", "home-assistant") else name
    if file.parts[-1].lower() in _GOOGLE_NAMES:
        raise InputError(f"{file.label} is not JSON. It is damaged; export it again.")
    for name, mark in _AT_START.items():
        if re.match(mark, head):
            return name
    if head.startswith((b"//", b"/*")):
        raise NoLocationsError(
            f"{file.label} begins with a comment, which JSON forbids. Remove it."
        )
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        error = InputError if b"l\0a\0t" in head.lower() else NoLocationsError
        raise error(f"{file.label} is UTF-16 text. Save it again as UTF-8.")
    if b"\0" in head[:1024] or head.startswith(b"<"):
        raise NoLocationsError(
            f"{file.label} is in no format that wherenext reads. Archives must be named .zip or "
            f".gz, and the formats are {', '.join(FORMATS)}."
        )
    return "csv"


def _json_format(file: File, head: bytes) -> str:
    from wherenext.readers.shared.json_stream import prefix_of

    def fits(name: str) -> bool:
        keys, prefixes = _OUTERMOST.get(name, ((), ()))
        return not keys or any(prefix_of(file, key, prefixes) is not None for key in keys)

    return next(name for name, mark in _IN_JSON.items() if re.search(mark, head) and fits(name))
