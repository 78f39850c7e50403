"""The commands that end in an HTML report: demo and report."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import wherenext as wn
from wherenext.cli.display import note, percent, print_table
from wherenext.cli.options import ModelPath, check_distinct
from wherenext.errors import InputError

if TYPE_CHECKING:
    from wherenext.report import Report


def demo(
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to fill.")] = Path(
        "wherenext-demo"
    ),
) -> None:
    """Simulate a town, run everything on it, and write a report."""
    from wherenext.report.demo import DAYS, MODEL, PEOPLE, REPORT, run

    town, predictor, found, page = run(out)
    typer.echo(
        f"A simulated town: {PEOPLE} people, {DAYS} days, {town.fixes.height:,} GPS fixes. "
        "Nobody in it is real.\n"
        f"Found {predictor.visits.height:,} visits to {predictor.places.height:,} places: "
        f"{found.recall:.1%} of the true visits."
    )
    _summarise(page)
    typer.echo(
        f"\nTry: wherenext predict {shlex.quote(str(out / MODEL))} --user {page.person.user} "
        f"--explain\nOpen the report: {(out / REPORT).resolve().as_uri()}"
    )


def report(
    model: ModelPath,
    out: Annotated[Path, Option("--out", "-o", help="The .html file to write.")],
    user: Annotated[
        str | None, Option(help="Whom to report on. Default: the person with the most visits.")
    ] = None,
    tiles: Annotated[
        str | None,
        Option(metavar="URL", help="The street map's tile address. Default: OpenStreetMap's."),
    ] = None,
) -> None:
    """Write one HTML file with a person's map, next places and week, and the model's scores."""
    from wherenext.report import build, street_map

    check_distinct(out, [model])
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page. End its name in .html, unlike {out}.")
    if not out.parent.is_dir():
        raise InputError(f"Cannot write {out}: there is no folder {out.parent}.")
    page = build(wn.load(model), user, tiles=tiles or street_map.OPENSTREETMAP)
    page.save(out)
    chosen = ", who has the most visits (--user chooses)" * (user is None and page.people > 1)
    note(f"Wrote {out} on {page.person.user!r}{chosen}.")


def _summarise(page: "Report") -> None:
    person, start = page.person, page.answer["start"]
    typer.echo(
        f"\nPerson {person.user} is at {person.titles[person.last_place]}. "
        f"The next visit is about {start.astimezone(person.zone):%A %H:%M}."
    )
    listed = page.answer["places"][:3]
    print_table(("place", "%"), ((one["title"], percent(one["probability"])) for one in listed))
    if page.accuracy is not None:
        evaluation = page.accuracy.evaluation
        typer.echo(f"\nOn {evaluation.data['targets']:,} held-out later visits, in %:")
        scores = evaluation.scores.filter(targets="all").select("model", "acc1", "acc5").rows()
        print_table(
            ("model", "Acc@1", "Acc@5"), ((name, *map(percent, row)) for name, *row in scores)
        )
    for title, total in page.busy.busiest.select("title", "total").head(1).rows():
        typer.echo(f"\nBusiest map cell in a 24-hour forecast: {title}, {total:.0f} arrivals.")
