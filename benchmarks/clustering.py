"""Reproduce the clustering experiment of Wang et al. (2019), and test the default ADPC.

python benchmarks/clustering.py FOLDER [--only paper|peaks|default|scale]

FOLDER holds iris, wine, aggregation, waveform, flame, r15, jain and rodriguez_laio_fig2b as
.csv files with a `label` column. Tables and plots go to benchmarks/results/.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from measuring import RESULTS, measure, show
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from sklearn import cluster, datasets, metrics, preprocessing

from wherenext.arrays import Flags, Floats, Ints
from wherenext.places.adpc import ADPC, entropy_curve

Labelled = tuple[Floats, Ints]
PAPER_SETS = ("iris", "wine", "aggregation", "waveform")
DEFAULT_SETS = ("aggregation", "flame", "r15", "jain", "iris", "wine")
MEASURES = ("accuracy", "NMI", "F")
WAVEFORM_ROWS, PEAKS_ROWS, PEAKS_SAMPLES = 500, 2000, 5
#: HDBSCAN is stopped when it has had this many times as long as ADPC took.
PATIENCE = 4

MILLION = """
import signal, sys, numpy as np
from sklearn import cluster, metrics
random = np.random.default_rng(0)
truth = random.integers(25, size=1_000_000)
points = 8 * np.column_stack(np.divmod(truth, 5)) + random.normal(size=(len(truth), 2))
if sys.argv[1] == "ADPC":
    from wherenext.places.adpc import ADPC
    if metrics.adjusted_rand_score(truth, ADPC().fit_predict(points)) < 0.99:
        sys.exit("ADPC did not find the 25 blobs.")
else:
    signal.alarm(int(sys.argv[2]))
    cluster.HDBSCAN(copy=False).fit(points)
"""


def load(folder: Path, name: str) -> Labelled:
    table = pl.read_csv(folder / f"{name}.csv", infer_schema_length=None)
    table = table.head(WAVEFORM_ROWS) if name == "waveform" else table
    return table.drop("label").to_numpy().astype(float), table["label"].rank("dense").to_numpy()


def scores(truth: Ints, labels: Ints) -> dict[str, float]:
    """Return accuracy under the best one-to-one match, NMI, and each class's best F, by size."""
    table = metrics.cluster.contingency_matrix(truth, labels)
    f = 2 * table / (table.sum(axis=1, keepdims=True) + table.sum(axis=0))
    real = np.unique(labels) >= 0  # DBSCAN's noise is not a cluster.
    table, f = table * real, f * real
    return {
        "clusters": int(real.sum()),
        "accuracy": table[linear_sum_assignment(-table)].sum() / len(truth),
        "NMI": metrics.normalized_mutual_info_score(truth, labels),
        "F": np.average(f.max(axis=1), weights=np.unique(truth, return_counts=True)[1]),
    }


def rivals(points: Floats, truth: Ints) -> dict[str, Ints]:
    """Run every method. Plain density peaks and DBSCAN get the help that a person would give."""
    radii = np.percentile(metrics.pairwise_distances(points), np.geomspace(0.5, 30, 25))
    tried = (
        cluster.DBSCAN(r, min_samples=n).fit_predict(points) for r in radii if r for n in (4, 8)
    )
    methods = {
        "ADPC, paper": ADPC("paper"),
        "ADPC, paper, nearest centre": ADPC("paper", assignment="centre"),
        "ADPC, paper, 1.5% cut-off": ADPC("paper", cutoff_percent=1.5),
        "density peaks, true count": ADPC("paper", cutoff_percent=2, n_clusters=len(set(truth))),
        "ADPC, default": ADPC(),
    }
    labels = {name: method.fit_predict(points) for name, method in methods.items()}
    return labels | {"DBSCAN, best of 50": max(tried, key=lambda t: scores(truth, t)["accuracy"])}


def paper(folder: Path) -> None:
    sets = {name: load(folder, name) for name in PAPER_SETS}
    table = pl.DataFrame(
        {"set": name, "method": method, **scores(truth, labels)}
        for name, (points, truth) in sets.items()
        for method, labels in rivals(points, truth).items()
    )
    show("clustering-paper", table)
    figure = Figure((14, 4.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, 3), MEASURES, strict=True):
        bars = table.pivot("method", index="set", values=name).drop("set")
        axes.grouped_bar(bars.to_dict(as_series=False), tick_labels=PAPER_SETS)
        axes.set(title=name, ylim=(0, 1))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(RESULTS / "clustering-paper.png")

    figure, lowest = Figure((14, 7), layout="constrained"), []
    for (above, below), name in zip(figure.subplots(2, 4).T, sets, strict=True):
        curve, fitted = entropy_curve(sets[name][0]), ADPC("paper").fit(sets[name][0])
        lowest.append({"set": name, "least entropy at %": curve.percent[curve.entropy.argmin()]})
        above.plot(curve.percent, curve.entropy)
        above.set(title=name, xlabel="cut-off (% of distances)", ylabel="entropy")
        below.scatter(fitted.density_, fitted.delta_, s=8)
        below.scatter(fitted.density_[fitted.centers_], fitted.delta_[fitted.centers_])
        below.set(xlabel="density", ylabel="delta")
    figure.savefig(RESULTS / "clustering-decision-graphs.png")
    show("clustering-entropy", pl.DataFrame(lowest))


