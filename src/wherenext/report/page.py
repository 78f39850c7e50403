"""Gathers what a report says, and lays it out as one HTML file."""

import base64
import hashlib
from dataclasses import dataclass
from importlib import resources
from typing import Any

from wherenext.files import PathLike, check_no_model, replacing
from wherenext.models.base import Model
from wherenext.prediction.predictor import Predictor
from wherenext.report import accuracy, busy_sites, charts, predictability, street_map, wording
from wherenext.report.accuracy import Accuracy
from wherenext.report.busy_sites import BusySites
from wherenext.report.next_places import next_places
from wherenext.report.person import NEARBY_M, Person
from wherenext.report.predictability import Predictability

_ASSETS, _LEAFLET = ("wherenext.report", "assets"), ("xstatic.pkg.leaflet", "data")
_LIMITS = {
    "min_targets": accuracy.MIN_TARGETS,
    "max_visits_each": accuracy.MAX_VISITS_EACH,
    "min_visits": predictability.MIN_VISITS,
    "max_places": street_map.MAX_PLACES,
    "nearby_km": NEARBY_M // 1000,
}


@dataclass(frozen=True, repr=False)
class Report:
    """What a report says. `predictability` and `accuracy` are None with too little data."""

    person: Person
    model: Model
    people: int
    min_people: int
    answer: dict[str, Any]
    predictability: Predictability | None
    accuracy: Accuracy | None
    busy: BusySites
    tiles: str
    simulated: bool

    def __repr__(self) -> str:
        return f"Report({self.person.user!r}, {self.model.name}, {self.people:,} people)"

    def save(self, path: PathLike) -> None:
        """Write the page, readable by its owner only."""
        page = self.to_html()
        check_no_model(path)
        with replacing(path) as stream:
            stream.write(page.encode())

    def to_html(self) -> str:
        """Return the page, with its scripts, styles and data inside it."""
        layers = street_map.layers(self.person, self.answer["places"], self.busy)
        guard = _read(*_ASSETS, "guard.js")
        scripts = [_read(*_LEAFLET, "leaflet.js"), _read(*_ASSETS, "map.js")] if layers else []
        scripts += [_read("plotly", "package_data", "plotly.min.js"), _read(*_ASSETS, "charts.js")]
        origin = street_map.tile_origin(self.tiles)
        template = wording.templates(self.person.zone).get_template("page.html")
        return template.render(
            vars(self),
            limits=_LIMITS,
            colours=charts.colours(self.person),
            layers=layers,
            figures=self._figures(),
            tile_origin=origin,
            is_openstreetmap=self.tiles == street_map.OPENSTREETMAP,
            policy=_policy([guard, *scripts], origin if layers else ""),
            guard=guard,
            scripts=scripts,
            styles=[_read(*_LEAFLET, "leaflet.css"), _read(*_ASSETS, "page.css")],
        )

    def _figures(self) -> dict[str, charts.Figure]:
        figures = {"week": charts.week(self.person)}
        if self.accuracy is not None:
            figures["comparison"] = charts.comparison(self.accuracy)
            figures["calibration"] = charts.calibration(self.accuracy)
        if self.busy.busiest.height:
            figures["flow"] = charts.flow(self.busy, self.person)
        return figures


def build(
    predictor: Predictor,
    user: str | None = None,
    *,
    tiles: str = street_map.OPENSTREETMAP,
    simulated: bool = False,
) -> Report:
    """Work out a report. The predictor is left as it is.

    Args:
        user: Whom to report on. By default, the person with the most visits.
        tiles: Where the street map comes from, if the reader asks for one.
        simulated: Say on the page that the data is made up.
    """
    street_map.tile_origin(tiles)  # a bad address is refused before the long work
    visits = predictor.visits
    person = Person.among(predictor, None if user is None else str(user))
    return Report(
        person=person,
        model=predictor.model,
        people=visits["user"].n_unique(),
        min_people=predictor.context.min_people,
        answer=next_places(predictor, person),
        predictability=predictability.measure(person.visits["place"].to_list()),
        accuracy=accuracy.assess(predictor, visits, person.user),
        busy=busy_sites.forecast(predictor, person),
        tiles=tiles,
        simulated=simulated,
    )


def _read(package: str, folder: str, name: str) -> str:
    return (resources.files(package) / folder / name).read_text("utf-8")


def _policy(scripts: list[str], tile_origin: str) -> str:
    """Allow these very scripts, and no request but for map tiles, which guard.js forbids too."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()) for script in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; "
        f"img-src data: {tile_origin}; base-uri 'none'; form-action 'none'"
    )
