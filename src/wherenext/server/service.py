"""Shares one live model among concurrent requests."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import polars as pl

from wherenext.errors import InputError
from wherenext.prediction.predictor import Predictor
from wherenext.prediction.tokens import Grant
from wherenext.query import NextQuery
from wherenext.server.access import caller
from wherenext.server.keeper import Keeper
from wherenext.server.pooling import Pool
from wherenext.server.schemas import Device, Health, Receipt, Status

Result = TypeVar("Result")


class Service:
    """Serves each request about the people whom its caller may name.

    A single answer is quicker than a hop to a thread, so it runs on the event loop. Longer
    questions take turns on a thread, and the loop goes on answering.
    """

    def __init__(self, keeper: Keeper) -> None:
        self._keeper, self._live, self._long_turn = keeper, keeper.live, asyncio.Lock()
        self._pool = Pool(self._consult)

    async def grant_of(self, token: bytes) -> Grant | None:
        if not self._live.has_current_tokens():
            await self._keeper.catch_up()
        return self._live.predictor.tokens.grant_of(token)

    async def answer(self, user: str, options: dict[str, Any]) -> dict[str, Any]:
        (who := caller.get()).check_may_name(user)
        answer = await self._pool.answer(user, options)
        if answer["basis"] == "crowd" and who.user and not options.get("now"):
            # By default a stranger's answer is as of the latest visit, which is somebody else's.
            now = datetime.now(UTC)
            return await self.answer(user, options | {"now": min(now, options.get("at") or now)})
        return answer

    async def answers(self, users: Sequence[str], options: dict[str, Any]) -> list[dict[str, Any]]:
        if (own := caller.get().user) is not None:
            caller.get().check_may_name(*users)
            return [await self.answer(own, options)] * len(users) if users else []
        query = NextQuery(**options)
        return await self.read(
            users, lambda one: one.answers(users, query, [query.now] * len(users))
        )

    async def read(self, users: Sequence[str], ask: Callable[[Predictor], Result]) -> Result:
        """Ask the predictor something about these people, and nobody else."""
        caller.get().check_may_name(*users)
        async with self._long_turn:
            return await self._consult(ask, on_a_thread=True)

    async def health(self) -> Health:
        health = Health(status="ok", model=await self._consult(lambda one: one.model.name))
        if caller.get().user is None:  # or these would tell one person when the others post
            health.unfolded_events = self._live.unfolded
            health.refit_due = self._keeper.is_refit_due
        return health

    async def status(self, user: str) -> Status:
        visits, last_fix = await self.read([user], lambda predictor: predictor.presence(user))
        posted = self._live.activity.of(user)
        return Status(
            user=user,
            visits=visits,
            last_fix=last_fix,
            since=self._live.activity.since,
            devices=[Device(device=name, last_fix=at) for name, at in posted.last_fixes.items()],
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

        await self._keeper.write(caller.get(), record)
        return Receipt(received=sum(rows.height for rows in tables), dropped=+dropped)

    async def edit(self, user: str, edit: Callable[[Predictor], None]) -> None:
        """Change something of one person's, and nobody else's."""
        caller.get().check_may_name(user)
        await self._keeper.save(caller.get(), edit)

    async def forget(self, user: str) -> None:
        caller.get().check_may_name(user)
        await self._keeper.forget(caller.get(), user)
        async with self._long_turn:
            pass  # a question that began before is answered before

    async def _consult(
        self, ask: Callable[[Predictor], Result], on_a_thread: bool = False
    ) -> Result:
        """Ask the predictor. A small one that lacked something is indexed, and asked again."""

        async def put(predictor: Predictor) -> Result:
            return await asyncio.to_thread(ask, predictor) if on_a_thread else ask(predictor)

        if not self._live.is_current():
            await self._keeper.catch_up()
        predictor = self._live.predictor
        try:
            result = await put(predictor)
            if not self._is_worth_asking_again(predictor):
                return result
        except InputError:
            if not self._is_worth_asking_again(predictor):
                raise
        await self._keeper.index_at_once()
        return await put(self._live.predictor)

    def _is_worth_asking_again(self, predictor: Predictor) -> bool:
        return predictor.ledger.was_missed and self._live.is_small
