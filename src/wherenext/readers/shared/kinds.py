"""Tells what a table holds, from the names of its columns and, in doubt, from its first rows."""

import re
from collections.abc import Callable, Iterable

import polars as pl

from wherenext.errors import InputError
from wherenext.readers.shared import values
from wherenext.readers.shared.columns import HISTORY, lacks, match, simplify
from wherenext.readers.shared.context import NoLocationsError, Origin

#: Returns the first rows of a column. It is called only when the names leave a doubt.
Sample = Callable[[str], pl.Series]

_OF_SAVED_PLACES = {
    "label": f"{HISTORY['name']} title label desc",
    "radius": "radius rad radiusm",
    "edited": "updatedat",
}
_OF_MOVEBANK = {
    "lon": "locationlong",
    "id": "individuallocalidentifier taglocalidentifier individualid tagid deploymentid eventid",
}
_ONLY_OF_FIXES = {"accuracy", "valid", "track", "device"}
_ONLY_OF_VISITS = {"end", "end_date", "visit", "place", "name", "category", "role"}


def locate(
    names: Iterable[str], origin: Origin, sample: Sample, geometry: str = ""
) -> dict[str, str]:
    """Match the columns of location history. Visits get a `start`, and fixes a `time`.

    `geometry` is the column that the file itself declares to hold its shapes.
    """
    names, chosen = list(names), origin.reading.columns
    found = match(names, HISTORY, {"geometry": geometry, **chosen} if geometry else chosen)
    if "lat" not in found and "place" not in found and "geometry" not in found:
        found |= match(names, {"place": "location"}, {})
    if "date" in found and not {"time", "start"} & found.keys():
        found["time"] = found.pop("date")
    is_shape_chosen = "geometry" in chosen and "lat" not in chosen
    if is_shape_chosen or ("geometry" in found and _has_bare_axes(found, origin)):
        found = {ours: found[ours] for ours in found if ours not in ("lat", "lon")}
    _check_complete(names, found, origin)
    _check_not_saved_places(names, found, origin, sample)
    if _has_bare_axes(found, origin):
        _check_not_a_grid(found, origin, sample)
    _choose_kind(found, origin, sample)
    _follow_exporter(names, found, origin)

    unused = _ONLY_OF_FIXES if "start" in found else _ONLY_OF_VISITS
    # Fleets and studies have a device for each person, and call its column device_id.
    is_personal = "start" in found or simplify(found.get("device", "")) == "deviceid"
    if is_personal and "device" in found and "user" not in found and "device" not in chosen:
        found["user"] = found.pop("device")
    origin.reading.used.update(f"columns.{ours}" for ours in chosen.keys() - unused)
    return {ours: theirs for ours, theirs in found.items() if ours not in unused}


def _check_complete(names: list[str], found: dict[str, str], origin: Origin) -> None:
    chosen, lacking = origin.reading.columns, []
    if not {"time", "start"} & found.keys():
        lacking.append("time")
    if not {"place", "geometry"} & found.keys() or len({"lat", "lon"} & found.keys()) == 1:
        lacking += [name for name in ("lat", "lon") if name not in found]
    if {"rank", "probability"} <= set(names):
        raise NoLocationsError(f"{origin.label} holds predictions, not location history.")
    if not found and any(re.search(r"\d\d:\d\d", name) for name in names):
        raise NoLocationsError(
            f"{origin.label} has no header. Add a first line that names its columns, such as "
            "user,time,lat,lon."
        )
    if lacking:
        cure = ",".join(f"{name}=NAME" for name in lacking)
        raise lacks(origin, lacking, names, f'Say which is which with `columns="{cure}"`.')
    if absent := [repr(chosen[ours]) for ours in chosen.keys() - match(names, {}, chosen).keys()]:
        raise lacks(origin, absent, names, "Check the spelling in `columns=`.")


def _has_bare_axes(found: dict[str, str], origin: Origin) -> bool:
    """Tell whether the coordinates are called x and y, as anything with two axes may be."""
    guessed = (found.get(ours, "") for ours in {"lat", "lon"} - origin.reading.columns.keys())
    return any(simplify(name) in ("x", "y") for name in guessed)


def _check_not_a_grid(found: dict[str, str], origin: Origin, sample: Sample) -> None:
    y, x = found["lat"], found["lon"]
    texts = pl.concat(values.text(sample(name), origin) for name in (x, y))
    numbers = texts.cast(pl.Float64, strict=False).drop_nulls()
    if len(numbers) and (numbers % 1 == 0).all() and (numbers.abs() < 90e6).all():
        raise InputError(
            f"{origin.label} has only whole numbers in {x} and {y}: cells of a grid or metres, not "
            "WGS 84 degrees. Convert them, or replace them by a column `place` that names each "
            f'cell. If they are degrees, say so with `columns="lat={y},lon={x}"`.'
        )


def _check_not_saved_places(
    names: list[str], found: dict[str, str], origin: Origin, sample: Sample
) -> None:
    """Refuse a list of differently named spots, whose times say when each was saved."""
    if "time" in origin.reading.columns or found.keys() & {"start", "end", "accuracy"}:
        return
    signs, time = match(names, _OF_SAVED_PLACES, {}), found["time"]
    is_record = simplify(time) == "createdat" and ("place" not in found or "edited" in signs)
    if "label" in signs and (is_record or "radius" in signs):
        labels = sample(signs["label"])
        if 2 * labels.drop_nulls().n_unique() > len(labels):
            raise NoLocationsError(
                f"{origin.label} lists saved places, not where somebody was. To call places by "
                f'them, give it as `names=`. If it is history, use `columns="time={time}"`.'
            )


def _choose_kind(found: dict[str, str], origin: Origin, sample: Sample) -> None:
    """Leave `start` in the columns of visits, and `time` in those of fixes."""
    chosen = origin.reading.columns
    if "time" not in found:
        return
    if "start" in found:
        is_visit = "start" in chosen or ("place" in found and "time" not in chosen)
        del found["time" if is_visit else "start"]
    elif "end" in found or _has_places(found, origin, sample):
        found["start"] = found.pop("time")


def _has_places(found: dict[str, str], origin: Origin, sample: Sample) -> bool:
    """Tell check-ins from fixes of which a few are marked with a place."""
    if origin.has_places is None:
        origin.has_places = "place" in found
        is_located = "lat" in found or "geometry" in found
        if origin.has_places and is_located and "place" not in origin.reading.columns:
            places = values.text(sample(found["place"]), origin)
            origin.has_places = 2 * places.count() >= len(places)
            origin.reading.note(
                f"Tables read as fixes, as most rows have no {found['place']} "
                f'(`columns="place={found["place"]}"` makes them check-ins)',
                int(places.count() > 0 and not origin.has_places),
            )
    return origin.has_places


def _follow_exporter(names: list[str], found: dict[str, str], origin: Origin) -> None:
    """Apply what Movebank, Swarm and trackintel prescribe, in whichever kind of file."""
    time = simplify(found.get("time") or found["start"])
    if len(match(names, _OF_MOVEBANK, {})) == len(_OF_MOVEBANK):
        found |= match(names, {"valid": "visible"}, {}) | found
        if time == "timestamp":
            origin.zone = "UTC"
    elif time == "createdat" and simplify(found.get("utc_offset_min", "")) == "timezoneoffset":
        origin.zone = "UTC"
    elif time == "startedat" and simplify(found.get("end", "")) == "finishedat":
        free = [name for name in names if name not in found.values()]
        found |= match(free, {"visit": "id"}, {}) | found
