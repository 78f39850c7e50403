"""Places as each person knows them: names, home and work, and descriptions."""

from wherenext.gazetteer.entries import Details, Gazetteer
from wherenext.gazetteer.listing import every_place, own_places, shared_details, site_titles
from wherenext.gazetteer.phrases import title

__all__ = [
    "Details",
    "Gazetteer",
    "every_place",
    "own_places",
    "shared_details",
    "site_titles",
    "title",
]
