"""What the network reads. Numbers are kept as *levels* of one byte, so that all fit in memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Bytes, Flags, Floats, Ints, Singles, offsets, ranges
from wherenext.compiled import inner, kernel
from wherenext.models.ranker.trees import MISSING

LEVELS_A_UNIT = 24
_IMPOSSIBLE = -1000.0


@inner
def as_level(value: float) -> int:
    return math.floor(max(-127.0, min(127.0, value * LEVELS_A_UNIT + 0.5)))


class Scaling(NamedTuple):
    """Puts the features in some columns on a signed log scale, with mean 0 and deviation 1.

    Each is first held within the range that was seen, as a network is wild beyond that.
    """

    column: Ints
    low: Floats
    high: Floats
    unit: Floats
    mean: Floats
    deviation: Floats

    @staticmethod
    def of(sample: Singles) -> "Scaling":
        """Return the scaling for features like these. It leaves out those that never vary."""
        found = []
        for column in np.flatnonzero(np.ptp(sample, axis=0)):
            known = sample[:, column][sample[:, column] != MISSING].astype(np.float64)
            if np.ptp(known):
                unit = np.median(np.abs(known[known != 0])) / 3
                logs = np.sign(known) * np.log1p(np.abs(known) / unit)
                found.append(
                    (column, known.min(), known.max(), unit, logs.mean(), logs.std() + 0.01)
                )
        return Scaling(*(np.array(part) for part in zip(*found, strict=True)))


@kernel
def _levels(features: Singles, starts: Ints, scaling: Scaling, most: int) -> tuple[Singles, Bytes]:
    """Return each choice's first logits, and its levels and a constant, padded to `most` rows."""
    start = np.zeros((len(starts) - 1, most), np.float32)
    levels = np.zeros((len(start), most, len(scaling.column) + 1), np.int8)
    for choice in range(len(start)):
        for outcome in range(most):
            row, out = starts[choice] + outcome, levels[choice, outcome]
            if row >= starts[choice + 1]:
                start[choice, outcome] = _IMPOSSIBLE
                continue
            start[choice, outcome], out[-1] = features[row, 0], LEVELS_A_UNIT
            for at in range(len(scaling.column)):
                value = features[row, scaling.column[at]]
                if value != MISSING:
                    value = max(scaling.low[at], min(scaling.high[at], value))
                    log = math.log(np.float32(1 + abs(value) / scaling.unit[at])) if value else 0.0
                    log = math.copysign(log, value)
                    out[at] = as_level((log - scaling.mean[at]) / scaling.deviation[at])
    return start, levels


class Occasions(NamedTuple):
    """Earlier occasions, those of one choice together."""

    sizes: Ints  # for each choice
    outcome: Ints
    aspects: Bytes

    @staticmethod
    def none(choices: int) -> "Occasions":
        return Occasions(
            np.zeros(choices, np.int64), np.zeros(0, np.int64), np.zeros((0, 0), np.int8)
        )


class Inputs(NamedTuple):
    """Choices as the network reads them: choice by outcome, padded with impossible outcomes."""

    start: Singles
    levels: Bytes
    occasions: Occasions

    @staticmethod
    def of(
        features: Singles, starts: Ints, occasions: Occasions, scaling: Scaling, most: int = 0
    ) -> "Inputs":
        """Arrange rows of features, padded to `most` outcomes or else to the largest choice."""
        most = most or int((starts[1:] - starts[:-1]).max())
        return Inputs(*_levels(features, starts, scaling, most), occasions)

    @staticmethod
    def joined(parts: "Sequence[Inputs]") -> "Inputs":
        start, levels, occasions = zip(*parts, strict=True)
        joined = Occasions(*map(np.concatenate, zip(*occasions, strict=True)))
        return Inputs(np.concatenate(start), np.concatenate(levels), joined)

    def take(self, choices: Ints, starts: Ints | None = None) -> "Inputs":
        """Return some of the choices. `starts` saves working out where their occasions begin."""
        sizes, outcome, aspects = self.occasions
        starts = offsets(sizes) if starts is None else starts
        rows = ranges(starts[choices], starts[choices + 1])[1]
        occasions = Occasions(sizes[choices], outcome[rows], aspects.take(rows, axis=0))
        return Inputs(self.start[choices], self.levels[choices], occasions)

    @property
    def is_possible(self) -> Flags:
        return np.not_equal(self.start, _IMPOSSIBLE)
