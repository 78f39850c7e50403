"""Shares one live model among concurrent requests."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

import filelock
import polars as pl

from wherenext.prediction.tokens import Grant
from wherenext.server.access import Caller, caller
from wherenext.server.live import LiveModel
from wherenext.server.problems import BusyError, log_failure

#: How long a change waits for another process to finish writing.
PATIENCE_S = 20.0
_RETRY_S = 0.02


class Service:
    """Requests take turns at the predictor, each about the people whom its caller may name.

    A single answer is quicker than a hop to a thread, so it runs on the event loop. Anything
    longer runs on a thread, and the loop goes on reading requests.
    """

    def __init__(self, live: LiveModel) -> None:
        self._live, self._turn = live, asyncio.Lock()

    async def grant_of(self, token: bytes) -> Grant | None:
        if not self._live.has_current_tokens():
            async with self._turn:
                await self._catch_up()
        return self._live.predictor.tokens.grant_of(token)

    async def answer(self, user: str, options: dict[str, Any]) -> dict[str, Any]:
        async with self._reading(user):
            return self._live.predictor.answer(user, **options)

    async def answers(self, users: Sequence[str], options: dict[str, Any]) -> list[dict[str, Any]]:
        async with self._reading(*users):
            answer = self._live.predictor.answer
            return await asyncio.to_thread(lambda: [answer(user, **options) for user in users])

    async def health(self) -> dict[str, Any]:
        async with self._reading():
            # The count would tell one person when the others' phones post.
            events = len(self._live.journal) if caller.get().user is None else None
            return {
                "status": "ok",
                "model": self._live.predictor.model.name,
                "unfolded_events": events,
            }

    async def record(self, rows: pl.DataFrame) -> None:
        caller.get().check_may_name(*rows["user"].unique())
        if rows.height:
            await self._change(caller.get(), lambda: self._live.record(rows))

    async def forget(self, user: str) -> None:
        caller.get().check_may_name(user)
        await self._change(caller.get(), lambda: self._live.forget(user))

    @asynccontextmanager
    async def folding(self, every: timedelta) -> AsyncIterator[None]:
        """Fold the journal into the model file periodically, and when the block ends."""
        stop = asyncio.Event()

        async def keep_folding() -> None:
            while not stop.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), every.total_seconds())
                await self._fold()

        task = asyncio.create_task(keep_folding())
        try:
            yield
        finally:
            stop.set()
            await task
            await self._fold()  # what came during a fold that was under way
            self._live.journal.close()

    async def _fold(self) -> None:
        try:
            await self._change(Caller(), self._live.fold)
        except Exception as error:
            log_failure("Folding failed, and the events stay in the journal", error)

    @asynccontextmanager
    async def _reading(self, *users: str) -> AsyncIterator[None]:
        caller.get().check_may_name(*users)
        async with self._turn:
            await self._catch_up()
            yield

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
