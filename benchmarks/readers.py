"""Measures the readers. Each command prints a table.

    python benchmarks/readers.py samples FOLDER     point counts against an independent parse
    python benchmarks/readers.py rates              rows a second, at two sizes ten times apart
    python benchmarks/readers.py gpx                against gpxpy
    python benchmarks/readers.py records            peak memory from a 1 GB Records.json to visits
    python benchmarks/readers.py csv                peak memory of reading a large CSV
    python benchmarks/readers.py parquet            fixes grouped by person, and interleaved
    python benchmarks/readers.py geolife FOLDER     loading every shard

Times are CPU seconds of all threads unless they say otherwise. It needs Linux for peak memory.
"""

import csv
import gzip
import io
import json
import multiprocessing
import re
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from string import Formatter
from typing import Any
from xml.etree import ElementTree

import polars as pl
import typer

from wherenext import execution
from wherenext.errors import InputError
from wherenext.readers import read

app = typer.Typer(help=__doc__, add_completion=False)

START_S = 1_600_000_000
#: For each format: a file name, what comes first, one row, what parts two rows, and what ends it.
LAYOUTS = {
    "csv": ("a.csv", "user,time,lat,lon\n", "7,{iso},{lat},{lon}", "\n", "\n"),
    "snap": ("a.txt", "", "7\t{iso}\t{lat}\t{lon}\tp{hour}", "\n", "\n"),
    "tsmc2014": ("a.txt", "", "7\tp{hour}\tc\tBar\t{lat}\t{lon}\t480\t{twitter}", "\n", "\n"),
    "t-drive": ("a.txt", "", "7,{date} {clock},{lon},{lat}", "\n", "\n"),
    "movebank": (
        "a.csv",
        "visible,timestamp,location-long,location-lat,individual-local-identifier\n",
        "true,{date} {clock}.000,{lon},{lat},Leroy",
        "\n",
        "\n",
    ),
    "trackintel": (
        "a.csv",
        "id;user_id;tracked_at;geom\n",
        "{epoch};7;{date} {clock}+00:00;POINT ({lon} {lat})",
        "\n",
        "\n",
    ),
    "geolife": ("a.plt", "header\n" * 6, "{lat},{lon},0,492,{days},{date},{clock}", "\n", "\n"),
    "owntracks": (
        "a.rec",
        "",
        '{iso}\t*\t{{"_type":"location","lat":{lat},"lon":{lon},"tst":{epoch},"acc":9}}',
        "\n",
        "\n",
    ),
    "json": ("a.json", "[", '{{"time":"{iso}","lat":{lat},"lon":{lon}}}', ",\n", "]"),
    "geojson": (
        "a.geojson",
        '{"type":"FeatureCollection","features":[',
        '{{"type":"Feature","geometry":{{"type":"Point","coordinates":[{lon},{lat}]}},'
        '"properties":{{"time":"{iso}"}}}}',
        ",\n",
        "]}",
    ),
    "overland": (
        "a.json",
        '{"locations":[',
        '{{"type":"Feature","geometry":{{"type":"Point","coordinates":[{lon},{lat}]}},'
        '"properties":{{"timestamp":"{iso}","horizontal_accuracy":9}}}}',
        ",\n",
        "]}",
    ),
    "home-assistant": (
        "a.json",
        "[[",
        '{{"entity_id":"person.a","attributes":{{"latitude":{lat},"longitude":{lon}}},'
        '"last_updated":"{iso}"}}',
        ",\n",
        "]]",
    ),
    "traccar": (
        "a.csv",
        "id,deviceId,protocol,serverTime,deviceTime,fixTime,latitude,longitude,address,accuracy\n",
        "{epoch},7,osmand,{iso},{iso},{iso},{lat},{lon},1 Road, Town,9.0",
        "\n",
        "\n",
    ),
    "swarm": (
        "a.json",
        '{"items":[',
        '{{"id":"{epoch}","createdAt":{epoch},"venue":{{"id":"p{hour}","name":"Bar",'
        '"location":{{"lat":{lat},"lng":{lon}}}}}}}',
        ",\n",
        "]}",
    ),
    "google-records": (
        "Records.json",
        '{\n  "locations": [',
        '{{\n    "latitudeE7": {lat_e7},\n    "longitudeE7": {lon_e7},\n    "accuracy": 20,\n'
        '    "source": "WIFI",\n    "deviceTag": 1234567890,\n    "timestamp": "{iso}"\n  }}',
        ", ",
        "]\n}",
    ),
    "google-edits": (
        "a.json",
        '{"timelineEdits":[',
        '{{"rawSignal":{{"signal":{{"position":{{"point":{{"latE7":{lat_e7},"lngE7":{lon_e7}}},'
        '"timestamp":"{iso}"}}}}}}}}',
        ",\n",
        "]}",
    ),
    "google-semantic": (
        "a.json",
        '{"timelineObjects":[',
        '{{"placeVisit":{{"location":{{"latitudeE7":{lat_e7},"longitudeE7":{lon_e7},'
        '"placeId":"p{hour}"}},"duration":{{"startTimestamp":"{iso}","endTimestamp":"{iso}"}}}}}}',
        ",\n",
        "]}",
    ),
    "google-timeline": (
        "Timeline.json",
        '{"semanticSegments":[',
        '{{"timelinePath":[{{"point":"{lat}°, {lon}°","time":"{date}T{clock}.000+08:00"}}]}}',
        ",\n",
        "]}",
    ),
    "gpx": (
        "a.gpx",
        '<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>\n',
        '<trkpt lat="{lat}" lon="{lon}"><ele>34.5</ele><time>{iso}</time></trkpt>',
        "\n",
        "</trkseg></trk></gpx>",
    ),
    "kml": (
        "a.kml",
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Document>',
        "<Placemark><TimeStamp><when>{iso}</when></TimeStamp>"
        "<Point><coordinates>{lon},{lat}</coordinates></Point></Placemark>",
        "\n",
        "</Document></kml>",
    ),
}


