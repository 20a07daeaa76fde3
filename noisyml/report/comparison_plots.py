"""Plots of a comparison: its scores, and its times."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml.comparison.tables import CASE, HIGHER_IS_BETTER, METRICS, Comparison
from noisyml.report.figures import PLOT_PARAMETERS, empty_figure, plot_style
from noisyml.report.names import label

MARKERS = "osD^vP*"
MAX_WIDTH = 40  # inches
LONGEST_NAME = 48  # characters


@shares_parameters(PLOT_PARAMETERS)
def plot_comparison(comparison: Comparison, metrics: Sequence[str] = METRICS) -> Figure:
    """A panel for each metric, with each method's mean and standard deviation over the folds of each case.

    Parameters
    ----------
    comparison : Comparison
        The result of ``noisyml.comparison.compare``.
    metrics : sequence of str, default=all of them
        The metrics to show, as named in ``comparison.summary``.
    """
    metrics = [metrics] if isinstance(metrics, str) else metrics
    tables = [comparison.means(metric) for metric in metrics]
    if not tables:
        raise ValueError("metrics is empty. Name at least one, such as 'average_precision'.")
    deviations = comparison.summary.pivot(index=list(CASE), columns=["metric", "method"], values="std")
    with _stacked(tables, [f"{label(dataset)}\n{noise}" for dataset, noise in tables[0].index]) as figure:
        for axes, metric, means in zip(figure.axes, metrics, tables, strict=True):
            for number, (method, positions, color) in enumerate(_series(means)):
                errors = deviations[metric, method].reindex(means.index).fillna(0)
                marker = MARKERS[number % len(MARKERS)]
                axes.errorbar(
                    positions, means[method], errors, fmt=marker, color=color, markersize=4, linewidth=1
                )
            better = "higher" if metric in HIGHER_IS_BETTER else "lower"
            axes.set_ylabel(f"{metric.replace('_', ' ').capitalize()}\n({better} is better)")
    return figure


@shares_parameters(PLOT_PARAMETERS)
def plot_times(comparison: Comparison) -> Figure:
    """Each method's mean training and test time for one fold of each data set, on a logarithmic scale.

    Parameters
    ----------
    comparison : Comparison
        The result of ``noisyml.comparison.compare``.
    """
    titles = {"fit_seconds": "Training (seconds)", "predict_seconds": "Test (seconds)"}
    tables = [comparison.times.pivot_table(column, "dataset", "method", sort=False) for column in titles]
    with _stacked(tables, list(map(label, tables[0].index))) as figure:
        for axes, title, seconds in zip(figure.axes, titles.values(), tables, strict=True):
            for method, positions, color in _series(seconds):
                axes.bar(positions, seconds[method], 0.8 / seconds.shape[1], color=color, log=True)
            axes.set_ylabel(title)
    return figure


@contextmanager
def _stacked(tables: Sequence[pd.DataFrame], groups: Sequence[str]) -> Iterator[Figure]:
    """Panels above one another, for tables of ``groups`` × methods. Once drawn, they get their legend."""
    methods = tables[0].columns
    width = min(4 + len(groups) * max(0.9, 0.08 * len(methods)), MAX_WIDTH)
    with plot_style("".join(label(name, LONGEST_NAME) for name in [*methods, *groups])):
        figure = empty_figure(width, max(1 + 2.4 * len(tables), 0.25 * len(methods)))
        figure.subplots(len(tables), sharex=True)
        yield figure
        last = figure.axes[-1]
        for axes in figure.axes:
            axes.set_xticks(np.arange(len(groups) + 1) - 0.5, minor=True)
            axes.grid(axis="x", which="minor", color="0.9")
        last.set_xticks(range(len(groups)), groups)
        handles = cast(list[Artist], last.containers)  # legends take containers, though their stubs do not
        legend = figure.legend(handles, ["method"] * len(methods), loc="outside right upper", frameon=False)
        for text, method in zip(legend.get_texts(), methods, strict=True):
            text.set_text(label(method, LONGEST_NAME))  # a new legend skips names that start with "_"


def _series(table: pd.DataFrame) -> Iterator[tuple[Hashable, NDArray[np.float64], tuple[float, ...]]]:
    """Each method, its positions within the groups, and its colour: ten strong ones first, then ten pale."""
    for number, method in enumerate(table.columns):
        offset = 0.8 * ((number + 0.5) / table.shape[1] - 0.5)
        yield method, np.arange(len(table)) + offset, colormaps["tab20"]((2 * number + number // 10) % 20)
