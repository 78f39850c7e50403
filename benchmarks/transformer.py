"""A small pointer transformer on a person's last 100 visits, as an outside model.

wherenext visits INPUT --split 0.8,0.9 -o visits.csv
python benchmarks/transformer.py visits.csv lists.csv [--time-given] [--timezone ZONE]
wherenext evaluate visits.csv --score lists.csv --model ranker [--time-given]

It takes the table of visits from wherenext, and hands back ranked lists. A causal encoder reads the
visits. The next place is a mixture of a pointer to one of them and a softmax over all places of
the training rows. One network has a head for a hidden time and one for a given time. The `valid`
rows choose its epoch, and then join the training rows for one more.
"""

import argparse
import copy
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

import wherenext as wn

WINDOW, LISTED = 100, 20
MODES = ("hidden", "given")
WIDTH, HEADS, LAYERS, PAIR_WIDTH = 48, 2, 2, 16
DROPOUT, PLACE_DROPOUT, RATE, AVERAGING = 0.1, 0.3, 4e-3, 0.97
#: A training window teaches its last 50 visits, so each is asked with 50 to 100 before it.
TAUGHT, WINDOWS_A_STEP, DRAWN_WORDS = 50, 8, 256
MOST_EPOCHS, PATIENCE, MOST_CHECKED = 10, 2, 2_000
UNSEEN = 0  # the word for every place that no training row has


class Visits(NamedTuple):
    """A column for each thing known of a visit. Indexed by windows, they gain dimensions."""

    place: Tensor
    word: Tensor
    day: Tensor  # local days since 1970, with their fraction
    stay_days: Tensor
    km: Tensor  # north and east, or zeros

    def at(self, rows: Tensor) -> "Visits":
        return Visits(*(column[rows] for column in self))


class Data:
    """The table of visits as tensors."""

    def __init__(self, table: pl.DataFrame, timezone: str) -> None:
        start, offset = pl.col("start"), pl.duration(minutes="utc_offset_min")
        local = pl.coalesce(
            (start + offset).dt.replace_time_zone(None),
            start.dt.convert_time_zone(timezone).dt.replace_time_zone(None),
        )
        lat, lon = pl.col("lat"), pl.col("lon")
        is_trained = (pl.col("role") == "train").any().over("place")
        columns = table.with_row_index("row").select(
            place=pl.col("place").rank("dense").cast(pl.Int64) - 1,
            word=pl.when(is_trained).then("place").rank("dense").fill_null(UNSEEN).cast(pl.Int64),
            day=local.dt.epoch("s") / 86_400,
            stay_days=((pl.col("end") - start).dt.total_seconds() / 86_400).fill_null(0),
            north=((lat - lat.median()) * 111).fill_null(0).cast(pl.Float32),
            east=((lon - lon.median()) * 111 * lat.radians().cos()).fill_null(0).cast(pl.Float32),
            first=pl.col("row").min().over("user").cast(pl.Int64),
        )
        place, word, day, stay, north, east, self.first = (c.to_torch() for c in columns)
        self.visits = Visits(place, word, day, stay, torch.stack([north, east], -1))
        self.table, self.place_ids = table, table["place"].unique().sort()
        self.place_of_word = torch.zeros(int(word.max()) + 1, dtype=torch.int64)
        self.place_of_word[word] = place

    def rows(self, *roles: str) -> Tensor:
        """Return the rows of these roles that have a visit before them."""
        rows = self.table["role"].is_in(roles).arg_true().cast(pl.Int64).to_torch()
        return rows[rows > self.first[rows]]

    def windows(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows before each target, and which of them are its own person's."""
        rows = targets[:, None] + torch.arange(-WINDOW, 0)
        first = self.first[targets, None]
        return rows.maximum(first), rows >= first


def clock(day: Tensor) -> Tensor:
    """Describe instants by waves of a day and of a week."""
    angle = (2 * math.pi * (day[..., None] * torch.tensor([1, 2, 3, 1 / 7, 2 / 7]) % 1)).float()
    return torch.cat([angle.sin(), angle.cos()], -1)


def span(days: Tensor) -> Tensor:
    return (days.clamp(min=0) * 144).float().log1p() / 4


class Answer(NamedTuple):
    pointer: Tensor  # the chance of each visit in the window
    rest: Tensor  # the chance that is left for the softmax over words
    naming: Tensor  # times a word's embedding, its logit


class Head(nn.Module):
    """Turns the encoder's states into answers, for one way of asking."""

    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.Linear(WIDTH + 11, WIDTH), nn.GELU())
        self.out = nn.Linear(WIDTH, 2 * WIDTH + PAIR_WIDTH + 1)
        self.pair, self.bias = nn.Linear(11, PAIR_WIDTH), nn.Linear(PAIR_WIDTH, 1)

    def forward(self, states: Tensor, when: Tensor, pairs: Tensor, may_see: Tensor) -> Answer:
        query = self.query(torch.cat([states[:, -when.shape[1] :], when], -1))
        pointing, naming, context, gate = self.out(query).split([WIDTH, WIDTH, PAIR_WIDTH, 1], -1)
        bias = self.bias((self.pair(pairs) + context[:, :, None]).relu())[..., 0]
        logits = pointing @ states.mT / WIDTH + 4 * bias
        pointer = logits.masked_fill(~may_see, -1e4).softmax(-1)
        return Answer(gate.sigmoid() * pointer, (-gate).sigmoid(), naming)


