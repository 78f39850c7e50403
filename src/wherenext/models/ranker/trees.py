"""Boosted trees: grown by LightGBM, then stored and walked as complete binary trees.

Complete trees need no branches to walk, which is several times quicker than LightGBM's own
prediction, and a saved model does not have to import it.
"""

import os
from typing import Any, NamedTuple

import numpy as np

from wherenext import execution
from wherenext.arrays import Floats, Ints, Singles, offsets, plain
from wherenext.compiled import kernel
from wherenext.models.ranker.softmax import Choices, log_loss, softmax

#: Stands for a missing signal. It is below every real one, so that a split can set it apart.
MISSING = -1e6
DEPTH = 6
_SPLITS = 2**DEPTH - 1
_BLOCK = 32
_PATIENCE = 10

PARAMETERS = {
    "learning_rate": 0.15,
    "max_depth": DEPTH,
    "num_leaves": 40,
    "min_data_in_leaf": 50,
    "min_sum_hessian_in_leaf": 3,
    "lambda_l2": 30,
    "feature_fraction": 0.2,
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
    "use_missing": False,
    "enable_bundle": False,
    "deterministic": True,
    "force_col_wise": True,
    "metric": "none",
    "verbosity": -1,
}


class Forest(NamedTuple):
    """A row for each tree. Node n has the children 2n + 1 and, above the threshold, 2n + 2."""

    column: Ints
    threshold: Floats
    leaf: Floats

    @staticmethod
    def of(trees: int) -> "Forest":
        shape = (trees, _SPLITS)
        return Forest(np.zeros(shape, np.int64), np.zeros(shape), np.zeros((trees, _SPLITS + 1)))


def correction(training: Choices, held_out: Choices, most: int, threads: int) -> Forest:
    """Return trees that correct the first column, or none if held-out rows do not gain."""
    forest = flatten(grow(training, held_out, most, threads))
    start, starts = held_out.features[:, 0].astype(np.float64), offsets(held_out.sizes)
    before = log_loss(start, starts, held_out.chosen)
    after = log_loss(start + walk(forest, held_out.features), starts, held_out.chosen)
    return forest if after < before else Forest.of(0)


def get_ready() -> None:
    """Begin to import LightGBM, which takes over a second, while kernels do other work."""
    import scipy.linalg  # noqa: F401 (Numba may import it too, and two threads must not at once)

    execution.begin(_lightgbm)


def _lightgbm() -> Any:
    # OpenMP's threads spin as they wait, which makes training many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import lightgbm

    return lightgbm


def grow(training: Choices, held_out: Choices, most: int, threads: int) -> Any:
    """Boost the softmax loss from the first column, until held-out rows stop gaining."""
    lightgbm = _lightgbm()
    starts, held_starts = offsets(training.sizes), offsets(held_out.sizes)

    def gradients(logits: Floats, _: Any) -> tuple[Floats, Floats]:
        execution.stop_if_abandoned()
        probability = softmax(plain(logits, np.float64), starts)
        return probability - training.chosen, probability * (1 - probability)

    def held_out_loss(logits: Floats, _: Any) -> tuple[str, float, bool]:
        return "loss", log_loss(logits, held_starts, held_out.chosen), False

    def dataset(choices: Choices, like: Any = None) -> Any:
        start = choices.features[:, 0].astype(np.float64)
        return lightgbm.Dataset(choices.features, choices.chosen, init_score=start, reference=like)

    rows = dataset(training)
    return lightgbm.train(
        PARAMETERS | {"objective": gradients, "num_threads": threads},
        rows,
        most,
        valid_sets=[dataset(held_out, rows)],
        feval=held_out_loss,
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
    )


def flatten(booster: Any) -> Forest:
    """Copy a booster's trees, up to its best round."""
    trees = booster.dump_model()["tree_info"]
    forest = Forest.of(len(trees))

    def copy(tree: int, node: dict[str, Any], position: int) -> None:
        if position >= _SPLITS:
            forest.leaf[tree, position - _SPLITS] = node["leaf_value"]
            return
        # A leaf above the last level stands in for both its children.
        forest.column[tree, position] = node.get("split_feature", 0)
        forest.threshold[tree, position] = node.get("threshold", 0)
        copy(tree, node.get("left_child", node), 2 * position + 1)
        copy(tree, node.get("right_child", node), 2 * position + 2)

    for number, tree in enumerate(trees):
        copy(number, tree["tree_structure"], 0)
    return forest


@kernel
def walk(forest: Forest, features: Singles) -> Floats:
    """Sum each row's leaves. A block of rows descends together, so that their loads overlap."""
    total, nodes = np.zeros(len(features), np.float64), np.zeros(_BLOCK, np.uint64)
    one, two = np.uint64(1), np.uint64(2)  # unsigned indices skip the check for negative ones
    for low in range(0, len(features), _BLOCK):
        rows = min(_BLOCK, len(features) - low)
        for tree in range(len(forest.leaf)):
            for row in range(rows):
                nodes[row] = 0
            for _ in range(DEPTH):
                for row in range(rows):
                    node = nodes[row]
                    signal = features[np.uint64(low + row), np.uint64(forest.column[tree, node])]
                    nodes[row] = two * node + one + np.uint64(signal > forest.threshold[tree, node])
            for row in range(rows):
                total[low + row] += forest.leaf[tree, nodes[row] - np.uint64(_SPLITS)]
    return total
