"""What can be asked of a predictor. Python, the command and HTTP all read their options here.

A field is an option of all three. Nothing here imports a numeric library until it runs.
"""

import operator
import re
from dataclasses import MISSING, dataclass, field, fields
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, get_args, get_type_hints

from wherenext.errors import InputError

MAX_STEPS = 20
_FIRST_YEAR, _LAST_YEAR = 1900, 2200
_LEAST_STEP = timedelta(minutes=5)
_UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


class Option(NamedTuple):
    """A field of a query, as a front end needs to know it."""

    name: str
    kind: type  # int, bool, str, datetime or timedelta
    default: Any  # MISSING if it must be given
    help: str
    least: int | None = None
    most: int | None = None

    @property
    def default_text(self) -> Any:
        """The default, with a duration as it is typed."""
        is_duration = isinstance(self.default, timedelta)
        return f"{self.default.total_seconds() / 60:g}m" if is_duration else self.default


_OPTIONS: dict[type, list[Option]] = {}


def _option(default: Any, help: str, **limits: int) -> Any:
    return field(default=default, metadata={"help": help, **limits})


@dataclass(frozen=True, kw_only=True)
class Query:
    """What every kind of query takes. Times and durations may be given as text."""

    now: datetime | None = _option(
        None, "The query time, or 'now'. By default, when the person was last seen."
    )

    def __post_init__(self) -> None:
        for option in options_of(type(self)):
            if (value := getattr(self, option.name)) is not option.default:
                object.__setattr__(self, option.name, read_option(option, value))


@dataclass(frozen=True, kw_only=True)
class NextQuery(Query):
    """Where does the person go next?"""

    top: int = _option(5, "How many places to list.", least=1)
    at: datetime | None = _option(None, "When the next visit starts, if that is known.")
    steps: int = _option(1, "How many visits to look ahead.", least=1, most=MAX_STEPS)
    moves_only: bool = _option(False, "Leave out the current place.")
    explain: bool = _option(False, "Give the main reasons for each place.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.now and self.at and self.at < self.now:
            raise InputError("The next visit, `at=`, cannot be before the query time, `now=`.")


@dataclass(frozen=True, kw_only=True)
class ChanceQuery(Query):
    """How likely is the person to be at a place in time?"""

    place: str = _option(MISSING, "The id, name or label of a place to reach.")
    within: timedelta = _option(MISSING, "How soon to reach it, such as 30m.")


@dataclass(frozen=True, kw_only=True)
class WhereaboutsQuery(Query):
    """Where will the person be at each of some later times?"""

    hours: int = _option(24, "How far ahead to go.", least=1, most=7 * 24)
    every: timedelta = _option(timedelta(minutes=30), "The step from one time to the next.")
    top: int = _option(3, "How many places to list for each time.", least=1)
    place: str | None = _option(None, "Only this place, by its id, name or label.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _LEAST_STEP <= self.every <= timedelta(hours=self.hours):
            raise InputError("`every=` takes from 5 minutes up to the whole of `hours=`.")

    @property
    def steps_s(self) -> list[float]:
        """The seconds from now to each time."""
        count = timedelta(hours=self.hours) // self.every
        return [step * self.every.total_seconds() for step in range(1, count + 1)]


def options_of(query: type[Query]) -> list[Option]:
    """List the options of a kind of query."""
    if query not in _OPTIONS:
        kinds = {name: (*get_args(hint), hint)[0] for name, hint in get_type_hints(query).items()}
        _OPTIONS[query] = [
            Option(one.name, kinds[one.name], one.default, **one.metadata) for one in fields(query)
        ]
    return _OPTIONS[query]


def read_option(option: Option, value: Any, timezone: str | None = None) -> Any:
    """Return an option's value as its own type, or refuse it by name."""
    try:
        if option.kind is datetime:
            return instant(value, timezone)
        if option.kind is timedelta:
            return _span(value)
        if option.kind is int:
            return _count(value, option.least, option.most)
        if option.kind is bool and value not in (True, False):
            raise InputError(f"Give True or False, not {value!r}.")
        return option.kind(value)
    except InputError as error:
        raise InputError(f"`{option.name}=`: {error}") from error


def instant(time: Any, timezone: str | None = None) -> datetime:
    """Read a time, or the word "now". One with no zone is in `timezone`, or else UTC."""
    if isinstance(time, str) and time == "now":
        return datetime.now(UTC)
    if isinstance(time, datetime) and time.tzinfo:
        read = time
    else:
        from wherenext.readers import parse_time

        read = parse_time(str(time), timezone)
    if not _FIRST_YEAR <= read.year <= _LAST_YEAR:
        raise InputError(f"Give a time between the years {_FIRST_YEAR} and {_LAST_YEAR}: {time}.")
    return read


def duration(text: str) -> timedelta:
    """Read 90s, 5m, 1h30m or 2d."""
    part = r"(\d{1,6}(?:\.\d+)?)\s*(min|[smhd])\s*"
    if not re.fullmatch(f"(?:{part}){{1,4}}", text):
        raise InputError(f"Cannot read the duration {text!r}. Give a unit: 90s, 5m, 1h30m or 2d.")
    return timedelta(seconds=sum(float(n) * _UNITS_S[unit] for n, unit in re.findall(part, text)))


def _span(value: Any) -> timedelta:
    span = value if isinstance(value, timedelta) else duration(str(value))
    if span <= timedelta(0):
        raise InputError("Give a duration above zero.")
    return span


def whole_number(argument: str, value: Any) -> int:
    """Return the value of an argument that counts from 1."""
    try:
        return _count(value, 1, None)
    except InputError as error:
        raise InputError(f"`{argument}=` takes a whole number from 1 up, not {value!r}.") from error


def _count(value: Any, least: int | None, most: int | None) -> int:
    if not hasattr(value, "__index__") or isinstance(value, bool):
        raise InputError(f"Give a whole number, not {value!r}.")
    count = operator.index(value)
    if least is not None and count < least:
        raise InputError(f"Give at least {least}, not {count}.")
    if most is not None and count > most:
        raise InputError(f"Give at most {most}, not {count}.")
    return count
