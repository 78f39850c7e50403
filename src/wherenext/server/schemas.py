"""What clients send and get. These classes are also the OpenAPI document."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from wherenext.server.access import caller
from wherenext.tables import FIXES, VISITS

MAX_ROWS = 10_000

_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)
_CLOCK_SLACK = timedelta(days=1)


def credible_times() -> tuple[datetime, datetime]:
    """Return the bounds of an event's time. One far ahead would stay the latest."""
    return _EARLIEST, datetime.now(UTC) + _CLOCK_SLACK


def _in_the_past(time: datetime) -> datetime:
    if time > credible_times()[1]:
        raise ValueError("The time is over a day ahead of the server's clock")
    return time


Text = Annotated[str, Field(min_length=1, max_length=1000)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Latitude = Annotated[Number, Field(ge=-90, le=90)]
Longitude = Annotated[Number, Field(ge=-180, le=180)]
Instant = Annotated[AwareDatetime, Field(ge=_EARLIEST, lt=_LATEST)]
Past = Annotated[Instant, AfterValidator(_in_the_past)]


class Sent(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt field must not be lost in silence


class ForUser(Sent):
    user: Text = Field(description="With a person's own token, it may be left out.")

    @model_validator(mode="before")
    @classmethod
    def _is_the_caller(cls, sent: Any) -> Any:
        own = caller.get().user
        return {"user": own} | sent if own and isinstance(sent, dict) else sent


class PostedFix(ForUser):
    """A raw position."""

    time: Past
    lat: Latitude
    lon: Longitude
    accuracy: Number | None = Field(None, description="In metres.")
    device: Text | None = Field(None, description="Tells a person's devices apart.")


class Visit(ForUser):
    """A stay or, with no end, a check-in. It needs a place, or coordinates, or both."""

    start: Past
    end: Past | None = None
    place: Text | None = None
    lat: Latitude | None = None
    lon: Longitude | None = None
    name: Text | None = None
    category: Text | None = None

    @field_validator("end")
    @classmethod
    def _not_before_start(cls, end: datetime | None, info: ValidationInfo) -> datetime | None:
        return _not_before("start", end, info)

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if (self.lat is None) != (self.lon is None):
            raise ValueError("Give both lat and lon, or neither")
        if self.place is None and not (self.lat or self.lon):
            raise ValueError("Give a place, or a lat and lon other than 0,0")
        return self

    @property
    def utc_offset_min(self) -> int | None:
        """What tells local time where there are no coordinates. As in files, zero says nothing."""
        offset = self.start.utcoffset()
        return offset // timedelta(minutes=1) if offset and self.lat is None else None


def _not_before(earlier: str, time: datetime | None, info: ValidationInfo) -> datetime | None:
    if time and info.data.get(earlier) and time < info.data[earlier]:
        raise ValueError(f"The time is before `{earlier}`")
    return time


def _listed(sent: Any) -> Any:
    return [sent] if isinstance(sent, dict) else sent


#: A list, or a single one.
Fixes = Annotated[
    list[PostedFix],
    Field(max_length=MAX_ROWS),
    BeforeValidator(_listed, list[PostedFix] | PostedFix),
]
Visits = Annotated[
    list[Visit], Field(max_length=MAX_ROWS), BeforeValidator(_listed, list[Visit] | Visit)
]


def fixes_frame(fixes: Sequence[PostedFix]) -> pl.DataFrame:
    return _frame(fixes, FIXES)


def visits_frame(visits: Sequence[Visit]) -> pl.DataFrame:
    return _frame(visits, VISITS)


def _frame(rows: Sequence[BaseModel], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    def cell(row: BaseModel, column: str) -> Any:
        value = getattr(row, column, None)
        return value.astimezone(UTC) if isinstance(value, datetime) else value

    return pl.DataFrame({column: [cell(row, column) for row in rows] for column in schema}, schema)


class NextPlace(BaseModel):
    step: int = Field(1, description="How many visits ahead. Present with `steps` over 1.")
    rank: int
    place: str
    probability: float
    name: str | None
    label: str | None = Field(description="Such as `home` or `work`.")
    lat: float | None
    lon: float | None
    description: str = Field(description="Where it lies and when this person goes, in words.")
    arrival_low: datetime | None
    arrival: datetime | None = Field(description="When the visit starts, if it is to this place.")
    arrival_high: datetime | None
    reasons: list[str] = Field([], description="Present with `explain`.")


class Answer(BaseModel):
    """Where one person goes next. Each time has an 80% interval, from `_low` to `_high`."""

    user: str
    as_of: datetime = Field(description="The query time.")
    status: Literal["staying", "travelling", "stale", "unknown"]
    basis: Literal["own", "crowd"] = Field(description="`crowd` for somebody with no visit.")
    here: str | None = Field(description="The place where the person is, if they are staying.")
    here_name: str | None = Field(description="Its name, label or description.")
    here_since: datetime | None
    places: list[NextPlace]
    none_of_these: float
    somewhere_new: float = Field(description="The chance of a place new to the person.")
    start_low: datetime | None
    start: datetime | None = Field(description="Of the next visit, if the model says when.")
    start_high: datetime | None
    departure_low: datetime | None
    departure: datetime | None = Field(description="From the current place.")
    departure_high: datetime | None


class Receipt(BaseModel):
    received: int = Field(description="How many rows were put on disk, repeats included.")
    dropped: dict[str, int] = Field({}, description="Rows of no use, by reason. Absent if none.")


class Chance(BaseModel):
    user: str
    place: str = Field(description="Its id.")
    probability: float
    as_of: datetime
    by: datetime
    already_there: bool


class Whereabouts(BaseModel):
    user: str | None = Field(description="Null for the chance that any of several is there.")
    time: datetime
    rank: int | None
    place: str | None = Field(description="Null for elsewhere, or on the way.")
    probability: float
    name: str | None
    label: str | None
    lat: float | None
    lon: float | None
    description: str | None


class Device(BaseModel):
    device: str | None
    last_fix: datetime


class Status(BaseModel):
    """What has come from one person."""

    user: str
    visits: int
    last_fix: datetime | None = Field(description="The latest that was of use.")
    since: datetime = Field(description="When the server started. What follows counts from then.")
    devices: list[Device]
    dropped: dict[str, int] = Field(description="How many rows, by reason.")


class Health(BaseModel):
    """For a person's token, the last two fields are null."""

    status: Literal["ok"]
    model: str
    unfolded_events: int | None = Field(default=None, description="Posts in the journal alone.")
    refit_due: bool | None = Field(default=None, description="Whether one is due or under way.")
