"""Works out the slow part of people's pages, in a process of its own, so that requests go on."""

import asyncio
import pickle
import sys
from collections.abc import Hashable
from datetime import date
from pathlib import Path

from wherenext.models.base import Model
from wherenext.prediction.predictor import Predictor
from wherenext.report.appraisal import Appraisal, appraise
from wherenext.report.person import Person
from wherenext.server.problems import log_failure
from wherenext.server.refitting import run_aside

KEPT_S = 15 * 60


class Appraisals:
    """One is worked out at a time, when a page first lacks it, and then kept for a while."""

    def __init__(self, path: Path, model: type[Model] | None) -> None:
        self._path, self._model, self._turn = path, model, asyncio.Lock()
        self._tasks: dict[Hashable, asyncio.Task[Appraisal]] = {}

    def get(self, user: str, day: date, edition: Hashable) -> Appraisal | None:
        """Return a person's appraisal if it is ready. None of another `edition` will do."""
        key = user, day, edition
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._work_out(user, day, key))
        return task.result() if (task := self._tasks[key]).done() else None

    async def _work_out(self, user: str, day: date, key: Hashable) -> Appraisal:
        try:
            async with self._turn:
                order = pickle.dumps((self._path, self._model, user, day))
                appraisal: Appraisal = pickle.loads(await run_aside(__name__, given=order))
        except Exception as error:
            log_failure("Testing the model for a page failed", error)
            appraisal = Appraisal(has_failed=True)
        asyncio.get_running_loop().call_later(KEPT_S, self._tasks.pop, key)
        return appraisal


def _main() -> None:
    """Serve the order on standard input. Only the service's own process is at the other end."""
    path, model, user, day = pickle.load(sys.stdin.buffer)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr  # a model of the user's may print
    predictor = Predictor.load(path, model)
    pickle.dump(appraise(predictor, Person.of(predictor, user), day), replies)


if __name__ == "__main__":
    _main()