def commuter(row: pl.Expr) -> dict[str, pl.Expr]:
    """Return a fix every 30 s of somebody who changes between two places every six hours."""
    noise = (row.hash() % 1000) / 1e7
    return {
        "time": pl.from_epoch(START_S + 30 * row).dt.replace_time_zone("UTC"),
        "lat": (39.9 + row // 720 % 2 * 0.02 + noise).round(7),
        "lon": (116.4 + noise).round(7),
    }


def write_sample(format: str, folder: Path, rows: int) -> Path:
    """Write that many rows in a format."""
    if format in ("parquet", "xlsx"):
        path, fixes = folder / f"a.{format}", pl.select(**commuter(pl.int_range(rows)))
        if format == "parquet":
            fixes.write_parquet(path)
        else:
            fixes.with_columns(pl.col("time").dt.strftime("%FT%TZ")).write_excel(path)
        return path
    name, opening, row, between, closing = LAYOUTS[format]
    moment = pl.col("time").dt
    fields = {
        "lat": pl.col("lat"),
        "lon": pl.col("lon"),
        "lat_e7": (pl.col("lat") * 1e7).cast(pl.Int64),
        "lon_e7": (pl.col("lon") * 1e7).cast(pl.Int64),
        "iso": moment.strftime("%FT%TZ"),
        "date": moment.strftime("%F"),
        "clock": moment.strftime("%T"),
        "twitter": moment.strftime("%a %b %d %T +0000 %Y"),
        "hour": moment.hour(),
        "epoch": moment.epoch("s"),
        "days": (moment.epoch("s") / 86400 + 25569).round(10),
    }
    line = pl.concat_str(
        piece
        for literal, field, _, _ in Formatter().parse(row)
        for piece in (pl.lit(literal), *([fields[field]] if field else []))
    )
    with (folder / name).open("w", encoding="utf-8") as stream:
        for first in range(0, rows, 500_000):
            fixes = pl.select(**commuter(pl.int_range(first, min(first + 500_000, rows))))
            stream.write(between if first else opening)
            stream.write(fixes.select(line.str.join(between)).item())
        stream.write(closing)
    return folder / name


def count_rows(path: Path) -> int:
    """Read everything, and return the number of fixes and visits."""
    history = read(path)
    heights = execution.run(lambda shard: shard().height, history.shards, label="Loading")
    return history.visits.height + sum(heights)


def count_visits(path: Path) -> int:
    """Go all the way to visits at places."""
    from wherenext import places

    settings = places.PlaceSettings()
    return places.settle(places.observe(read(path), settings), settings).visits.height


def cpu_s(work: Callable[[], Any], repeats: int = 3) -> float:
    """Return the least CPU time of a few runs."""
    spans = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        spans.append(time.process_time() - started)
    return min(spans)


def _measured(work: Callable[[Path], int], path: Path) -> dict[str, float]:
    started = time.perf_counter()
    result = work(path)
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return {
        "result": result,
        "wall_s": round(time.perf_counter() - started, 1),
        "cpu_s": round(time.process_time(), 1),
        "peak_mb": round(int(peak_kb) * 1024 / 1e6),
    }


def in_fresh_process(work: Callable[[Path], int], path: Path) -> dict[str, float]:
    """Return the result, times and peak memory of some work in a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, path).result()


def show(rows: list[dict[str, Any]]) -> None:
    print(pl.DataFrame(rows).write_csv(), end="")


@app.command()
def rates(rows: int = 20_000) -> None:
    """Rows per CPU second of every reader, at ROWS and at ten times as many."""
    results = []
    for format in (*LAYOUTS, "parquet", "xlsx"):
        result: dict[str, Any] = {"format": format}
        for size, repeats in ((rows, 3), (10 * rows, 1)):
            with tempfile.TemporaryDirectory() as folder:
                path = write_sample(format, Path(folder), size)
                if size == rows and count_rows(path) != size:
                    raise SystemExit(f"{format} lost rows")
                span_s = cpu_s(partial(count_rows, path), repeats)
                result[f"rows_per_s_at_{size}"] = int(round(size / span_s, -3))
        results.append(result)
    show(results)


@app.command()
def gpx(rows: int = 100_000) -> None:
    """One track, read by wherenext and by gpxpy."""
    import gpxpy

    with tempfile.TemporaryDirectory() as folder:
        path = write_sample("gpx", Path(folder), rows)
        ours, theirs = cpu_s(lambda: count_rows(path)), cpu_s(lambda: gpxpy.parse(path.read_text()))
    spans = {"wherenext_s": ours, "gpxpy_s": theirs, "ratio": theirs / ours}
    show([{"points": rows} | {name: round(value, 2) for name, value in spans.items()}])


def _large_file(format: str, rows: int, work: Callable[[Path], int]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work(write_sample(format, Path(folder), 5000))  # Compiles the kernels.
        path = write_sample(format, Path(folder), rows)
        size = {"rows": rows, "file_mb": round(path.stat().st_size / 1e6)}
        show([size | in_fresh_process(work, path)])


@app.command()
def records(rows: int = 5_900_000) -> None:
    """From one person's Records.json to visits."""
    _large_file("google-records", rows, count_visits)


@app.command("csv")
def large_csv(rows: int = 10_000_000) -> None:
    """Reading one large CSV of fixes."""
    _large_file("csv", rows, count_rows)


@app.command()
def parquet(rows: int = 50_000_000, people: int = 1000) -> None:
    """From one Parquet file to visits, with rows grouped by person and then in order of time."""
    results, row, each = [], pl.int_range(1_000_000, dtype=pl.Int64), rows // people
    for order in ("grouped", "interleaved"):
        with tempfile.TemporaryDirectory() as folder:
            count_visits(write_sample("csv", Path(folder), 5000))  # Compiles the kernels.
            path, batches = Path(folder, "fixes.parquet"), []
            for first in range(0, rows, 1_000_000):
                at = row + first
                user, step = (
                    (at // each, at % each) if order == "grouped" else (at % people, at // people)
                )
                batches.append(pl.LazyFrame().select(user=user.cast(pl.String), **commuter(step)))
            pl.concat(batches, parallel=False).sink_parquet(path, compression="lz4")
            results.append({"order": order, "rows": rows} | in_fresh_process(count_visits, path))
    show(results)


@app.command()
def geolife(folder: Path) -> None:
    """Loading every shard of Geolife."""
    show([in_fresh_process(count_rows, folder)])


@app.command()
def samples(folder: Path) -> None:
    """Each file's rows, or its refusal, beside a count made with the standard library alone."""
    results = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            count, refusal = count_rows(path), None
        except InputError as error:
            count, refusal = 0, str(error).removeprefix(str(path)).split(".")[0].strip()
        expected = independent_count(path)
        results.append(
            {"file": path.name, "rows": count, "independent": expected, "refusal": refusal}
        )
    show(results)
    agreed = sum(result["rows"] == result["independent"] for result in results)
    refused = sum(result["refusal"] is not None for result in results)
    print(f"{agreed} of {len(results)} agree, of which {refused} are refused")


def independent_count(path: Path) -> int:
    """Count the things in a file that have both a time and a position."""
    data = path.read_bytes()
    if path.suffix == ".gz":
        data = gzip.decompress(data)
    if path.suffix == ".kmz":
        data = zipfile.ZipFile(path).read("doc.kml")
    if path.suffix in (".gpx", ".kml", ".kmz"):
        return _xml_count(ElementTree.fromstring(data))
    text = data.decode("utf-8-sig")
    if path.suffix == ".rec":
        messages = (json.loads(line[line.index("{") :]) for line in text.splitlines() if line)
        return sum(message["_type"] == "location" and "lat" in message for message in messages)
    if path.suffix == ".json":
        objects = list(_objects(json.loads(text)))
        return sum(map(_json_count, objects)) - _nested_count(objects)
    rows = csv.DictReader(io.StringIO(text), delimiter=";" if ";" in text[:40] else ",")
    return sum(
        any(cell for name, cell in row.items() if re.search("(?i)lat|geom", name))
        and row.get("visible") != "false"
        for row in rows
    )


def _xml_count(root: ElementTree.Element) -> int:
    def timed(name: str, clock: str) -> int:
        return sum(bool(item.findtext(clock)) for item in root.iterfind(f".//{{*}}{name}"))

    marks = [mark for mark in root.iterfind(".//{*}Placemark") if mark.find("{*}Point") is not None]
    in_kml = len(root.findall(".//{*}coord")) + sum(
        bool(mark.findtext(".//{*}when") or mark.findtext(".//{*}begin")) for mark in marks
    )
    return in_kml or timed("trkpt", "{*}time") or timed("wpt", "{*}time")


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        yield from _objects(child)


def _nested_count(objects: list[dict[str, Any]]) -> int:
    visits = [
        (int(item["visit"].get("hierarchyLevel", 0)), item["startTime"], item["endTime"])
        for item in objects
        if "visit" in item
    ]
    return sum(
        any(outer < level and since <= start and end <= until for outer, since, until in visits)
        for level, start, end in visits
    )


def _json_count(item: dict[str, Any]) -> int:
    if "duration" in item and isinstance(item["duration"], dict):
        stamps = " ".join(item["duration"])
        ends = sum(bool(item.get(f"{end}Location")) and end in stamps for end in ("start", "end"))
        return ends + bool(item.get("location") or item.get("otherCandidateLocations"))
    if "startTime" in item:
        return ("visit" in item) + 2 * ("activity" in item) + len(item.get("timelinePath", ()))
    is_point = bool(item.get("geometry")) and item["geometry"].get("type") == "Point"
    is_fix = "timestamp" in item and bool(item.keys() & {"latitudeE7", "LatLng", "point"})
    return is_point or is_fix or "venue" in item


if __name__ == "__main__":
    app()
