"""The places command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import wherenext as wn
from wherenext.cli.display import note, print_json, print_table, write_table
from wherenext.cli.options import AsJson, MaybeOutput, ModelPath, check_outputs
from wherenext.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from wherenext.prediction.predictor import Predictor

Pair = tuple[str, str] | None


def _edit(help: str, metavar: str = "PLACE") -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Edits")


def places(
    model: ModelPath,
    user: Annotated[
        str | None, Option(help="Whose places. Edits need it if there are several.")
    ] = None,
    name: Annotated[Pair, _edit("Give a place a name.", "PLACE NAME")] = None,
    label: Annotated[Pair, _edit("Say which place is home, or work.", "PLACE home|work")] = None,
    merge: Annotated[Pair, _edit("Make a place part of another.", "PLACE INTO")] = None,
    hide: Annotated[list[str] | None, _edit("Keep a place out of lists and answers.")] = None,
    unname: Annotated[list[str] | None, _edit("Undo --name.")] = None,
    unlabel: Annotated[list[str] | None, _edit("Undo --label.")] = None,
    unmerge: Annotated[list[str] | None, _edit("Undo --merge, or part a twin.", "ID")] = None,
    unhide: Annotated[list[str] | None, _edit("Undo --hide.")] = None,
    one_offs: Annotated[bool, Option("--one-offs", help="Also list one-off short stops.")] = False,
    hidden: Annotated[bool, Option("--hidden", help="Also list hidden places.")] = False,
    out: MaybeOutput = None,
    as_json: AsJson = False,
) -> None:
    """List people's places, and name, label, merge or hide them. PLACE is an id, name or label."""
    from wherenext.prediction.editing import editing

    check_outputs([model], out)
    if any((name, label, merge, hide, unname, unlabel, unmerge, unhide)):
        with editing(model) as predictor:
            user = _sole_user(predictor) if user is None else user
            for place in unmerge or ():
                predictor.unmerge_place(user, place)
            if merge:
                predictor.merge_places(user, *merge)
            for place in unhide or ():
                predictor.hide_place(user, place, False)
            for place in unlabel or ():
                predictor.label_place(user, place, None)
            for place in unname or ():
                predictor.name_place(user, place, None)
            if name:
                predictor.name_place(user, *name)
            if label:
                predictor.label_place(user, *label)
            for place in hide or ():
                predictor.hide_place(user, place)
        note(f"Saved the change to {model}.")
    else:
        predictor = wn.load(model)
    every = predictor.list_places(user, one_offs=True, hidden=True)
    shown = every.filter(hidden | ~every["hidden"])
    table = shown.filter(one_offs | ~shown["one_off"])
    _show(table, out, as_json)
    if count := shown.height - table.height:
        note(f"One-off short stops left out: {count:,}. --one-offs lists them.")
    if count := every.height - shown.height:
        note(f"Hidden places: {count:,}. --hidden lists them.")


def _sole_user(predictor: "Predictor") -> str:
    if len(users := predictor.users) != 1:
        raise InputError(f"The model holds {len(users):,} people. Say whose place with --user.")
    return users[0]


def _show(table: "pl.DataFrame", out: Path | None, as_json: bool) -> None:
    if out is not None:
        write_table(table, out)
    if as_json:
        print_json(table.to_dicts())
    elif out is None and table.height:
        header = ["user", "place", "called", "description", "visits", "position"]
        first = int(table["user"].n_unique() == 1)
        print_table(header[first:], (_cells(row)[first:] for row in table.to_dicts()), 4 - first)


def _cells(row: dict[str, Any]) -> list[str]:
    called = [row["name"], row["label"], row["hidden"] and "hidden"]
    return [
        row["user"],
        row["place"],
        ", ".join(filter(None, called)),
        row["description"] + (f" (merged: {row['merged']})" if row["merged"] else ""),
        f"{row['visits']:,}",
        "" if row["lat"] is None else f"{row['lat']:.5f}, {row['lon']:.5f}",
    ]
