"""Options that several commands share. Nothing here imports a numeric library until it runs."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import wherenext as wn
from wherenext.cli.display import note
from wherenext.errors import InputError
from wherenext.query import Query, duration, instant, options_of, read_option

if TYPE_CHECKING:
    from wherenext.tables import History

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Files, folders or archives.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Output = Annotated[Path, Option("--out", "-o", help="The file to write: .csv, .parquet, .geojson.")]
MaybeOutput = Annotated[
    Path | None, Option("--out", "-o", help="Write to a .csv, .parquet or .geojson file.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]


#: How the command takes each type of a query's options.
_SPELLINGS: dict[type, tuple[Any, str | None]] = {
    int: (int, "N"),
    bool: (bool, None),
    str: (str | None, "TEXT"),
    datetime: (str | None, "TIME"),
    timedelta: (str | None, "DURATION"),
}


def _reading(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Reading")


def _placing(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Places")


def _splitting(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Split")


def _context(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Context")


@dataclass(frozen=True)
class ReadOptions:
    format: Annotated[str | None, _reading("The format, if not the one recognised.", "NAME")] = None
    columns: Annotated[
        str | None, _reading("Which column is which: lat=Breite,time=Zeit.", "PAIRS")
    ] = None
    timezone: Annotated[
        str | None, _reading("The zone of times that have none: Europe/Berlin.", "ZONE")
    ] = None
    user_from: Annotated[
        str | None, _reading("Name people after their folder, file or device.", "WHAT")
    ] = None
    date_order: Annotated[str | None, _reading("How to read 03/04/2024.", "dmy|mdy")] = None

    def __post_init__(self) -> None:
        if self.timezone is not None:
            from wherenext.localtime import check_zone

            check_zone(self.timezone)

    @property
    def is_for_files(self) -> bool:
        """Whether any option is given that only files of history can follow."""
        return dataclasses.replace(self, timezone=None) != ReadOptions()

    def read(self, inputs: list[Path]) -> "History":
        if not inputs:
            note_unused(self, "format", "columns", "user_from", "date_order")
            return wn.History()
        return wn.read(inputs, **dataclasses.asdict(self))

    def source(
        self, inputs: list[Path], placing: "PlaceOptions"
    ) -> "tuple[History | wn.Predictor, wn.PlaceSettings]":
        """Return the history or the one model in the inputs, and the place settings for it."""
        from wherenext.prediction.sources import predictor_in

        held = None if self.is_for_files else predictor_in(inputs)
        settings = placing.settings(held.settings if held else None)
        return held or self.read(inputs), settings


@dataclass(frozen=True)
class SplitOptions:
    split: Annotated[
        str | None,
        _splitting("0.8, TIME, per-user:0.8 or last:1. Two cuts add validation: 0.8,0.9.", "CUTS"),
    ] = None
    min_place_visits: Annotated[int, _splitting("Drop places with fewer visits.", "N")] = 1
    min_user_visits: Annotated[int, _splitting("Then drop people with fewer.", "N")] = 1

    def chosen(self, timezone: str | None) -> "wn.Split | None":
        """Return the split, if any was asked for, with its times read in --timezone."""
        at: Any = self.split
        if at and timezone and re.match(r"\d{4}-", at):
            at = tuple(instant(cut, timezone) for cut in at.split(","))
        if self == SplitOptions():
            return None
        return wn.Split(at, self.min_place_visits, self.min_user_visits)


@dataclass(frozen=True)
class PlaceOptions:
    method: Annotated[
        str | None, _placing("Find places from stays (default) or TD-ADO points.", "stays|tdado")
    ] = None
    radius: Annotated[float | None, _placing("Of a stay, in metres. Default: 100.", "M")] = None
    min_stay: Annotated[str | None, _placing("The shortest visit. Default: 5m.", "DURATION")] = None

    def settings(self, base: "wn.PlaceSettings | None" = None) -> "wn.PlaceSettings":
        min_stay = None if self.min_stay is None else duration(self.min_stay)
        values: dict[str, Any] = {
            "method": self.method,
            "radius_m": self.radius,
            "min_stay": min_stay,
        }
        chosen = {name: value for name, value in values.items() if value is not None}
        return dataclasses.replace(base or wn.PlaceSettings(), **chosen)


@dataclass(frozen=True)
class ContextOptions:
    friends: Annotated[Path | None, _context("An edge list of friendships.", "FILE")] = None
    weather: Annotated[Path | None, _context("An hourly or daily weather table.", "FILE")] = None
    names: Annotated[Path | None, _context("Names for places: name, lat, lon.", "FILE")] = None
    country: Annotated[
        str | None, _context("Whose holidays apply. Default: by coordinates.", "CODE")
    ] = None
    min_people: Annotated[
        int | None, _context("Visitors that open a place to other people. Default: 5.", "N")
    ] = None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.friends, self.weather, self.names) if path]

    def keywords(self, timezone: str | None) -> dict[str, Any]:
        from wherenext.readers import read_weather

        weather = self.weather and read_weather(self.weather, timezone)
        return dataclasses.asdict(self) | {"weather": weather}


def query_options(*queries: type[Query]) -> Any:
    """Return a group with the options of these queries, for `with_groups`."""
    declared = []
    for option in {one.name: one for query in queries for one in options_of(query)}.values():
        kind, metavar = _SPELLINGS[option.kind]
        default = None if option.default is dataclasses.MISSING else option.default_text
        flag = Option(f"--{option.name.replace('_', '-')}", metavar=metavar, help=option.help)
        declared.append((option.name, Annotated[kind, flag], default))
    return dataclasses.make_dataclass("QueryOptions", declared)


def given(options: Any, query: type[Query], timezone: str | None) -> dict[str, Any]:
    """Return the keywords of a query from its group: those that differ from its defaults."""
    values = ((option, getattr(options, option.name)) for option in options_of(query))
    return {
        option.name: read_option(option, value, timezone)
        for option, value in values
        if value is not None and value != option.default_text
    }


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass above as one parameter, shown as each of its options."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        one.name: one.annotation for one in parameters if dataclasses.is_dataclass(one.annotation)
    }
    flat = [one for one in parameters if one.name not in groups]
    flat += [
        one for group in groups.values() for one in inspect.signature(group).parameters.values()
    ]

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(
                **{one.name: values.pop(one.name) for one in dataclasses.fields(group)}
            )
        command(**values)

    keywords = [one.replace(kind=one.KEYWORD_ONLY) for one in flat]
    gathered.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathered.__annotations__ = {one.name: one.annotation for one in flat}
    return gathered


def note_unused(group: Any, *names: str) -> None:
    """Say which given options of a group, or of these in it, mean nothing to this command."""
    for name in names or vars(group):
        if getattr(group, name) is not None:
            note(f"--{name.replace('_', '-')} has no effect on this command.")


def check_outputs(inputs: list[Path], *outputs: Path | None) -> None:
    """Refuse, before any long work, a table that cannot be written or would replace an input."""
    from wherenext.writers import check_output

    for number, output in enumerate(outputs):
        if output is not None:
            check_output(output)
            check_distinct(output, [*inputs, *filter(None, outputs[:number])])


def check_distinct(output: Path, others: list[Path]) -> None:
    target = output.resolve()
    within = {target, *target.parents} if target.exists() else {target}
    if within & {other.resolve() for other in others}:
        raise InputError(f"Writing {output} would replace another file in use. Name a new one.")


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Run the block's tasks on a Dask cluster, if there is an address."""
    if address is None:
        yield
        return
    from wherenext.execution import running_on

    with needing("cluster"):
        from distributed import Client
    try:
        client: Any = Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start `dask scheduler`."
        ) from error
    with client, running_on(client):
        if not client.nthreads():
            typer.echo(f"Waiting for a worker: run `dask worker {address}`.", err=True)
        yield


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turn a missing optional library into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}. Install wherenext with its `{extra}` extra."
        ) from error
