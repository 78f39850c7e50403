"""Chooses the visits of an experiment, and gives each a role: learned from, absorbed, or scored."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import polars as pl

from wherenext.errors import InputError
from wherenext.places import Diary, Observed, PlaceSettings, settle
from wherenext.query import whole_number
from wherenext.readers import parse_time
from wherenext.tables import INSTANT, VISITS

Cut = float | str | datetime

DEFAULT_SHARE = 0.8
PER_USER, _LAST = "per-user:", "last:"
_EXAMPLES = "Use 0.8, per-user:0.8, last:1 or 2024-05-01T00:00Z, or two cuts: 0.8,0.9 or last:2,1."
_OVERLAP = "so shared weights overlap in time"

_START = pl.col("start")
_log = logging.getLogger(__name__)


class _Plan(NamedTuple):
    """Where the held-out visits begin: the test rows, or the validation rows and then those."""

    is_past: list[pl.Expr]  # for each cut
    until: pl.Expr  # the instant of the first cut, or null for never
    description: str


@dataclass(frozen=True)
class Split:
    """Which visits take part in an experiment, and where they are cut.

    Attributes:
        at: A share such as 0.8 (the default), an instant, "per-user:0.8" or "last:1". With two
            cuts, as in "0.8,0.9" or "last:2,1", the visits between them are for validation.
        min_place_visits: Places with fewer visits are dropped first.
        min_user_visits: People who then have fewer are dropped.
    """

    at: Cut | tuple[Cut, Cut] | None = None
    min_place_visits: int = 1
    min_user_visits: int = 1

    def __post_init__(self) -> None:
        whole_number("min_place_visits", self.min_place_visits)
        whole_number("min_user_visits", self.min_user_visits)
        self.plan  # noqa: B018 (a bad split is refused before the long work)

    @cached_property
    def plan(self) -> _Plan:
        cuts = self.at if isinstance(self.at, tuple | list) else [self.at]
        text = ",".join(str(DEFAULT_SHARE if cut is None else cut).strip() for cut in cuts)
        try:
            return _plan(text)
        except ValueError as error:
            raise InputError(f"Cannot use the split {text!r}: {error} {_EXAMPLES}") from error


SplitLike = Split | Cut | tuple[Cut, Cut]


def as_split(split: SplitLike | None) -> Split:
    return split if isinstance(split, Split) else Split(split)


def has_roles(visits: pl.DataFrame) -> bool:
    return visits["role"].null_count() < visits.height


def is_training(visits: pl.DataFrame) -> pl.Series:
    """Mark the rows to learn from: those with the role `train`, or all if none has a role."""
    return visits["role"].eq_missing("train") | (not has_roles(visits))


def boundary(share: float, per_user: bool) -> pl.Expr:
    """Return the start of the first visit past a share of them, or null if there is none."""
    position = (pl.len() * share - 1e-9).ceil().cast(pl.Int64)
    instant = _START.sort().get(position, null_on_oob=True)
    return instant.over("user") if per_user else instant


def split_visits(observed: Observed, settings: PlaceSettings, split: Split) -> tuple[Diary, str]:
    """Return the visits with roles, at places found from the training rows, and how it was done."""
    is_given = has_roles(observed.visits)
    if is_given and split.at is not None:
        _log.info("The input has a role column, which replaces the split.")
    description = "the input's role column" if is_given else split.plan.description
    if max(split.min_place_visits, split.min_user_visits) > 1:
        observed = replace(observed, visits=_frequent(observed, settings, split))
        least = {"places": split.min_place_visits, "people": split.min_user_visits}
        kept = (f"{what} with {count:,} visits" for what, count in least.items() if count > 1)
        description += f"; only {', and then '.join(kept)} or more"
    if not is_given:
        observed = replace(observed, visits=_with_roles(observed.visits, split))
    return settle(observed, settings, is_training(observed.visits)), description


def _with_roles(visits: pl.DataFrame, split: Split) -> pl.DataFrame:
    """A stay that could still change at the cut is `history`, for it rests on later fixes."""
    is_past, until, _ = split.plan
    role = (
        pl.when(is_past[-1])
        .then(pl.lit("test"))
        .when(is_past[0])
        .then(pl.lit("valid"))
        .when(until.is_null() | (pl.col("settled") < until))
        .then(pl.lit("train"))
        .otherwise(pl.lit("history"))
    )
    return visits.with_columns(role=role.cast(VISITS["role"]))


def _frequent(observed: Observed, settings: PlaceSettings, split: Split) -> pl.DataFrame:
    """Drop rare places and then rare people, once each, as published protocols do."""
    rows = observed.visits.with_columns(visit=pl.int_range(pl.len()).cast(pl.String))
    if split.min_place_visits > 1:
        rows = settle(replace(observed, visits=rows), settings).visits
        rows = rows.filter(pl.len().over("place") >= split.min_place_visits)
    rows = rows.filter(pl.len().over("user") >= split.min_user_visits)
    if rows.is_empty():
        raise InputError("No visit is left. Lower `min_place_visits=` or `min_user_visits=`.")
    _log.info("Visits dropped by the minimum counts: %s.", f"{len(observed.visits) - len(rows):,}")
    return observed.visits[rows["visit"].cast(pl.Int64).sort()]


def _plan(text: str) -> _Plan:
    kind = next((prefix for prefix in (PER_USER, _LAST) if text.startswith(prefix)), "")
    cuts = [cut.strip() for cut in text.removeprefix(kind).split(",")]
    if len(cuts) > 2:
        raise ValueError("it has more than two cuts.")
    if kind == _LAST:
        return _by_count(cuts)
    try:
        shares = [float(cut) for cut in cuts]
    except ValueError:
        return _by_instant([kind + cut for cut in cuts])
    return _by_share(shares, per_user=bool(kind))


def _by_share(shares: list[float], per_user: bool) -> _Plan:
    if not all(0 < share < 1 for share in shares) or shares != sorted(set(shares)):
        raise ValueError("a cut is the share of visits before it, so cuts rise between 0 and 1.")
    instants = [boundary(share, per_user) for share in shares]
    trains, valid = f"{shares[0]:.0%}", f"{shares[-1] - shares[0]:.0%}"
    if per_user:
        validates = f" and the next {valid} validates" * (len(shares) - 1)
        text = f"each person's first {trains} trains{validates}, {_OVERLAP}"
    elif len(shares) == 1:
        text = f"one instant for everybody, with {trains} of visits before it"
    else:
        text = f"two instants for everybody, with {trains} of visits before and {valid} between"
    return _Plan([instant <= _START for instant in instants], instants[0], text)


def _by_instant(cuts: list[str]) -> _Plan:
    try:
        times = [parse_time(cut) for cut in cuts]
    except InputError as error:
        raise ValueError("a cut is neither a share nor a time.") from error
    if times != sorted(set(times)):
        raise ValueError("the second cut is not after the first.")
    instants = [pl.lit(time).dt.convert_time_zone("UTC").cast(INSTANT) for time in times]
    text = "at " + " and ".join(time.isoformat() for time in times)
    return _Plan([instant <= _START for instant in instants], instants[0], text)


def _by_count(cuts: list[str]) -> _Plan:
    """Hold out each person's last visits, but never their first."""
    counts = [int(cut) if cut.isdecimal() and len(cut) < 10 else 0 for cut in cuts]
    if not all(counts) or counts != sorted(set(counts), reverse=True):
        raise ValueError("a cut is the whole number of visits after it, so cuts fall towards 1.")
    positions = [(pl.len().cast(pl.Int64) - count).clip(1) for count in counts]
    validates = f" and the {counts[0] - counts[-1]:,} before validated" * (len(counts) - 1)
    return _Plan(
        [(pl.int_range(pl.len()) >= position).over("user") for position in positions],
        _START.get(positions[0], null_on_oob=True).over("user"),
        f"each person's last {counts[-1]:,} tested{validates}, {_OVERLAP}",
    )
