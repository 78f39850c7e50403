"""Research data sets whose columns or time zone are fixed by their publishers."""

from collections.abc import Iterator

import polars as pl

from wherenext.readers.formats import delimited
from wherenext.readers.formats.delimited import Layout
from wherenext.readers.shared import columns
from wherenext.readers.shared.context import Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy


def read_snap(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read Brightkite or Gowalla check-ins, as SNAP publishes them."""
    separator = "\t" if b"\t" in file.head else " "
    layout = Layout(["user", "start", "lat", "lon", "place"], separator, quote=None)
    return _headless(file, layout, origin)


def read_tsmc2014(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read the Foursquare check-ins of Yang, Zhang, Zheng and Yu."""
    names = ["user", "place", "category id", "category", "lat", "lon", "utc_offset_min", "start"]
    return _headless(file, Layout(names, "\t", quote=None, encoding="latin-1"), origin)


def read_t_drive(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read T-Drive's taxis, whose clocks show Beijing time."""
    origin.presume_zone("Asia/Shanghai")
    return _headless(file, Layout(["user", "time", "lon", "lat"], ","), origin)


def read_movebank(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read a Movebank export. Its times are UTC, and `visible` is false for marked outliers."""
    origin.zone = "UTC"
    return delimited.read(file, origin)


def _headless(file: File, layout: Layout, origin: Origin) -> Iterator[pl.DataFrame]:
    found = columns.match(layout.names, columns.HISTORY, {})
    for block in delimited.blocks(file, layout, origin, list(found.values())):
        yield tidy(block, found, origin)
