"""Reads location history, and the side tables that go with it, from files and frames."""

from wherenext.readers.formats import FORMATS
from wherenext.readers.history import Source, read
from wherenext.readers.people import as_known
from wherenext.readers.shared.times import parse_time
from wherenext.readers.side_tables import read_friends, read_names, read_predictions
from wherenext.readers.weather import read_weather

__all__ = [
    "FORMATS",
    "Source",
    "as_known",
    "parse_time",
    "read",
    "read_friends",
    "read_names",
    "read_predictions",
    "read_weather",
]
