"""The one kind of plot that the papers' experiments need."""

import polars as pl
from matplotlib.figure import Figure
from measuring import RESULTS


def plot(name: str, panels: dict[str, pl.DataFrame], log: bool = False) -> None:
    """Save a panel for each table, with its first column across and a line for each other one."""
    figure = Figure(figsize=(6 * len(panels), 4.5), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, table) in zip(row, panels.items(), strict=True):
        across, *lines = table.get_columns()
        for line in lines:
            axes.plot(across.to_list(), line.to_list(), marker=".", label=line.name)
        axes.set(xlabel=across.name, title=title)
        if log:
            axes.set(xscale="log", yscale="log")
        elif across.dtype.is_integer():
            axes.locator_params("x", integer=True)
        axes.legend()
    RESULTS.mkdir(exist_ok=True)
    figure.savefig(RESULTS / f"{name}.png")
