"""Brings the contents of a released model format up to today's.

The lists here describe format 1, and so never change with the signals.
"""

import math
from typing import Any

import numpy as np
import polars as pl

from wherenext.geo import METRES_PER_DEGREE
from wherenext.models import registry
from wherenext.models.base import MODES, Model
from wherenext.models.ranker import Ranker
from wherenext.models.ranker.first_stage import STORED
from wherenext.places.backfill import Seen
from wherenext.places.cleaning import Fix, Received, Trace
from wherenext.places.diary import EDITS
from wherenext.places.following import Checkpoint
from wherenext.places.listening import Listener
from wherenext.places.pages import Page, packed
from wherenext.places.spots import Spot
from wherenext.places.stays import Absence, Detector, Search, as_stays
from wherenext.places.tails import Tail, tails_frame
from wherenext.prediction.storage import Contents
from wherenext.privacy import MIN_PEOPLE
from wherenext.signals.needs import Needs
from wherenext.tables import OWN_NAMES

_FIRST_STAGE = "log_probability rank behind_best best rest"
_FAMILIES = {
    "moment": "hour arrived_hour weekday day_off day_off_tomorrow hours_to_go log_dwell log_idle "
    "log_gap log_last_gap log_usual_gap at_hour days_ahead history places visits_here "
    "visits_today new_lately new_rate repeat_rate",
    "habit": "share_3_visits share_12_visits share_50_visits share_1_day share_7_days "
    "share_30_days share share_since_first share_of_days visits_since places_since "
    "log_hours_since days_since overdue hours_from_last_clock times_today twice_a_day repeats "
    "opens_the_day log_usual_dwell",
    "rhythm": "hour_share hours_share hour_and_day_share hours_and_weekday_share "
    "hours_lately_share leaving_share leaving_and_day_share gap_share weekday_share "
    "day_type_share hour_fit hours_fit gap_fit",
    "precedent": "next_lately next_at_this_hour next_after_this_dwell next_after_this_gap "
    "next_arriving_then next_on_this_route next_on_such_occasions next_from_next_door "
    "next_from_this_area next_at_such_times such_occasions log_gap_mismatch",
    "walk": "walk_1 walk_2 walk_3 interval_share",
    "distance": "km km_from_previous km_from_base km_towards_base km_per_hour",
    "category": "kind_share kind_at_this_hour kind_after_this_kind",
    "weather": "rain_lift temperature_lift rain_mm_h temperature_c",
    "crowd": "crowd_visits crowd_people crowd_visits_recently crowd_visits_just_now "
    "crowd_days_since crowd_hour_fit crowd_day_fit crowd_moves crowd_move_share "
    "crowd_moves_back crowd_moves_from_previous crowd_nearby crowd_visits_here community_share",
    "friends": "friend_score friend_visits friend_days_since",
}
#: The signal, floor and outcomes of each term of the ranker's first stage. "-" is a constant.
_TERMS = (
    "- 0 4, - 0 2, - 0 8, new_rate .02 10, new_lately .1 10, history 1 10, repeat_rate .03 4, "
    "share .003 1, share_12_visits .01 1, share_50_visits .003 1, share_7_days .01 1, "
    "share_since_first .005 1, times_today 1 1, share_2 .2 1, next_on_such_occasions .02 1, "
    "next_from_next_door .02 1, next_from_this_area .02 1, next_at_such_times .02 1, "
    "hour_and_day_share .01 1, hours_and_weekday_share .03 1, hours_lately_share .02 1, "
    "gap_fit .05 1, km .2 1, km .1 2, km_per_hour 5 3, crowd_people 1 2, "
    "crowd_visits_just_now 1 3, crowd_hour_fit .1 3, crowd_move_share .02 2, "
    "crowd_move_share .02 1, friend_visits .5 2, rain_lift 1 1"
)
_TUNED_TERMS = {
    "MdcMcm": "walk_1 walk_2 walk_3 time distance friends popularity community",
    "Sti": "neighbours popularity hourly_popularity",
    "Usg": "neighbours friends distance",
    "Fmc": "taste sequence distance",
    "Amc": "slow_decay fast_decay fastest_decay",
    "Lore": "slow_decay fast_decay fastest_decay distance friends popularity",
}
_TRAITS = (
    "place place_before nearness part_of_day hour place_and_hour recency day_off "
    "day_off_tomorrow weekday last_wait wait_before of_crowd overtime"
)


