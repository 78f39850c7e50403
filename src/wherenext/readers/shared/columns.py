"""The usual names of columns, and which of a table's columns they point to."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from wherenext.readers.shared.context import ROW, NoLocationsError, Origin

#: For each of our columns, the names that stand for it, best first, as `simplify` leaves them.
Vocabulary = Mapping[str, str]

HISTORY: Vocabulary = {
    "user": "user userid uid username person personid individuallocalidentifier individual "
    "individualid participant participantid subject subjectid animal animalid taglocalidentifier "
    "vehicleid vehicle taxiid driverid customerid memberid agentid",
    "device": "device deviceid devicetag devicename trackerid",
    "time": "time timestamp datetime trackedat utctimestamp timestamputc utctime timeutc "
    "datetimeutc utcdatetime timestampms timems recordedat checkintime checkinat localtime "
    "timelocal localdatetime eventtime fixtime gpstime unixtime epoch tst isotst createdat ts t "
    "utc timeofday",
    "date": "date startdate utcdate localdate day",
    "start": "start startedat starttime starttimestamp startutc startdatetime arrival "
    "arrivaltime arrived arrivedat begin",
    "end": "end finishedat endedat endtime endtimestamp endutc enddatetime departure "
    "departuretime departed leftat leavingdatetime finish",
    "end_date": "enddate",
    "lat": "lat latitude latitudee7 late7 locationlat latitudens latdeg gpslatitude gpslat y",
    "lon": "lon longitude lng long longitudee7 lone7 lnge7 locationlong locationlon longitudeew "
    "londeg gpslongitude gpslon x",
    "geometry": "geometry geom wkt wkb thegeom wkbgeometry lonlat center",
    "accuracy": "horizontalaccuracy accuracyhorizontal accuracy accuracym accuracymeters "
    "accuracyinmeters horizontalaccuracym horizontalaccuracymeters gpsaccuracy locationaccuracy "
    "positionaccuracy haccuracy horizacc acc hacc eobshorizontalaccuracyestimate "
    "locationerrornumerical coordinateuncertaintyinmeters",
    "valid": "valid isvalid gpsvalid fixvalid validfix",
    "track": "track trackid trajectoryid trajid",
    "visit": "visit visitid checkinid",
    "place": "place placeid venueid locationid poiid locid spotid venue poi",
    "name": "name placename venuename locationname poiname",
    "category": "category venuecategory venuecategoryname categoryname poicatname",
    "utc_offset_min": "utcoffsetmin timezoneoffset",
    "zone": "timezone tz",
    "role": "role",
}
ACCURACY = frozenset(HISTORY["accuracy"].split())


@lru_cache(maxsize=4096)
def simplify(name: str) -> str:
    """Return a column's name without case, punctuation or a remark in brackets."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", name.lower())


def match(
    names: Iterable[str], vocabulary: Vocabulary, chosen: Mapping[str, str]
) -> dict[str, str]:
    """Return the table's name for each of our columns that it has. `chosen` comes first."""
    names = [name for name in names if name != ROW]
    found = {}
    for ours, theirs in chosen.items():
        alike = [name for name in names if simplify(name) == simplify(theirs)]
        if alike:
            found[ours] = theirs if theirs in alike else alike[0]
    free = {simplify(name): name for name in reversed(names) if name not in found.values()}
    for ours, usual in vocabulary.items():
        ranks = _ranks(usual)
        if ours not in found and not ranks.keys().isdisjoint(free):
            found[ours] = free[min(ranks.keys() & free, key=ranks.__getitem__)]
    return found


@lru_cache
def _ranks(usual: str) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(usual.split())}


def lacks(origin: Origin, wanted: list[str], names: Iterable[str], cure: str) -> NoLocationsError:
    """Return the error for a table without the columns that it needs."""
    has = ", ".join(name for name in names if name != ROW)[:200]
    return NoLocationsError(
        f"{origin.label} has no column for {' or '.join(wanted)}. It has: {has}. {cure}"
    )
