"""The serve command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from wherenext.cli.display import note
from wherenext.cli.options import ModelPath, duration, needing
from wherenext.errors import InputError


def serve(
    model: ModelPath,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    token_file: Annotated[
        Path | None, Option(metavar="FILE", help="Made if it is missing. Default: MODEL.token.")
    ] = None,
    fold_every: Annotated[
        str, Option(metavar="DURATION", help="How often to write posted events into MODEL.")
    ] = "1m",
) -> None:
    """Answer predictions and take new fixes and visits over HTTP."""
    from wherenext.execution import show_progress

    with needing("serve"):
        from wherenext.server.app import create_app
        from wherenext.server.guard import token_in
        from wherenext.server.running import run

    if not (interval := duration(fold_every)):
        raise InputError("--fold-every must be above zero.")
    if not model.is_file():
        raise InputError(f"There is no model file {model}. Make one with `wherenext fit`.")
    show_progress.set(False)
    token_file = token_file or model.with_name(f"{model.name}.token")
    app = create_app(model, token_in(token_file), fold_every=interval)
    note(f"Every request needs the token in {token_file}")
    run(app, host, port)
