"""What an evaluation found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from wherenext.evaluation.scoring import Metric, Scoring


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Scores as fractions, for `all` targets, `moves`, `returns` and `new` places.

    Attributes:
        scores: A row for each model and kind of target: counts, then acc1, acc5, acc10, mrr and
            any other `metrics`, pooled and as `person_` means.
        comparisons: Each model's acc1 minus each baseline's, with a 95% confidence interval.
        calibration: The first choice's confidence and accuracy, in ten bins for each model.
        details: For each model, its calibration error, fitted values and so on.
        data: Counts of the visits, people and targets, and the shares that are hard.
        settings: How the evaluation was run.
        whereabouts: With `ahead`, a row for each horizon and method: count, accuracy,
            accuracy_at_places, home_brier and calibration_error.
    """

    scores: pl.DataFrame
    comparisons: pl.DataFrame
    calibration: pl.DataFrame
    details: dict[str, dict[str, Any]]
    data: dict[str, Any]
    settings: dict[str, Any]
    whereabouts: pl.DataFrame | None
    _predictions: Callable[[], pl.DataFrame] = field(compare=False)
    _scoring: Scoring = field(compare=False)

    def compare(self, model: str, baseline: str, metric: str = "acc1") -> pl.DataFrame:
        """Return one model's gain over any other, with a paired 95% confidence interval."""
        return self._scoring.compare([(model, baseline)], Metric.named(metric))

    @property
    def predictions(self) -> pl.DataFrame:
        """Each model's list for each target: model, visit, user, start, actual, rank, ..."""
        return self._predictions()

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the predictions, ready for JSON."""
        return {
            "settings": self.settings,
            "data": self.data,
            "scores": self.scores.to_dicts(),
            "comparisons": self.comparisons.to_dicts(),
            "calibration": self.calibration.to_dicts(),
            "details": self.details,
        } | self._whereabouts_in_hours()

    def _whereabouts_in_hours(self) -> dict[str, Any]:
        if self.whereabouts is None:
            return {}
        hours = pl.col("ahead").dt.total_seconds() / 3600
        return {
            "whereabouts": self.whereabouts.select(
                hours.alias("ahead_h"), pl.exclude("ahead")
            ).to_dicts()
        }

    def __repr__(self) -> str:
        headline = self.scores.select("model", "targets", "count", *self.settings["metrics"])
        with pl.Config(
            tbl_rows=-1,
            tbl_cols=-1,
            fmt_str_lengths=80,
            float_precision=3,
            tbl_hide_dataframe_shape=True,
            tbl_hide_column_data_types=True,
        ):
            return f"Evaluation ({self.settings['query']}; {self.settings['split']})\n{headline}"
