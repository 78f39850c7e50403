"""The commands that turn input into tables: convert and visits."""

import filecmp
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import wherenext as wn
from wherenext.cli.display import note, write_table
from wherenext.cli.options import (
    ContextOptions,
    Inputs,
    Output,
    PlaceOptions,
    ReadOptions,
    Scheduler,
    SplitOptions,
    check_distinct,
    check_outputs,
    cluster,
    note_unused,
    with_groups,
)
from wherenext.errors import InputError
from wherenext.files import scratch

if TYPE_CHECKING:
    import polars as pl


@with_groups
def convert(
    inputs: Inputs,
    out: Output,
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    fixes_out: Annotated[
        Path | None, Option(help="Where fixes go if there are visits too. Default: FILE-fixes.")
    ] = None,
) -> None:
    """Write any input as a table of fixes or of visits, as it was read.

    Input with both, such as a Timeline, gives visits in FILE and fixes in FILE-fixes.
    """
    check_outputs(inputs, out, fixes_out)
    note_unused(placing)
    note_unused(context)
    history = reading.read(inputs)
    fixes, found = history.fixes, history.visits
    if fixes.is_empty() and found.is_empty():
        raise InputError("The input holds no fixes and no visits.")
    if fixes.height and found.height:
        if fixes_out is None:
            fixes_out = out.with_stem(f"{out.stem}-fixes")
            check_distinct(fixes_out, inputs)
            _check_nothing_is_lost(fixes, fixes_out)
        write_table(_filled(found), out, "visits")
        write_table(_filled(fixes), fixes_out, "fixes")
    elif fixes.height:
        write_table(_filled(fixes), out, "fixes")
    else:
        write_table(_filled(found), out, "visits")


def _check_nothing_is_lost(fixes: "pl.DataFrame", path: Path) -> None:
    """Refuse to replace a file that the user did not name, unless it would stay as it is."""
    if path.exists() or path.is_symlink():
        with scratch(path.parent) as folder:
            wn.write(_filled(fixes), folder / path.name)
            if not (path.is_file() and filecmp.cmp(folder / path.name, path, shallow=False)):
                raise InputError(
                    f"The input's fixes would go to {path}, which exists. "
                    "Name a file for them with --fixes-out: that one, to replace it."
                )


@with_groups
def visits(
    inputs: Inputs,
    out: Output,
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    splitting: SplitOptions,
    places_out: Annotated[Path | None, Option(help="Also write the places.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Find each person's places and their visits to them. A split adds roles."""
    from wherenext.finding import find_diary
    from wherenext.tables import with_visit_ids

    check_outputs(inputs + context.files, out, places_out)
    note_unused(
        context, "friends", "weather", "country", "min_people", *["names"] * (not places_out)
    )
    when = splitting.chosen(reading.timezone)
    with cluster(scheduler):
        history, settings = reading.source(inputs, placing)
        if places_out is None:
            found = with_visit_ids(find_diary(history, settings, when).visits)
        else:
            found, places = wn.find_visits(
                history, places=settings, split=when, names=context.names
            )
            wn.write(_filled(places), places_out)
    wn.write(_filled(found), out)
    people, spots = found["user"].n_unique(), found["place"].n_unique()
    note(f"Wrote {out}. Visits: {found.height:,}. People: {people:,}. Places: {spots:,}.")


def _filled(table: "pl.DataFrame") -> "pl.DataFrame":
    """Leave out the columns that hold nothing."""
    return table.select(column.name for column in table if column.null_count() < table.height)
