"""The command and the service, run in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout

import pytest
from fastapi.testclient import TestClient
from server.clients import BEARER, TOKEN

from wherenext.cli import main
from wherenext.server.app import create_app


def run(*words, status=0):
    """Return what a command prints or, if it is to fail, its error."""
    out, notes = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(notes), pytest.raises(SystemExit) as stopped:
        main([str(word) for word in words])
    assert stopped.value.code == status, notes.getvalue()
    return (notes if status else out).getvalue()


def serving(model, **options):
    """Return a client of a served model, to use in a `with` block."""
    return TestClient(create_app(model, TOKEN, refit=False, **options), headers=BEARER)
