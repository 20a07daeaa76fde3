"""Plots of a comparison: its scores, and its times."""

from collections.abc import Hashable, Iterator, Sequence
from typing import cast

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from numpy.typing import NDArray

from noisyml.comparison.tables import CASE, HIGHER_IS_BETTER, METRICS, Comparison
from noisyml.report.figures import label, plot_style

MARKERS = "osD^vP*"
MAX_WIDTH = 40  # inches


def plot_comparison(comparison: Comparison, metrics: Sequence[str] = METRICS) -> Figure:
    """A panel for each metric, with each method's mean and standard deviation over the folds of each case.

    Parameters
    ----------
    comparison : Comparison
        The result of ``noisyml.comparison.compare``.
    metrics : sequence of str, default=all of them
        The metrics to show, as named in ``comparison.summary``.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.
    """
    metrics = [metrics] if isinstance(metrics, str) else metrics
    tables = [comparison.means(metric) for metric in metrics]
    deviations = comparison.summary.pivot(index=list(CASE), columns=["metric", "method"], values="std")
    with plot_style(_names(comparison)):
        figure = _figure(tables)
        for axes, metric, means in zip(figure.axes, metrics, tables, strict=True):
            for number, (method, positions, color) in enumerate(_series(means)):
                errors = deviations[metric, method].reindex(means.index).fillna(0)
                marker = MARKERS[number % len(MARKERS)]
                axes.errorbar(
                    positions, means[method], errors, fmt=marker, color=color, markersize=4, linewidth=1
                )
            better = "higher" if metric in HIGHER_IS_BETTER else "lower"
            axes.set_ylabel(f"{metric.replace('_', ' ').capitalize()}\n({better} is better)")
        return _labelled(
            figure, tables[0].columns, [f"{label(dataset)}\n{noise}" for dataset, noise in tables[0].index]
        )


def plot_times(comparison: Comparison) -> Figure:
    """Each method's mean training and test time for one fold of each data set, on a logarithmic scale.

    Parameters
    ----------
    comparison : Comparison
        The result of ``noisyml.comparison.compare``.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.
    """
    titles = {"fit_seconds": "Training (seconds)", "predict_seconds": "Test (seconds)"}
    tables = [comparison.times.pivot_table(column, "dataset", "method", sort=False) for column in titles]
    with plot_style(_names(comparison)):
        figure = _figure(tables)
        for axes, title, seconds in zip(figure.axes, titles.values(), tables, strict=True):
            for method, positions, color in _series(seconds):
                axes.bar(positions, seconds[method], 0.8 / seconds.shape[1], color=color, log=True)
            axes.set_ylabel(title)
        return _labelled(figure, tables[0].columns, list(map(label, tables[0].index)))


def _names(comparison: Comparison) -> str:
    return "".join(map(str, [*comparison.methods, *comparison.scores["dataset"].unique()]))


def _figure(tables: Sequence[pd.DataFrame]) -> Figure:
    """Panels above one another, for tables of groups × methods."""
    if not tables:
        raise ValueError("metrics is empty. Name at least one, such as 'average_precision'.")
    n_groups, n_methods = tables[0].shape
    width = min(4 + n_groups * max(0.9, 0.08 * n_methods), MAX_WIDTH)
    figure = Figure((width, max(1 + 2.4 * len(tables), 0.25 * n_methods)), layout="constrained")
    figure.subplots(len(tables), sharex=True)
    return figure


def _series(table: pd.DataFrame) -> Iterator[tuple[Hashable, NDArray[np.float64], tuple[float, ...]]]:
    """Each method, its positions within the groups, and its colour: ten strong ones first, then ten pale."""
    for number, method in enumerate(table.columns):
        offset = 0.8 * ((number + 0.5) / table.shape[1] - 0.5)
        yield method, np.arange(len(table)) + offset, colormaps["tab20"]((2 * number + number // 10) % 20)


def _labelled(figure: Figure, methods: pd.Index, groups: Sequence[str]) -> Figure:
    last = figure.axes[-1]
    for axes in figure.axes:
        axes.set_xticks(np.arange(len(groups) + 1) - 0.5, minor=True)
        axes.grid(axis="x", which="minor", color="0.9")
    last.set_xticks(range(len(groups)), groups)
    handles = cast(list[Artist], last.containers)  # legends take containers too, though their stubs do not
    legend = figure.legend(handles, ["method"] * len(methods), loc="outside right upper", frameon=False)
    for text, method in zip(legend.get_texts(), methods, strict=True):
        text.set_text(label(method, 48))  # set afterwards, since a legend skips names that start with "_"
    return figure
