"""Shares one live model among concurrent requests."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import filelock
import polars as pl

from wherenext.prediction.predictor import Predictor
from wherenext.prediction.tokens import Grant
from wherenext.server import refitting
from wherenext.server.access import Caller, caller
from wherenext.server.live import LiveModel
from wherenext.server.problems import BusyError, log_failure
from wherenext.server.schemas import Device, Health, Receipt, Status

#: How long a change waits for another process to finish writing.
PATIENCE_S = 20.0
REFIT_CHECK_S = 1.0
_RETRY_S, _AFTER_FAILURE_S = 0.02, 600.0

Result = TypeVar("Result")


class Service:
    """Requests take turns at the predictor, each about the people whom its caller may name.

    A single answer is quicker than a hop to a thread, so it runs on the event loop. Anything
    longer runs on a thread, and the loop goes on reading requests.
    """

    def __init__(self, live: LiveModel, *, refits: bool) -> None:
        self._live, self._refits, self._turn = live, refits, asyncio.Lock()

    async def grant_of(self, token: bytes) -> Grant | None:
        if not self._live.has_current_tokens():
            async with self._turn:
                await self._catch_up()
        return self._live.predictor.tokens.grant_of(token)

    async def answer(self, user: str, options: dict[str, Any]) -> dict[str, Any]:
        async with self._reading(user) as predictor:
            return _answer(predictor, user, options)

    async def read(self, users: Sequence[str], ask: Callable[[Predictor], Result]) -> Result:
        """Ask the predictor something about these people, and nobody else."""
        async with self._reading(*users) as predictor:
            return await asyncio.to_thread(ask, predictor)

    async def answers(self, users: Sequence[str], options: dict[str, Any]) -> list[dict[str, Any]]:
        return await self.read(users, lambda one: [_answer(one, user, options) for user in users])

    async def health(self) -> Health:
        async with self._reading() as predictor:
            health = Health(status="ok", model=predictor.model.name)
            if caller.get().user is None:  # or these would tell one person when the others post
                health.unfolded_events = len(self._live.journal)
                health.refit_due = self._refits and refitting.is_due(predictor)
            return health

    async def status(self, user: str) -> Status:
        async with self._reading(user) as predictor:
            (visits, last_fix), posted = predictor.presence(user), self._live.activity.of(user)
            return Status(
                user=user,
                visits=visits,
                last_fix=last_fix,
                since=self._live.activity.since,
                devices=[
                    Device(device=name, last_fix=at) for name, at in posted.last_fixes.items()
                ],
                dropped=dict(posted.dropped),
            )

    async def record(
        self, users: Sequence[str], tables: Sequence[pl.DataFrame], dropped: Counter[str]
    ) -> Receipt:
        """Add these people's fixes, visits and names. `dropped` counts what was left out."""
        caller.get().check_may_name(*users)

        def record() -> None:
            for rows in tables:
                if rows.height:
                    dropped.update(self._live.record(rows))
            if len(users) == 1:
                self._live.activity.note_dropped(users[0], +dropped)

        await self._change(caller.get(), record)
        return Receipt(received=sum(rows.height for rows in tables), dropped=+dropped)

    async def edit(self, user: str, edit: Callable[[Predictor], None]) -> None:
        """Change something of one person's, and nobody else's."""
        caller.get().check_may_name(user)
        await self._change(caller.get(), lambda: self._live.edit(edit))

    async def forget(self, user: str) -> None:
        caller.get().check_may_name(user)
        await self._change(caller.get(), lambda: self._live.forget(user))

    @asynccontextmanager
    async def upkeep(self, fold_every: timedelta) -> AsyncIterator[None]:
        """Refit when that is due. Fold the journal periodically, and when the block ends."""
        stop = asyncio.Event()

        async def keep_folding() -> None:
            while not stop.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), fold_every.total_seconds())
                await self._fold()

        tasks = asyncio.create_task(keep_folding()), asyncio.create_task(self._keep_refitting())
        try:
            yield
        finally:
            stop.set()
            tasks[1].cancel()
            await asyncio.wait(tasks)
            await self._fold()  # what came during a fold that was under way
            self._live.journal.close()

    async def _keep_refitting(self) -> None:
        while self._refits:
            await asyncio.sleep(REFIT_CHECK_S)
            try:
                if await asyncio.shield(self._is_refit_due()):  # its thread must keep the turn
                    await refitting.refit(self._live.path)
            except Exception as error:
                log_failure("Refitting failed, and will be tried again", error)
                await asyncio.sleep(_AFTER_FAILURE_S)

    async def _is_refit_due(self) -> bool:
        async with self._turn:
            await self._catch_up()
            return refitting.is_due(self._live.predictor)

    async def _fold(self) -> None:
        try:
            await self._change(Caller(), self._live.fold)
        except Exception as error:
            log_failure("Folding failed, and the events stay in the journal", error)

    @asynccontextmanager
    async def _reading(self, *users: str) -> AsyncIterator[Predictor]:
        caller.get().check_may_name(*users)
        async with self._turn:
            await self._catch_up()
            yield self._live.predictor

    async def _catch_up(self) -> None:
        if not self._live.is_current():
            await asyncio.to_thread(self._live.catch_up)

    async def _change(self, by: Caller, change: Callable[[], None]) -> None:
        """Make a change. While another process holds the file, answers go on."""

        def attempt() -> None:
            with self._live.writing():
                by.check_still_holds(self._live.predictor.tokens)
                change()

        deadline = None
        while deadline is None or time.monotonic() < deadline:
            async with self._turn:
                with suppress(filelock.Timeout):
                    return await asyncio.to_thread(attempt)
            deadline = deadline or time.monotonic() + PATIENCE_S
            await asyncio.sleep(_RETRY_S)
        raise BusyError("Another process is writing the model. Send the request again.")


def _answer(predictor: Predictor, user: str, options: dict[str, Any]) -> dict[str, Any]:
    answer = predictor.answer(user, **options)
    if answer["basis"] == "crowd" and caller.get().user and not options.get("now"):
        # By default a stranger's answer is as of the latest visit, which is somebody else's.
        now = datetime.now(UTC)
        return predictor.answer(user, **options | {"now": min(now, options.get("at") or now)})
    return answer
