"""Tables that look like one thing and are another, JSON in wrappers, and geometry."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest
import shapely

from wherenext.errors import InputError
from wherenext.readers import read, read_names

WHEN, ISO = datetime(2024, 6, 15, 13, 30, tzinfo=UTC), "2024-06-15T13:30:00Z"
FIX, ROW = ("me", WHEN, 48.2, 11.6), {"time": ISO, "lat": 48.2, "lon": 11.6}
POINT = shapely.Point(11.6, 48.2)
SHAPE = {"type": "Point", "coordinates": [11.6, 48.2]}


def test_a_few_marked_fixes_are_not_check_ins(save):
    path = save(
        "a.csv", "time,lat,lon,poi\n" + f"{ISO},48.2,11.6,\n" * 2 + f"{ISO},48.2,11.6,Bench"
    )
    assert read(path).fixes.rows() == [FIX] * 3
    assert read(path, columns="place=poi").visits.height == 3
    late = save("a.json", json.dumps([ROW] * 20_000 + [ROW | {"poi": "Bench"}]))
    assert read(late).fixes.height == 20_001


def test_saved_places_are_not_fixes(save, tmp_path):
    save("points.json", json.dumps([ROW]))
    save("areas.csv", f"title,lat,lon,radius,time\nGym,1,2,50,{ISO}")
    save("a.gpx", f'<gpx><wpt lat="1" lon="2"><time>{ISO}</time><name>Gym</name></wpt></gpx>')
    places = save("places.csv", f"name,lat,lon,created_at\nGym,1,2,{ISO}\nShop,3,4,{ISO}")
    assert read(tmp_path).fixes.rows() == [FIX]
    with pytest.raises(InputError, match="lists saved places"):
        read(places)
    assert read(places, columns="time=created_at").fixes.height == 2
    posts = save("posts.csv", "name,lat,lon,created_at\n" + f"Ann,1,2,{ISO}\n" * 2)
    assert read(posts).fixes.height == 2


def test_x_and_y_are_degrees_only_for_want_of_anything_better(save):
    beside = save("a.csv", f"time,x,y,geometry\n{ISO},0.1,9.7,POINT (11.6 48.2)")
    assert (
        read(beside).fixes.rows() == read(save("b.csv", f"time,x,y\n{ISO},11.6,48.2")).fixes.rows()
    )
    grid = save("a.csv", f"time,x,y\n{ISO},79,86\n{ISO},80,86")
    with pytest.raises(InputError, match="cells of a grid"):
        read(grid)
    assert read(grid, columns="lat=y,lon=x").fixes["lon"].to_list() == [79, 80]


@pytest.mark.parametrize(
    "document",
    [
        {"count": 1, "points": [ROW]},
        {"time": ISO, "result": {"page": {"items": [ROW]}, "tags": [{"name": "a"}]}},
        {"points": [ROW], "places": [{"name": "Gym", "lat": 1, "lon": 2, "created_at": ISO}]},
        {"-Nx1": ROW},
        [[ROW]],
        [{"timestamp": ISO, "coords": {"latitude": 48.2, "longitude": 11.6}}],
        [{"time": ISO, "location": SHAPE}],
        [ROW | {"geodata": {"type": "Feature", "geometry": SHAPE | {"coordinates": [1, 2]}}}],
        [ROW | {"raw_data": {"_type": "location", "lat": 1, "lon": 2, "tst": 1718458260}}],
    ],
)
def test_json_records_are_found_in_their_wrappers(save, document):
    assert read(save("a.json", json.dumps(document))).fixes.rows() == [FIX]


def test_json_wrappers_name_people_and_paths_name_columns(save):
    nested = [{"user": {"id": name}, "points": [ROW]} for name in ("ann", "bob")]
    assert read(save("a.json", json.dumps(nested))).fixes["user"].to_list() == ["ann", "bob"]
    photo = save("a.json", json.dumps({"taken": {"at": ISO}, "geoData": ROW | {"time": None}}))
    columns = {"time": "taken.at", "lat": "geoData.lat", "lon": "geoData.lon"}
    assert read(photo, columns=columns).fixes.rows() == [FIX]


@pytest.mark.parametrize(
    "shape",
    [
        "POINT Z (11.6 48.2 500)",
        "SRID=4326;POINT(11.6 48.2)",
        POINT.wkb_hex,
        shapely.to_wkb(shapely.force_3d(POINT), flavor="iso"),
        shapely.to_wkb(shapely.set_srid(POINT, 4326), byte_order=0, include_srid=True),
        {"x": 11.6, "y": 48.2},
    ],
)
def test_spellings_of_a_point(shape):
    assert read(pl.DataFrame({"time": ISO, "geom": [shape, None]})).fixes.rows() == [FIX]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("SRID=3857;POINT(1 2)", "EPSG:3857"),
        (shapely.to_wkb(shapely.set_srid(POINT, 4807), include_srid=True), "EPSG:4807"),
        ("LINESTRING (1 2, 3 4)", "row 1: geom is a LineString"),
        ("somewhere", "is not WKT or WKB"),
    ],
)
def test_what_is_not_a_point_in_degrees(shape, message):
    with pytest.raises(InputError, match=message):
        read(pl.DataFrame({"time": ISO, "geom": [shape]}))


def geoparquet(path, **stated):
    shapes = {"geometry": [shapely.Point(1, 2).wkb], "spot": [POINT.wkb]}
    geo = {"primary_column": "spot", "columns": {"geometry": {}, "spot": stated}}
    table = pl.DataFrame({"time": [WHEN], "name": "Gym", **shapes})
    table.write_parquet(path / "a.parquet", metadata={"geo": json.dumps(geo)})
    return path / "a.parquet"


@pytest.mark.parametrize("crs", [None, {"id": {"authority": "EPSG", "code": 4258}}, "OGC:CRS84"])
def test_geoparquet_names_its_primary_column(tmp_path, crs):
    assert read(geoparquet(tmp_path, crs=crs)).fixes.rows() == [FIX]
    assert read_names(geoparquet(tmp_path, crs=crs)).rows() == [("Gym", 48.2, 11.6)]


@pytest.mark.parametrize(
    ("crs", "name"),
    [
        ({"name": "NTF (Paris)", "id": {"authority": "EPSG", "code": 4807}}, "EPSG:4807"),
        ({"name": "Site grid"}, "Site grid"),
        ('PROJCRS["UTM",BASEGEOGCRS["WGS 84",ID["EPSG",4326]],ID["EPSG",32632]]', "EPSG:32632"),
    ],
)
def test_other_reference_systems_are_refused_by_name(tmp_path, crs, name):
    for reader in read, read_names:
        with pytest.raises(InputError, match=name):
            reader(geoparquet(tmp_path, crs=crs))


def test_geojson_may_name_its_reference_system(save):
    def collection(name):
        feature = {"type": "Feature", "geometry": SHAPE, "properties": {"time": ISO}}
        crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:{name}"}}
        return save("a.geojson", json.dumps({"crs": crs, "features": [feature]}))

    assert read(collection("OGC:1.3:CRS84")).fixes.rows() == [FIX]
    with pytest.raises(InputError, match="EPSG:3857"):
        read(collection("EPSG::3857"))
