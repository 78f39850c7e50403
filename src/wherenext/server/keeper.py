"""Changes the live model: a post in its turn, and work on the whole model beside it, on a copy."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import TypeVar

import filelock

from wherenext.errors import UnknownUserError
from wherenext.prediction.editing import Draft
from wherenext.prediction.predictor import Predictor
from wherenext.server import refitting
from wherenext.server.access import Caller
from wherenext.server.live import LiveModel, warmed
from wherenext.server.problems import BusyError, log_failure

#: How long a change waits for another process to finish writing.
PATIENCE_S = 20.0
#: Every load replays the journal, so it is folded once it is this long.
MAX_EVENTS = 1000
#: People who have changed take more memory than those in the index, which is made again at so many.
MAX_ASIDE = 2000
REFIT_CHECK_S, TIDY_CHECK_S = 1.0, 0.2
_RETRY_S, _AFTER_FAILURE_S = 0.02, 600.0
#: After making an index, the next waits so many times as long as that took.
_REST = 3

Result = TypeVar("Result")
Edit = Callable[[Predictor], None]


class Keeper:
    """Answers wait for none of this. Posts wait for each other, and while a file is put on disk."""

    def __init__(self, live: LiveModel, *, refits: bool) -> None:
        self.live, self._refits = live, refits
        self._turn, self._reworking = asyncio.Lock(), asyncio.Lock()

    @property
    def is_refit_due(self) -> bool:
        return self._refits and refitting.is_due(self.live.predictor)

    async def catch_up(self) -> None:
        """Take in what other processes have written."""
        await self._in_turn(self.live.catch_up)

    async def write(self, by: Caller, change: Callable[[], Result]) -> Result:
        """Make a change while holding the file's lock."""

        def attempt() -> Result:
            with self.live.writing():
                by.check_still_holds(self.live.predictor.tokens)
                return change()

        deadline = None
        while deadline is None or time.monotonic() < deadline:
            with suppress(filelock.Timeout):
                return await self._in_turn(attempt)
            deadline = deadline or time.monotonic() + PATIENCE_S
            await asyncio.sleep(_RETRY_S)
        raise BusyError("Another process is writing the model. Send the request again.")

    async def save(self, by: Caller, edit: Edit | None, erased: str | None = None) -> None:
        """Write the model file, with an edit or as a mere fold. `erased` names whom it forgets."""
        live = self.live

        def prepare(copied: Predictor | None) -> tuple[Draft, Predictor | None]:
            twin = copied or live.load()
            if edit:
                edit(twin)
            draft = Draft(twin, live.path, is_upkeep=edit is None)
            return draft, live.readied(twin) if edit or not copied else None

        def commit(draft: Draft, successor: Predictor | None) -> bool:
            if erased is not None and live.has_posted(erased, draft.last_event):
                return False
            return live.commit(draft, successor)

        async with self._reworking:
            prepared = await asyncio.to_thread(prepare, await self.write(by, live.copy))
            if not await self.write(by, lambda: commit(*prepared)):  # something came between
                await self.write(by, lambda: commit(*prepare(live.copy())))

    async def forget(self, by: Caller, user: str) -> None:
        """Remove a person from the model file and the journal."""
        try:
            await self.save(by, lambda predictor: predictor.forget(user), user)
        except UnknownUserError:
            self.live.activity.forget(user)
            if self.live.unfolded:  # fixes that cleaning dropped are in the journal alone
                await self.save(by, None, user)
            raise

    async def fold(self) -> None:
        """Move the journal's events into the model file."""
        try:
            if not self.live.is_current():
                await self.catch_up()
            if self.live.unfolded:
                await self.save(Caller(), None)
        except Exception as error:
            log_failure("Folding failed, and the events stay in the journal", error)

    async def index_at_once(self) -> None:
        """Index a small model again, if an answer has missed something."""

        def index() -> None:
            self.live.catch_up()
            if self.live.predictor.ledger.was_missed and (twin := self.live.copy()):
                self.live.swap(warmed(twin))

        await self._in_turn(index)

    @asynccontextmanager
    async def upkeep(self, fold_every: timedelta) -> AsyncIterator[None]:
        """Fold, index and refit when those are due. Fold once more when the block ends."""
        stop = asyncio.Event()

        async def repeat(job: Callable[[], Awaitable[float | None]], every_s: float) -> None:
            wait_s = every_s
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), wait_s)
                    return
                wait_s = max(await job() or 0, every_s)

        tasks = [
            asyncio.create_task(repeat(self.fold, fold_every.total_seconds())),
            asyncio.create_task(repeat(self._fold_if_long, TIDY_CHECK_S)),
            asyncio.create_task(repeat(self._index_if_due, TIDY_CHECK_S)),
        ]
        refits = asyncio.create_task(self._keep_refitting())
        try:
            yield
        finally:
            stop.set()
            refits.cancel()
            await asyncio.wait([*tasks, refits])
            await self.fold()
            self.live.close()

    async def _fold_if_long(self) -> float:
        if self.live.unfolded >= MAX_EVENTS:
            await self.fold()
            return PATIENCE_S * (self.live.unfolded >= MAX_EVENTS)  # it failed
        return 0.0

    def _is_index_due(self) -> bool:
        ledger = self.live.predictor.ledger
        return self.live.is_outdated or ledger.was_missed or len(ledger.aside) > MAX_ASIDE

    async def _index_if_due(self) -> float:
        """Swap in a new index, or a newer file. Return how long to rest."""
        if not self._is_index_due():
            return 0.0
        live = self.live
        try:
            async with self._reworking:
                began = time.monotonic()
                twin = await self._in_turn(live.copy)
                successor = await asyncio.to_thread(lambda: live.readied(twin or live.load()))
                await self._in_turn(lambda: live.swap(successor))
            return _REST * (time.monotonic() - began)
        except Exception as error:
            log_failure("Indexing failed, and will be tried again", error)
            return PATIENCE_S

    async def _keep_refitting(self) -> None:
        while self._refits:
            await asyncio.sleep(REFIT_CHECK_S)
            try:
                if not self.live.is_current():
                    await asyncio.shield(self.catch_up())  # its thread must keep the turn
                if self.is_refit_due and not self.live.is_outdated:
                    await refitting.refit(self.live.path)
            except Exception as error:
                log_failure("Refitting failed, and will be tried again", error)
                await asyncio.sleep(_AFTER_FAILURE_S)

    async def _in_turn(self, work: Callable[[], Result]) -> Result:
        async with self._turn:
            return await asyncio.to_thread(work)
