"""The slices: their plot, and their section of the report."""

from typing import Any

import numpy as np
import pandas as pd

from noisyml._base.docstrings import shares_parameters
from noisyml._base.types import PathLike
from noisyml.diagnostics.slices.cutting import EMPTY
from noisyml.diagnostics.slices.named import COLUMNS
from noisyml.report.figures import COLOURS, PLOT_PARAMETERS, Axes, Figure, new_plot, percent_tick
from noisyml.report.names import label, labels
from noisyml.report.suspects_section import Fields

MOST_NAMED, MOST_DATE_TICKS = 20, 10
WIDTH = 7.5  # inches


@shares_parameters(PLOT_PARAMETERS)
def plot_slices(slices: pd.DataFrame, path: PathLike | None = None) -> Figure:
    """Plot the share of wrong labels in each slice: over time for dates, and else for up to 20 slices.

    Parameters
    ----------
    slices : DataFrame
        The result of ``slice_errors``, or ``audit.slices``. Each of its columns gets a panel.
    """
    if not isinstance(slices, pd.DataFrame) or slices.empty or set(COLUMNS) - set(slices):
        raise ValueError(
            "slices must be a result of slice_errors, with all its columns and at least one line."
        )
    tables = [table for _, table in slices.groupby("column", sort=False)]
    heights = [3.0 if (t["kind"] == "dates").all() else 1.4 + 0.24 * min(len(t), MOST_NAMED) for t in tables]
    with new_plot([*slices["column"], *slices["value"]], path, len(tables), (WIDTH, max(heights))) as figure:
        for axes, table in zip(figure.axes, tables, strict=True):
            (_draw_over_time if (table["kind"] == "dates").all() else _draw_side_by_side)(axes, table)
        entries = {
            name: mark
            for axes in figure.axes
            for mark, name in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        figure.legend(entries.values(), entries, ncols=3, frameon=False, loc="outside lower center")
    return figure


def _draw_marks(axes: Axes, table: pd.DataFrame, places: np.ndarray, is_upright: bool) -> None:
    measured, order = table["estimate"].notna().to_numpy(), slice(None, None, 1 if is_upright else -1)

    def marks(column: str, shown: np.ndarray, name: str, **look: Any) -> None:
        if shown.any():
            x, y = (places[shown], table[column].to_numpy()[shown])[order]
            axes.plot(x, y, label=name, clip_on=False, **look)

    lines = axes.vlines if is_upright else axes.hlines
    lines(
        places[measured],
        table["lower"][measured],
        table["upper"][measured],
        color=COLOURS[0],
        lw=3,
        alpha=0.4,
    )
    marks("estimate", measured, "wrong, with its range", color=COLOURS[0], marker="o", linestyle="")
    marks(
        "lower",
        ~measured,
        "wrong, at least",
        color=COLOURS[1],
        marker="^" if is_upright else ">",
        linestyle="",
    )
    line = ":" if is_upright else ""
    has_judge = table["disagreement"].notna().to_numpy()
    marks(
        "disagreement",
        has_judge,
        "contradicted by the classifier",
        color=COLOURS[5],
        marker="x",
        ms=4,
        linestyle=line,
    )
    (axes.yaxis if is_upright else axes.xaxis).set_major_formatter(percent_tick)


def _draw_over_time(axes: Axes, table: pd.DataFrame) -> None:
    table = table[table["value"] != EMPTY]
    days = pd.to_datetime(table["value"]).to_numpy().astype("datetime64[D]").astype(np.int64)
    _draw_marks(axes, table, days, is_upright=True)
    step = 1 + (len(table) - 1) // MOST_DATE_TICKS
    axes.set_xticks(days[::step], table["value"][::step], rotation=30, ha="right")
    period = "week" if len(table["value"].iloc[0]) > len("2000-01") else "month"
    axes.set(
        ylim=(0, None),
        ylabel="share of the labels",
        title=f"{label(table['column'].iloc[0], 40)}, by {period}",
    )


def _draw_side_by_side(axes: Axes, table: pd.DataFrame) -> None:
    shown = table.head(MOST_NAMED)
    _draw_marks(axes, shown, np.arange(len(shown)), is_upright=False)
    axes.set_yticks(range(len(shown)), labels(shown["value"], 28))
    part = f" (the worst {len(shown)} of {len(table):,})" * (len(shown) < len(table))
    axes.set(xlim=(0, None), ylim=(len(shown) - 0.4, -0.6), xlabel="share of the labels")
    axes.set_title(label(table["column"].iloc[0], 40) + part)


def slices_section(slices: pd.DataFrame) -> list[Fields]:
    """For each column, its plot and its lines."""
    by_column = slices.groupby("column", sort=False)
    return [
        {"name": name, "plot": plot_slices(own), "lines": own.to_dict("records")} for name, own in by_column
    ]
