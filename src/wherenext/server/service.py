"""Shares one live model among concurrent requests."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

import filelock
import polars as pl

from wherenext.server.live import LiveModel
from wherenext.server.problems import BusyError, log_failure

#: How long a change waits for another process to finish writing.
PATIENCE_S = 20.0
_RETRY_S = 0.02


class Service:
    """Requests take turns at the predictor.

    A single answer is quicker than a hop to a thread, so it runs on the event loop. Anything
    longer runs on a thread, and the loop goes on reading requests.
    """

    def __init__(self, live: LiveModel) -> None:
        self._live, self._turn = live, asyncio.Lock()

    async def answer(self, user: str, options: dict[str, Any]) -> dict[str, Any]:
        async with self._turn:
            await self._catch_up()
            return self._live.predictor.answer(user, **options)

    async def answers(self, users: Sequence[str], options: dict[str, Any]) -> list[dict[str, Any]]:
        async with self._turn:
            await self._catch_up()
            answer = self._live.predictor.answer
            return await asyncio.to_thread(lambda: [answer(user, **options) for user in users])

    async def health(self) -> dict[str, Any]:
        async with self._turn:
            await self._catch_up()
            model, events = self._live.predictor.model.name, len(self._live.journal)
            return {"status": "ok", "model": model, "unfolded_events": events}

    async def record(self, rows: pl.DataFrame) -> None:
        if rows.height:
            await self._change(lambda: self._live.record(rows))

    async def forget(self, user: str) -> None:
        await self._change(lambda: self._live.forget(user))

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
            await self._change(self._live.fold)
        except Exception as error:
            log_failure("Folding failed, and the events stay in the journal", error)

    async def _catch_up(self) -> None:
        if not self._live.is_current():
            await asyncio.to_thread(self._live.catch_up)

    async def _change(self, change: Callable[[], None]) -> None:
        """Make a change. While another process holds the file, answers go on."""
        deadline = None
        while deadline is None or time.monotonic() < deadline:
            async with self._turn:
                with suppress(filelock.Timeout):
                    return await asyncio.to_thread(change)
            deadline = deadline or time.monotonic() + PATIENCE_S
            await asyncio.sleep(_RETRY_S)
        raise BusyError("Another process is writing the model. Send the request again.")
