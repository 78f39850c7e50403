"""Answers together the questions that arrive together, which costs less than each alone."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, NamedTuple

from wherenext.prediction.predictor import Predictor
from wherenext.query import NextQuery


class _Question(NamedTuple):
    user: str
    query: NextQuery
    reply: asyncio.Future[dict[str, Any]]


class Pool:
    """No question waits for more to come: a pool is what one turn of the event loop has read."""

    def __init__(self, consult: Callable[[Callable[[Predictor], Any]], Awaitable[Any]]) -> None:
        """`consult` calls a function with the current predictor."""
        self._consult = consult
        self._waiting: defaultdict[Hashable, list[_Question]] = defaultdict(list)
        self._tasks: set[asyncio.Task[None]] = set()  # the loop does not keep them alive

    def answer(self, user: str, options: dict[str, Any]) -> asyncio.Future[dict[str, Any]]:
        query, loop = NextQuery(**options), asyncio.get_running_loop()
        if not self._waiting:
            self._tasks.add(task := loop.create_task(self._answer_all()))
            task.add_done_callback(self._tasks.discard)
        alike = self._waiting[frozenset(item for item in options.items() if item[0] != "now")]
        alike.append(_Question(user, query, loop.create_future()))
        return alike[-1].reply

    async def _answer_all(self) -> None:
        waiting, self._waiting = self._waiting, defaultdict(list)
        for questions in waiting.values():
            await self._answer(questions)

    async def _answer(self, questions: list[_Question]) -> None:
        users, nows = [one.user for one in questions], [one.query.now for one in questions]
        try:
            answers = await self._consult(lambda one: one.answers(users, questions[0].query, nows))
        except Exception as error:
            if len(questions) > 1:  # one person's refusal is no other's
                for question in questions:
                    await self._answer([question])
            elif not questions[0].reply.done():
                questions[0].reply.set_exception(error)
        else:
            for question, answer in zip(questions, answers, strict=True):
                if not question.reply.done():  # or its request was cancelled
                    question.reply.set_result(answer)
