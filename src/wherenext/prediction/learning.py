"""Learns weights from a diary, for a first fit and for a refit alike."""

import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wherenext import ahead, execution, timing
from wherenext.arrays import Flags
from wherenext.models.base import Model, Training
from wherenext.places import Diary
from wherenext.signals.world import Context, World
from wherenext.vocabulary import Vocabulary


class Fitted(NamedTuple):
    """All that a predictor has learned."""

    model: Model
    timing: timing.Weights | None  # None unless the model says when
    blend: ahead.Blend  # for whereabouts, which also need `timing`
    modes: tuple[str, ...]  # the ways of asking that it was fitted for


def learn(
    model: Model, modes: tuple[str, ...], diary: Diary, context: Context, training: Flags
) -> tuple[Fitted, World]:
    """Fit a copy of a model. The world's context has the numbering that its weights rely on."""
    model = copy.deepcopy(model)
    model.weights = {}
    context = replace(context, users=Vocabulary(), places=Vocabulary())
    world = World(diary.visits, context, model.needs, training, diary.trips)
    lessons = Training(world, np.flatnonzero(training), modes)
    if not model.says_when:
        model.fit(lessons)
        return Fitted(model, None, ahead.Blend(), modes), world
    timed = execution.begin(partial(timing.fit, world, lessons.rows))
    model.fit(lessons)
    waits = timed.result()
    blend = ahead.fit(lessons, model, waits) if "ahead" in modes else ahead.Blend()
    return Fitted(model, waits, blend, modes), world
