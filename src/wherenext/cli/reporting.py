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
        Option(metavar="URL", help="A tile server, for a street map in a page opened as a file."),
    ] = None,
) -> None:
    """Write one HTML file with a person's next places, map, day ahead and usual week."""
    from wherenext.report import build, street_map

    check_distinct(out, [model])
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page. End its name in .html, unlike {out}.")
    if not out.parent.is_dir():
        raise InputError(f"Cannot write {out}: there is no folder {out.parent}.")
    predictor = wn.load(model)
    page = build(predictor, user, tiles=tiles or street_map.OPENSTREETMAP)
    page.save(out)
    is_picked = user is None and page.person.visits.height < predictor.visit_count
    chosen = ", who has the most visits (--user chooses)" * is_picked
    note(f"Wrote {out} on {page.person.user!r}{chosen}.")


def _summarise(page: "Report") -> None:
    person, answer, appraisal = page.person, page.ahead.answer, page.appraisal
    where = f"at {person.titles[answer['here']]}" if answer["here"] else "on the way"
    typer.echo(
        f"\nPerson {person.user} is {where}. "
        f"The next visit is about {answer['start'].astimezone(person.zone):%A %H:%M}."
    )
    listed = page.ahead.listed[:3]
    print_table(("place", "%"), ((one["title"], percent(one["probability"])) for one in listed))
    if appraisal and appraisal.accuracy:
        evaluation = appraisal.accuracy.evaluation
        typer.echo(f"\nOn {evaluation['data']['targets']:,} held-out later visits, in %:")
        scores = (one for one in evaluation["scores"] if one["targets"] == "all")
        print_table(
            ("model", "Acc@1", "Acc@5"),
            ((one["model"], percent(one["acc1"]), percent(one["acc5"])) for one in scores),
        )
    if appraisal and (busy := appraisal.busy):
        title, total = busy.titles(person)[0], busy.sites[0]["total"]
        typer.echo(f"\nBusiest map cell on {busy.day:%A}: {title}, {total:.0f} arrivals.")