def five_peaks(folder: Path) -> None:
    """Run the example of the paper's Figs. 6 to 8 on samples of Rodriguez and Laio's points."""
    table = pl.read_csv(folder / "rodriguez_laio_fig2b.csv", infer_schema_length=None)
    rows = []
    for seed in range(PEAKS_SAMPLES):
        sample = table.sample(PEAKS_ROWS, seed=seed)
        points, is_noise = sample.drop("label").to_numpy(), (sample["label"] == "noise").to_numpy()
        truth = sample["label"].rank("dense").to_numpy()[~is_noise]
        methods = {
            "ADPC, paper": ADPC("paper"),
            "ADPC, paper, 1.5% cut-off": ADPC("paper", cutoff_percent=1.5),
            "density peaks, true count": ADPC("paper", cutoff_percent=1.5, n_clusters=5),
            "ADPC, default": ADPC(),
        }
        for name, method in methods.items():
            labels, curve = method.fit_predict(points), method.entropy_curve_
            row = {"method": name, "seed": seed, **scores(truth, labels[~is_noise])}
            row["least entropy at %"] = curve and curve.percent[curve.entropy.argmin()]
            if method.cutoff_ is not None:
                halo = is_halo(points, labels, method.density_, method.cutoff_)
                row |= {
                    "noise in halo": halo[is_noise].mean(),
                    "rest in halo": halo[~is_noise].mean(),
                }
            rows.append(row | {"clusters": len(method.centers_)})
    show("clustering-five-peaks", pl.DataFrame(rows).sort("method", "seed"))


def is_halo(points: Floats, labels: Ints, density: Floats, cutoff: float) -> Flags:
    """Mark the points that are less dense than their cluster's densest border with another."""
    pairs = KDTree(points).query_pairs(cutoff, output_type="ndarray")
    pairs = pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]]
    border = np.zeros(labels.max() + 1)
    np.maximum.at(border, labels[pairs], density[pairs].mean(axis=1, keepdims=True))
    return density < border[labels]


def shapes(seed: int) -> Iterator[tuple[str, Labelled]]:
    """Yield generated sets after the manner of the usual shape benchmarks."""
    random = np.random.default_rng(seed)

    def curves(lines: list[np.ndarray], noise: float) -> Labelled:
        points = np.concatenate(lines)
        points = np.column_stack([points.real, points.imag])
        truth = np.repeat(range(len(lines)), [len(line) for line in lines])
        return points + random.normal(0, noise, points.shape), truth

    def blobs(count: int, size: int, gap: float) -> Labelled:
        centres = np.column_stack(np.divmod(np.arange(count), int(count**0.5))) * gap
        centres += random.uniform(-gap / 10, gap / 10, centres.shape)
        return datasets.make_blobs(count * size, centers=centres, random_state=seed)

    along = np.linspace(0, 1, 104) ** 0.7
    arms = [(14 - 11 * along) * np.exp(1j * (7 * along + arm * 2 * np.pi / 3)) for arm in range(3)]
    cores = [side + random.normal(0, 2, (95, 2)) @ [1, 1j] for side in (-5, 5)]
    yield "three spirals", curves(arms, 0.04)
    yield "arc round two blobs", curves([14 * np.exp(1j * np.linspace(-0.9, 4, 110)), *cores], 0.5)
    yield "moons", datasets.make_moons(500, noise=0.07, random_state=seed)
    yield "circles", datasets.make_circles(1000, noise=0.05, factor=0.5, random_state=seed)
    yield "31 close blobs", blobs(31, 100, 5.0)
    yield "15 overlapping blobs", blobs(15, 333, 4.0)
    yield "uniform square", (random.random((2000, 2)), np.zeros(2000, np.int64))


def default(folder: Path) -> None:
    rows = []
    for name in DEFAULT_SETS:
        points, truth = load(folder, name)
        scaled = scores(truth, ADPC().fit_predict(preprocessing.minmax_scale(points)))
        as_given = scores(truth, ADPC().fit_predict(points))
        rows.append({"set": name, **as_given, "accuracy, scaled": scaled["accuracy"]})
    table = pl.DataFrame(rows)
    mean = table.drop("clusters").mean().with_columns(set=pl.lit("mean"))
    show("clustering-default", pl.concat([table, mean], how="diagonal"))

    table = pl.DataFrame(
        {"set": name, **scores(truth, ADPC().fit_predict(points))}
        for seed in range(100, 120)
        for name, (points, truth) in shapes(seed)
    )
    accuracy = pl.col("accuracy")
    summary = table.group_by("set", maintain_order=True).agg(accuracy.mean(), worst=accuracy.min())
    show("clustering-shapes", summary)


def scale() -> None:
    ours = measure(sys.executable, "-c", MILLION, "ADPC")
    theirs = measure(sys.executable, "-c", MILLION, "HDBSCAN", round(PATIENCE * ours.seconds))
    costs = {"ADPC": ours, "HDBSCAN": theirs}
    show("clustering-scale", pl.DataFrame({"method": m, **c._asdict()} for m, c in costs.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the labelled sets")
    parser.add_argument("--only", choices=["paper", "peaks", "default", "scale"])
    options = parser.parse_args()
    if options.only in (None, "paper"):
        paper(options.folder)
    if options.only in (None, "peaks"):
        five_peaks(options.folder)
    if options.only in (None, "default"):
        default(options.folder)
    if options.only in (None, "scale"):
        scale()


if __name__ == "__main__":
    main()
