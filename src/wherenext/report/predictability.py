"""Entropy of a sequence of places, and the accuracy that Fano's inequality allows with it.

The three entropies and their use are those of Song, Qu, Blumm and Barabasi (2010), here over visits
and not over hours.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from scipy.optimize import brentq
from scipy.special import entr

#: Fewer visits say too little. Only the latest are read, as the estimate takes quadratic time.
MIN_VISITS, MAX_VISITS = 50, 5_000


@dataclass(frozen=True)
class Predictability:
    """Bits of surprise in each visit, knowing ever more about the person."""

    visits: int
    places: int
    frequency_bits: float
    sequence_bits: float

    @property
    def random_bits(self) -> float:
        return math.log2(self.places)

    @property
    def bound(self) -> float:
        """The estimated ceiling on the accuracy of any guess made from the order of places."""
        return fano_bound(self.sequence_bits, self.places)


def measure(places: Sequence[Hashable]) -> Predictability | None:
    """Return how predictable a sequence of places is, or None if it is too short to tell."""
    if len(places) < MIN_VISITS:
        return None
    latest = places[-MAX_VISITS:]
    counts = Counter(latest)
    frequency_bits = _bits([count / len(latest) for count in counts.values()])
    # Knowing the order cannot add surprise, though a short sequence's estimate may say so.
    sequence_bits = min(lempel_ziv_bits(latest), frequency_bits)
    return Predictability(len(latest), len(counts), frequency_bits, sequence_bits)


def lempel_ziv_bits(places: Sequence[Hashable]) -> float:
    """Estimate the entropy rate from the shortest run at each position that is not seen before."""
    letters = {place: chr(number) for number, place in enumerate(dict.fromkeys(places))}
    text = "".join(letters[place] for place in places)
    seen = total = 0
    for start in range(len(text)):
        seen = max(seen - 1, 0)  # the tail of a run that was seen was seen too
        while start + seen < len(text) and text.find(text[start : start + seen + 1], 0, start) >= 0:
            seen += 1
        total += seen + 1
    return len(text) * math.log2(len(text)) / total


def fano_bound(bits: float, places: int) -> float:
    """Return the highest accuracy that so much entropy over so many places allows."""
    if bits <= 0 or places == 1:
        return 1.0

    def spare_bits(accuracy: float) -> float:
        miss = 1 - accuracy
        return _bits([accuracy, miss]) + miss * math.log2(places - 1) - bits

    return 1 / places if spare_bits(1 / places) <= 0 else float(brentq(spare_bits, 1 / places, 1))


def _bits(shares: list[float]) -> float:
    return abs(float(entr(shares).sum())) / math.log(2)