class PointerTransformer(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.words, self.features = nn.Embedding(words, WIDTH), nn.Linear(23, WIDTH)
        nn.init.normal_(self.words.weight, std=0.1)
        layer = nn.TransformerEncoderLayer(
            WIDTH, HEADS, 2 * WIDTH, 0, batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, LAYERS, nn.LayerNorm(WIDTH), False)
        self.dropout, self.heads = nn.Dropout(DROPOUT), nn.ModuleList(Head() for _ in MODES)

    def forward(self, past: Visits, is_own: Tensor, due: Tensor) -> list[Answer]:
        """Answer, in each mode, after each of the last few visits. The next ones start at `due`."""
        asked, step = slice(-due.shape[1], None), torch.arange(WINDOW)
        age = step[:, None] - step
        may_see = (age == 0) | ((age > 0) & is_own[:, None])
        states = self._encode(past, age, may_see)
        left, alike = (past.day + past.stay_days)[:, asked], _likeness(past, is_own, age, asked)
        answers = []
        for head, day in zip(self.heads, (left, due), strict=True):
            when = torch.cat([clock(day), span(day - left)[..., None]], -1)
            pairs = torch.stack([*alike, *_nearness_in_time(day, past.day)], -1)
            answers.append(head(states, when, pairs, may_see[:, asked]))
        return answers

    def _encode(self, past: Visits, age: Tensor, may_see: Tensor) -> Tensor:
        word, left = past.word, past.day + past.stay_days
        if self.training:
            word = word.masked_fill(torch.rand(word.shape) < PLACE_DROPOUT, UNSEEN)
        is_same = (past.place[:, :, None] == past.place[:, None]) & may_see
        wait = past.day - torch.cat([past.day[:, :1], left[:, :-1]], 1)
        amounts = [span(wait), span(past.stay_days), is_same.sum(-1).log() / 2]
        described = torch.cat([clock(past.day), clock(left), torch.stack(amounts, -1)], -1)
        # Attention fades with age, at two rates, which is all that the encoder knows of order.
        fading = -age * torch.tensor([0.5, 0.02])[:, None, None]
        mask = fading.masked_fill(~may_see[:, None], -1e4).flatten(0, 1)
        return self.dropout(self.encoder(self.words(word) + self.features(described), mask))


def _likeness(past: Visits, is_own: Tensor, age: Tensor, asked: slice) -> list[Tensor]:
    """Compare each asking visit with each one that it may point to."""

    def follows(steps: int) -> Tensor:
        """Whether the visit so many steps before the other was at the place as far back now."""
        place = past.place.masked_fill(~is_own, -1)
        then, now = (nn.functional.pad(place, (n, -n), value=-1) for n in (steps, steps - 1))
        return (now[:, asked, None] == then[:, None]) & (then[:, None] >= 0)

    is_here = past.place[:, asked, None] == past.place[:, None]
    km = (past.km[:, asked, None] - past.km[:, None]).norm(dim=-1)
    steps = age[asked].clamp(min=0).log1p().expand_as(km) / 2
    return [is_here.float(), follows(1).float(), follows(2).float(), (km * 5).log1p() / 2, steps]


def _nearness_in_time(day: Tensor, earlier: Tensor) -> list[Tensor]:
    apart = (
        ((day - earlier[:, -1:]).float()[:, :, None]) - (earlier - earlier[:, -1:]).float()[:, None]
    )
    hours = 24 * ((apart + 0.5) % 1 - 0.5)
    weekday, then = (day.floor()[:, :, None] + 3) % 7, (earlier.floor()[:, None] + 3) % 7
    same_kind_of_day = ((weekday >= 5) == (then >= 5)).float()
    dial = [hours.abs().log1p(), (-hours.abs()).exp(), (hours * math.pi / 12).sin()]
    return [span(apart), *dial, (weekday == then).float(), same_kind_of_day]


def sampled_softmax(naming: Tensor, words: nn.Embedding, right: Tensor) -> Tensor:
    """Estimate the right words' chances against a few random ones, which stand for them all."""
    drawn = words(torch.randint(words.num_embeddings, (DRAWN_WORDS,)))
    others = (naming @ drawn.T).logsumexp(-1) + math.log(words.num_embeddings / DRAWN_WORDS)
    return ((naming * words(right)).sum(-1) - others).sigmoid()


def run_epoch(data: Data, rows: Tensor, network, averaged, optimiser) -> None:
    """Teach each of these rows once, in windows that end at other visits every time."""
    stretch = (rows - data.first[rows] + int(torch.randint(TAUGHT, ()))) // TAUGHT
    is_last = torch.cat(
        [(stretch.diff() != 0) | (data.first[rows].diff() != 0), torch.tensor([True])]
    )
    window_of = torch.full((len(data.first) + 1,), -1)
    window_of[rows] = is_last.cumsum(0) - is_last.long()
    ends, visits = rows[is_last], data.visits
    for numbers in torch.randperm(len(ends)).split(WINDOWS_A_STEP):
        before, is_own = data.windows(ends[numbers])
        past, targets = visits.at(before), before[:, -TAUGHT:] + 1
        is_taught = is_own[:, -TAUGHT:] & (window_of[targets] == numbers[:, None])
        is_right, loss = past.place[:, None] == visits.place[targets, None], 0
        for pointer, rest, naming in network(past, is_own, visits.day[targets]):
            named = sampled_softmax(naming, network.words, visits.word[targets])
            chance = (pointer * is_right).sum(-1) + rest[..., 0] * named
            loss -= (chance[is_taught] + 1e-9).log().sum() / (WINDOWS_A_STEP * TAUGHT)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        averaged.update_parameters(network)


@torch.no_grad()
def best_places(data: Data, rows: Tensor, network) -> tuple[Tensor, Tensor]:
    """Return the chances and places of the lists, by mode, target and rank."""
    network.eval()
    parts = []
    for targets in rows.split(64):
        before, is_own = data.windows(targets)
        past = data.visits.at(before)
        chances = torch.zeros(len(MODES), len(targets), len(data.place_ids))
        answers = network(past, is_own, data.visits.day[targets, None])
        for chance, (pointer, rest, naming) in zip(chances, answers, strict=True):
            words = rest * (naming @ network.words.weight.T).softmax(-1)
            chance[:, data.place_of_word[1:]] = words[:, 0, 1:]
            chance.scatter_add_(1, past.place, pointer[:, 0])
        parts.append(chances.topk(min(LISTED, chances.shape[-1])))
    return tuple(torch.cat(column, 1) for column in zip(*parts, strict=True))


def train(data: Data) -> nn.Module:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # faded attention is otherwise slow to multiply
    torch.backends.mha.set_fastpath_enabled(False)  # it would read our additive mask as a boolean
    network = PointerTransformer(len(data.place_of_word))
    averaged = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(AVERAGING))
    learner = network, averaged, torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05)
    checked = data.rows("valid")
    checked, merits = checked[torch.randperm(len(checked))[:MOST_CHECKED]], []
    while len(merits) < MOST_EPOCHS and (not merits or len(merits) - np.argmax(merits) <= PATIENCE):
        run_epoch(data, data.rows("train"), *learner)
        is_right = (
            best_places(data, checked, averaged.module)[1] == data.visits.place[checked, None]
        )
        merits.append(float((is_right / torch.arange(1, is_right.shape[-1] + 1)).sum(-1).mean()))
        hidden, given = is_right[..., 0].float().mean(1).tolist()
        print(f"Epoch {len(merits)}: MRR {merits[-1]:.4f}, Acc@1 {hidden:.3f} and {given:.3f}")
        if merits[-1] == max(merits):
            best = copy.deepcopy(learner)
    run_epoch(data, data.rows("train", "valid"), *best)
    return best[1].module


def lists(table: pl.DataFrame, timezone: str = "UTC") -> dict[str, pl.DataFrame]:
    """Train on a table from `find_visits`, and return the test rows' lists for each mode."""
    data = Data(table, timezone)
    rows = data.rows("test")
    if not len(rows) or not len(data.rows("valid")):
        raise SystemExit("The visits need the roles train, valid and test.")
    chances, places = best_places(data, rows, train(data))
    visit = table["visit"].gather(rows.repeat_interleave(places.shape[-1]).numpy())
    return {
        mode: pl.DataFrame(
            {
                "model": "transformer",
                "visit": visit,
                "place": data.place_ids.gather(place.flatten().numpy()),
                "probability": chance.flatten().clamp(max=1).numpy(),
            }
        )
        for mode, chance, place in zip(MODES, chances, places, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("visits", type=Path, help="with the roles train, valid and test")
    parser.add_argument("out", type=Path)
    parser.add_argument("--time-given", action="store_true")
    parser.add_argument("--timezone", default="UTC", help="for visits that have no offset")
    options = parser.parse_args()
    found = lists(wn.find_visits(options.visits)[0], options.timezone)
    wn.write(found["given" if options.time_given else "hidden"], options.out)


if __name__ == "__main__":
    main()
