"""Refits the served model as its history grows."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from wherenext.prediction.predictor import Predictor

#: A refit is due once the number of visits has changed by this share. So it follows every visit
#: at first, and all refits together cost about twenty times the last.
GROWTH = 0.05
_NICENESS = 10  # no lower in priority: it holds the model's lock while it writes the file
_REFUSED = 2  # the exit status of a command that has said why


def is_due(predictor: Predictor) -> bool:
    visits, learned = predictor.visit_count, predictor.provenance.visits_at_fit or 0
    return visits > 0 and abs(visits - learned) >= GROWTH * learned


async def refit(path: Path) -> None:
    await run_aside("wherenext", "refit", str(path))


async def run_aside(module: str, *arguments: str, given: bytes = b"") -> bytes:
    """Run a module on what is `given`, and return what it prints. Cancelling this ends it.

    A process of its own can yield the processor to requests, and gives its memory back.
    """
    command = [sys.executable, "-P", "-m", module, *arguments]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    try:
        with suppress(AttributeError, OSError):  # not every system has priorities
            os.setpriority(os.PRIO_PROCESS, process.pid, _NICENESS)
        printed, notes = await process.communicate(given)
    finally:
        if process.returncode is None:
            process.terminate()
            await process.communicate()
    if status := process.returncode:
        # Any other message is not ours, and may quote the data.
        why = notes.decode(errors="replace").splitlines()[-1] if status == _REFUSED else ""
        name = " ".join([module, *arguments[:1]])
        raise ChildProcessError(f"`{name}` ended with status {status}. {why}")
    return printed
