"""The commands of the service: serve and token."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from wherenext.cli.display import note
from wherenext.cli.options import ModelPath, needing
from wherenext.errors import InputError
from wherenext.query import duration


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
    create: Annotated[
        bool, Option("--create", help="If MODEL is missing, start with an empty one.")
    ] = False,
    refit: Annotated[bool, Option(help="Refit in the background as history grows.")] = True,
) -> None:
    """Answer predictions and take new fixes and visits over HTTP."""
    from wherenext.execution import show_progress

    with needing("serve"):
        from wherenext.server.app import create_app
        from wherenext.server.creating import create_empty
        from wherenext.server.guard import token_in
        from wherenext.server.running import run

    if not (interval := duration(fold_every)):
        raise InputError("--fold-every must be above zero.")
    if create:
        create_empty(model)
    _check_exists(model)
    show_progress.set(False)
    # Replies and /status say what is dropped. The log would have a line for most posts.
    logging.getLogger("wherenext.places.cleaning").setLevel(logging.WARNING)
    token_file = token_file or model.with_name(f"{model.name}.token")
    app = create_app(model, token_in(token_file), fold_every=interval, refit=refit)
    note(f"The token in {token_file} allows everything. `wherenext token` makes one for a person.")
    run(app, host, port)


def token(
    model: ModelPath,
    user: Annotated[
        str, Argument(metavar="USER", help="The person's id. They need not have a visit yet.")
    ],
    post_only: Annotated[
        bool, Option("--post-only", help="It can read and erase nothing, and may go in a URL.")
    ] = False,
    revoke: Annotated[
        bool, Option("--revoke", help="End the person's tokens; with --post-only, just that kind.")
    ] = False,
) -> None:
    """Print a new token that is good for one person alone. It cannot be shown again."""
    from wherenext.prediction.editing import editing

    _check_exists(model)
    if revoke:
        with editing(model) as predictor:
            if not (ended := predictor.tokens.revoke(user, post_only=post_only)):
                raise InputError(f"{user!r} has no such token. Check the id.")
        note(f"Tokens of {user!r} ended: {ended}.")
    else:
        with editing(model) as predictor:
            issued = predictor.tokens.issue(user, post_only=post_only)
        echo(issued)


def _check_exists(model: Path) -> None:
    if not model.is_file():
        raise InputError(
            f"There is no model file {model}. Make one with `wherenext fit` or `serve --create`."
        )
