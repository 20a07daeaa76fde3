"""The result of a comparison, and the tables that sum it up."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from noisyml.labels import name_some

METRICS = ("average_precision", "hamming_loss", "one_error", "coverage", "ranking_loss")
HIGHER_IS_BETTER = ("average_precision",)
TIMES = ("fit_seconds", "predict_seconds")
MEASURES = (*METRICS, *TIMES, "test_rows", "ranked_rows")
CASE = ("dataset", "noise")
TEST_COLUMNS = ("metric", "reference", "against", "wins", "ties", "losses", "p_value", "p_holm")


@dataclass(frozen=True, eq=False)
class Comparison:
    """What :func:`compare` returns.

    Parameters
    ----------
    scores : DataFrame
        One row per data set, noise, method and fold: the five metrics, the times in seconds, the number of
        test rows, and how many of those have both a true and a false tag and so count in the rankings.
    """

    scores: pd.DataFrame

    @property
    def methods(self) -> list[str]:
        """The methods' names, in the order in which they were given."""
        return self.scores["method"].unique().tolist()

    @property
    def summary(self) -> pd.DataFrame:
        """Dataset, noise, method, metric, and its mean and standard deviation (std) over the folds."""
        keys = [*CASE, "method"]
        values = self.scores.melt(keys, METRICS, var_name="metric")
        return values.groupby([*keys, "metric"], sort=False)["value"].agg(["mean", "std"]).reset_index()

    @property
    def times(self) -> pd.DataFrame:
        """Dataset, method, and the mean fit_seconds and predict_seconds of one fold."""
        return self.scores.groupby(["dataset", "method"], sort=False)[list(TIMES)].mean().reset_index()

    def means(self, metric: str = "average_precision") -> pd.DataFrame:
        """One metric's mean over the folds: a row per data set and noise, and a column per method.

        Parameters
        ----------
        metric : str, default="average_precision"
            That, "hamming_loss", "one_error", "coverage" or "ranking_loss".
        """
        if metric not in METRICS:
            raise ValueError(f"metric must be one of {name_some(METRICS)}, not {metric!r}.")
        return self._wide(metric, list(CASE))

    def wilcoxon(self, reference: str | None = None, alpha: float = 0.05) -> pd.DataFrame:
        """Two-sided signed-rank tests of one method against each other one.

        Each data set at each noise is one pair of fold means; if there is only one such case, its folds are
        the pairs. Pairs from one data set share rows and are not independent, so the p-values are optimistic.

        Parameters
        ----------
        reference : str or None, default=None
            The method to test. None takes the first.
        alpha : float, default=0.05
            The significance level.

        Returns
        -------
        DataFrame
            A row for each metric and opponent. ``wins``, ``ties`` and ``losses`` count the reference's pairs.
            ``p_holm`` is adjusted over the metric's opponents. ``outcome`` and ``outcome_holm`` are "win" or
            "loss" where that p-value is below ``alpha``, and "tie" elsewhere.
        """
        reference = self.methods[0] if reference is None else reference
        if reference not in self.methods:
            raise ValueError(f"reference must be one of {name_some(self.methods, 20)}, not {reference!r}.")
        if not 0 < alpha < 1:
            raise ValueError(f"alpha must be between 0 and 1, not {alpha!r}.")
        pairs = list(CASE) if self.scores.groupby(list(CASE)).ngroups > 1 else ["fold"]
        rows = []
        for metric in METRICS:
            values = self._wide(metric, pairs) * (1 if metric in HIGHER_IS_BETTER else -1)
            rows += [{"metric": metric, **row} for row in _tests(values, reference, alpha)]
        return pd.DataFrame(rows, columns=[*TEST_COLUMNS, "outcome", "outcome_holm"])

    def _wide(self, metric: str, rows: list[str]) -> pd.DataFrame:
        table = self.scores.pivot_table(metric, rows, "method", sort=False)
        return table.reindex(index=self.scores.set_index(rows).index.unique(), columns=self.methods)


def _tests(values: pd.DataFrame, reference: str, alpha: float) -> list[dict[str, Any]]:
    """``values`` is pairs × methods, and higher is better. A method without values is not tested."""
    from statsmodels.stats.multitest import multipletests

    rows, directions = [], []
    for method in values.columns.drop(reference):
        gains = (values[reference] - values[method]).dropna().to_numpy().round(12)
        if len(gains):
            untied = gains[gains != 0]
            counts = {"wins": (gains > 0).sum(), "ties": (gains == 0).sum(), "losses": (gains < 0).sum()}
            p_value = stats.wilcoxon(untied).pvalue if len(untied) > 1 else 1.0
            rows.append({"reference": reference, "against": method, **counts, "p_value": p_value})
            directions.append("win" if np.sign(untied) @ stats.rankdata(np.abs(untied)) > 0 else "loss")
    adjusted = multipletests([row["p_value"] for row in rows], method="holm")[1] if rows else ()
    for row, direction, p_holm in zip(rows, directions, adjusted, strict=True):
        row["p_holm"] = p_holm
        row["outcome"] = direction if row["p_value"] < alpha else "tie"
        row["outcome_holm"] = direction if p_holm < alpha else "tie"
    return rows