def current_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Add what format 1 did not say of itself. Nobody knows whether such a file has changed."""
    if manifest["version"] > 1:
        return manifest
    edition = manifest.get("edition", "")
    return manifest | {"edition": edition, "provenance": {"fit": edition, "has_changed": True}}


def current(contents: Contents, given: type[Model] | None) -> Contents:
    """Return contents as format 2 has them. `given` is the model's class, if the caller gave it."""
    if contents.manifest["version"] > 1:
        return contents
    manifest, arrays = current_manifest(contents.manifest), dict(contents.arrays)
    manifest["model_is_built_in"] = _is_built_in(manifest, given)
    manifest |= {"modes": list(MODES), "min_people": MIN_PEOPLE}
    if manifest["model_is_built_in"]:
        if manifest["model_class"] == "Ranker":
            _name_what_the_ranker_reads(manifest, arrays)
        if terms := _TUNED_TERMS.get(manifest["model_class"], "").split():
            _name_the_terms(terms, arrays)
    elif given is not None and given.__name__ == manifest["model_class"]:
        _name_what_a_subclass_reads(given(**manifest["model_settings"]), manifest, arrays)
    if "timing/worth" in arrays:
        arrays["timing/traits"] = np.array(_TRAITS.split())
    unedited = {"edits": EDITS.to_frame(), "waypoints": OWN_NAMES.to_frame()}
    tails = {row["user"]: _tail(row) for row in contents.tables["tails"].iter_rows(named=True)}
    return Contents(manifest, contents.tables | unedited | {"tails": tails_frame(tails)}, arrays)


def _tail(row: dict[str, Any]) -> Tail:
    """Format 1 kept one checkpoint and the last hour of fixes, which become the first page."""
    recent, firsts, lasts = (
        Trace(*np.reshape(row[name], (3, -1))) for name in ("recent", "firsts", "lasts")
    )
    kept, open_spots = Fix(*row["kept"]), (Spot(*row["stay"]), Spot(*row["candidate"]))
    scale = METRES_PER_DEGREE * math.cos(math.radians(kept.lat))
    detector = Detector(
        Listener(kept, Fix(*row["latest"]), east_m_per_degree=scale),
        Search(*open_spots, Absence(*row["absence"]), kept.time_s),
    )
    # A stay was its start, end, lat, lon and settling. It lies where it was heard.
    stays = np.reshape(row["closed"] + row["pending"], (-1, 5))
    start = Checkpoint(detector, stay_count=len(row["closed"]) // 5)
    page = Page(start, Received.of(recent))
    return Tail(
        stays=as_stays(np.hstack([stays, stays[:, 2:4], np.zeros((len(stays), 2))]).ravel()),
        last_seen_s=recent.time_s[-1],
        staying=row["staying"],
        pages=pl.Series([packed(page)]),
        page_after_s=np.array([start.time_s]),
        seen=Seen(firsts, lasts),
    )


def _is_built_in(manifest: dict[str, Any], given: type[Model] | None) -> bool:
    """Format 1 kept only the class's name, and the name of the model, which tells most apart."""
    if given is not None and given.__name__ == manifest["model_class"]:
        return registry.is_built_in(given)
    name = registry.BY_CLASS.get(manifest["model_class"], "")
    return bool(
        name.replace("N", str(manifest["model_settings"].get("order"))) == manifest["model"]
    )


def _name_the_terms(terms: list[str], arrays: dict[str, Any]) -> None:
    """One set of coefficients served all three ways of asking: hidden, live and given."""
    coefficients = arrays["model/coefficients"]
    arrays["model/terms"] = np.array(terms[: len(coefficients)])
    arrays["model/coefficients"] = np.tile(coefficients, (3, 1))


def _name_what_a_subclass_reads(
    model: Model, manifest: dict[str, Any], arrays: dict[str, Any]
) -> None:
    """A user's own class may have changed the terms or the needs of ours, so ask it."""
    from wherenext.models.tuning import Tuned

    if isinstance(model, Tuned):
        _name_the_terms(list(model.untuned), arrays)
    elif isinstance(model, Ranker):
        is_changed = type(model).needs is not Ranker.needs
        _name_what_the_ranker_reads(manifest, arrays, model.needs if is_changed else None)


def _name_what_the_ranker_reads(
    manifest: dict[str, Any], arrays: dict[str, Any], needs: Needs | None = None
) -> None:
    settings = manifest["model_settings"]
    families = [family for family in _FAMILIES if family not in settings["without"]]
    order = 0 if "chain" in settings["without"] else 3
    if needs is not None:
        families, order = [family for family in _FAMILIES if family in needs.families], needs.order
    if set(families) - {"friends"}:
        families.append("moment")  # any family that read the clock brought this one
    orders = range(max(order, int("walk" in families)))
    signals = ["visits", "is_current"]
    signals += [f"{signal}_{order + 1}" for order in orders for signal in ("share", "support")]
    signals += " ".join(_FAMILIES[family] for family in _FAMILIES if family in families).split()
    features = [*(f"first_stage.{name}" for name in _FIRST_STAGE.split()), *signals]

    rows = [term.split() for term in _TERMS.split(", ")]
    terms = np.array([(name.strip("-"), floor, applies) for name, floor, applies in rows], STORED)
    in_use = np.isin(terms["signal"], ["", *signals])
    arrays |= {"model/features": np.array(features), "model/terms": terms[in_use]}
    ways = [way for way in ("hidden", "given") if f"model/{way}_linear" in arrays]
    arrays |= {f"model/{way}_linear": arrays[f"model/{way}_linear"][in_use] for way in ways}
    manifest["modes"] = [*ways, "en-route", "ahead"] if "hidden" in ways else ways
    has_communities = not {"communities", "crowd"} & set(settings["without"])
    manifest["model_settings"] = settings | {"communities": has_communities}
