"""The command line: a thin shell over the library. `--help` imports no numeric library."""

import atexit
import gc
import logging
import sys
from typing import Annotated

import typer

from wherenext.cli import (
    evaluating,
    flow,
    modelling,
    places,
    predicting,
    reporting,
    serving,
    tables,
)
from wherenext.cli.display import note
from wherenext.cli.helping import Command, Commands
from wherenext.cli.stopping import stopping_quietly
from wherenext.errors import InputError, respelled
from wherenext.files import sweep

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    reporting.demo,
    tables.convert,
    tables.visits,
    modelling.fit,
    predicting.predict,
    predicting.whereabouts,
    places.places,
    evaluating.evaluate,
    evaluating.candidates,
    modelling.update,
    modelling.refit,
    modelling.forget,
    flow.flow,
    reporting.report,
    serving.serve,
    serving.token,
):
    app.command(cls=Command)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(version("wherenext"))
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find each person's places in GPS traces or check-ins, and say where they go next."""


def _as_flag(argument: str, value: str) -> str:
    """Spell a Python argument as its option, which has hyphens and no unit: --radius 50."""
    flag = "--" + argument.removesuffix("_m").replace("_", "-")
    return flag if value in ("", "True") else f"{flag} {value}"


class _WithFlags(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return respelled(super().format(record), _as_flag)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Notes go to standard error, and bad input exits with status 2."""
    from wherenext.execution import show_progress

    gc.set_threshold(100_000)  # imports make many objects, and no garbage
    atexit.register(gc.freeze)
    show_progress.set(sys.stderr.isatty())
    log, notes = logging.getLogger("wherenext"), logging.StreamHandler()
    notes.setFormatter(_WithFlags())
    log.handlers, log.level = [notes], logging.INFO
    try:
        sweep()
        with stopping_quietly():
            app(arguments, prog_name="wherenext")
    except InputError as error:
        note(f"Error: {respelled(str(error), _as_flag)}")
        sys.exit(2)
    except OSError as error:
        note(
            f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        )
        sys.exit(2)
