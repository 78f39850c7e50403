"""The templates, and the frame of scripts, styles and policy that every page stands in."""

import base64
import functools
import hashlib
from importlib import resources
from typing import Any

import jinja2

from wherenext.report import street_map, wording

_ASSETS, _LEAFLET = ("wherenext.report", "assets"), ("xstatic.pkg.leaflet", "data")


def render(template: str, **values: Any) -> str:
    """Fill a template. Every value is escaped."""
    return _templates().get_template(template).render(values)


def framed(content: str | None, title: str, tiles: str = street_map.OPENSTREETMAP) -> str:
    """Return a whole page. Without content it is the live one, which signs in and fetches it."""
    is_live, origin = content is None, street_map.tile_origin(tiles)
    guard, own = _read(*_ASSETS, "guard.js"), ["explore.js", "labels.js", "map.js"]
    own += ["live.js", "edit.js"] * is_live
    scripts = [_read(*_LEAFLET, "leaflet.js"), *(_read(*_ASSETS, name) for name in own)]
    styles = [_read(*_ASSETS, name) for name in ("page.css", "charts.css", "map.css")]
    return render(
        "frame.html",
        content=content,
        title=title,
        policy=_policy([guard, *scripts], origin, is_live),
        guard=guard,
        scripts=scripts,
        styles=[_read(*_LEAFLET, "leaflet.css"), *styles],
    )


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(*_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= wording.FILTERS
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def _read(package: str, folder: str, name: str) -> str:
    return (resources.files(package) / folder / name).read_text("utf-8")


def _policy(scripts: list[str], tile_origin: str, is_live: bool) -> str:
    """Allow these very scripts, the page's own service, and tiles, which guard.js forbids too."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()) for script in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    service = "'self' " * is_live
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; "
        f"img-src data: {tile_origin}; connect-src {service}{tile_origin}; "
        "base-uri 'none'; form-action 'none'"
    )
