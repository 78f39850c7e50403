import asyncio
from datetime import timedelta

import httpx
import polars as pl
import pytest
from server.clients import BEARER, NOON, TOKEN, check_in

import wherenext as wn
from wherenext.server.app import create_app
from wherenext.server.schemas import Answer
from wherenext.simulate import simulate_checkins


@pytest.mark.parametrize("name", ["markov-2", "ranker:max_trees=2"])
def test_questions_that_arrive_together_get_their_own_answers(tmp_path, monkeypatch, name):
    predictor = wn.fit(simulate_checkins(12, 900, 40), name)
    predictor.save(model := tmp_path / "model.wherenext")
    posted = [check_in(user, f"{user}:own", 9000) for user in ("3", "ann", "bob")]
    predictor.update(pl.DataFrame(posted))
    asked = [
        {"user": user, "top": 3 + (number % 5 == 0), "explain": number == 7}
        | ({"now": (NOON + timedelta(days=40 * number)).isoformat()} if number % 3 else {})
        for number, user in enumerate([*map(str, range(12)), "ann", "bob", "nobody", "3"])
    ]
    app, sizes, answers = create_app(model, TOKEN, refit=False), [], wn.Predictor.answers
    monkeypatch.setattr(
        wn.Predictor, "answers", lambda *given: sizes.append(len(given[1])) or answers(*given)
    )

    async def ask_at_once():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:
            client.headers.update(BEARER)
            await client.post("/visits", json=posted)
            return await asyncio.gather(*(client.get("/predict", params=one) for one in asked))

    for question, reply in zip(asked, asyncio.run(ask_at_once()), strict=True):
        try:
            expected = predictor.answer(**question)
        except wn.InputError:
            assert reply.status_code == 404
        else:
            assert Answer(**reply.json()) == Answer(**expected)
    assert max(sizes) > 8
