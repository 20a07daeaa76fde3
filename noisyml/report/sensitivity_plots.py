"""Plots of what wrong rates cost: of ``rate_cost``, ``sensitivity`` and ``prediction_changes``."""

import numpy as np
import pandas as pd

from noisyml._base.docstrings import shares_parameters
from noisyml._base.types import Array, PathLike
from noisyml.diagnostics.bounds.rate_cost import RateCost, loss_text
from noisyml.diagnostics.bounds.regret_bound import SAYS_NOTHING
from noisyml.report.figures import COLOURS, PLOT_PARAMETERS, Axes, Figure, new_plot, percent_tick
from noisyml.report.names import labels

MOST_BARS = 12
HEADROOM = 1.2  # above the highest point, for its label
LABELS_APART = 1.7  # a point has labels only if the next one has this many times its rows
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}  # keeps a label clear of the line
LINEAR_ROWS = 100  # the axis of rows is linear up to here, to hold 0, and logarithmic beyond
_AXIS_NAMES = {"rate_error": "error in every rate", "surrogate_regret": "surrogate regret"}


@shares_parameters(PLOT_PARAMETERS)
def plot_rate_cost(cost: RateCost, path: PathLike | None = None, *, with_tags: bool = True) -> Figure:
    """Plot the likely cost of wrong rates against the number of further rows checked.

    Parameters
    ----------
    cost : RateCost
        The result of ``noisyml.diagnostics.rate_cost``.
    with_tags : bool, default=True
        Whether a second panel shows the tags that the cost comes from.
    """
    if not isinstance(cost, RateCost):
        raise ValueError(f"cost must be the result of noisyml.diagnostics.rate_cost, not {cost!r:.60}.")
    tags = cost.per_tag[cost.per_tag["likely"] > 0].iloc[: MOST_BARS * with_tags]
    with new_plot(tags["tag"], path, 1 if tags.empty else 2) as figure:
        _draw_forecast(figure.axes[0], cost)
        for axes in figure.axes[1:]:
            _draw_bars(axes, tags["tag"], tags["share"].to_numpy(), "{:.0%}")
            axes.xaxis.set_major_formatter(percent_tick)
            axes.set(title="Where it comes from", xlabel="share of today's likely cost")
    return figure


@shares_parameters(PLOT_PARAMETERS)
def plot_sensitivity(table: pd.DataFrame, path: PathLike | None = None) -> Figure:
    """Plot the table from ``sensitivity``.

    One panel shows the bounds as the rate error or the surrogate regret grows, and one the tags and groups
    whose uncertain rates can add the most loss. A panel is left out where the table has no rows for it.

    Parameters
    ----------
    table : DataFrame
        The result of ``noisyml.diagnostics.sensitivity``.
    """
    _check_columns(table, "sharp_total", "sensitivity")
    n_overall = int((table["scope"] == "all").sum())
    panels = [_draw_bounds] if n_overall > 1 else []
    if n_overall < len(table) or not panels:
        panels.append(_draw_costs)
    with new_plot(table["target"].unique(), path, len(panels)) as figure:
        for axes, draw in zip(figure.axes, panels, strict=True):
            draw(axes, table)
    return figure


@shares_parameters(PLOT_PARAMETERS)
def plot_prediction_changes(table: pd.DataFrame, path: PathLike | None = None) -> Figure:
    """Plot the share of predictions that an error in each tag's rates would change.

    Parameters
    ----------
    table : DataFrame
        The result of ``noisyml.diagnostics.prediction_changes``.
    """
    _check_columns(table, "changed_cells", "prediction_changes")
    with new_plot(table["target"].unique(), path) as figure:
        (axes,) = figure.axes
        moved = _draw_largest(axes, table, "changed_cells", "{:.1%}")
        axes.xaxis.set_major_formatter(percent_tick)
        axes.set(title="Predictions that change", xlabel=f"share of the predictions,\nwith rates {moved}")
    return figure


def _check_columns(table: object, column: str, source: str) -> None:
    if not isinstance(table, pd.DataFrame) or table.empty or not {column, "scope"} <= set(table.columns):
        raise ValueError(f"table must be the result of noisyml.diagnostics.{source}, with all its columns.")


def _draw_forecast(axes: Axes, cost: RateCost) -> None:
    counts, costs = cost.forecast["n_checked"].to_numpy(), cost.forecast["likely"].to_numpy()
    axes.plot(counts, costs, "o--", color=COLOURS[0], markerfacecolor="white", clip_on=False)
    axes.plot(counts[0], costs[0], "o", color=COLOURS[0], clip_on=False)
    has_room = np.append(counts[1:] >= LABELS_APART * counts[:-1], True)
    counts = counts[has_room]
    for count, value in zip(counts, costs[has_room], strict=True):
        text = loss_text(value).replace("below ", "<")
        axes.annotate(
            text, (count, value), (0, 7), textcoords="offset points", ha="center", fontsize=8, bbox=_BACKING
        )
    axes.set_xscale("symlog", linthresh=LINEAR_ROWS, linscale=0.5)
    axes.set_xticks(counts, ["today", *(f"{count:,}" for count in counts[1:])])
    axes.minorticks_off()
    axes.margins(x=0.1)
    axes.yaxis.set_major_formatter(
        lambda value, _: np.format_float_positional(value, 3, fractional=False, trim="-")
    )
    axes.set(
        title="Is it worth checking more rows?",
        xlabel="further random rows checked (a forecast)",
        ylabel=f"likely extra {cost.loss}",
        ylim=(0, HEADROOM * costs.max() or 1),
    )


def _draw_bounds(axes: Axes, table: pd.DataFrame) -> None:
    overall = table[table["scope"] == "all"]
    along, across = _AXIS_NAMES if overall["rate_error"].nunique() > 1 else reversed(_AXIS_NAMES)
    limit, handles = overall["loss_range"].iloc[0], []
    top = min(1.15 * limit, 1.1 * overall[["total", "sharp_total"]].to_numpy().max()) or limit
    for index, (value, rows) in enumerate(overall.sort_values(along).groupby(across)):
        colour, shown = COLOURS[index % len(COLOURS)], rows[["sharp_total", "total"]].clip(upper=1e3 * top)
        name = f"{across.replace('_', ' ')} {value:.3g}"
        handles += axes.plot(rows[along], shown["sharp_total"], ".-", color=colour, label=name)
        axes.plot(rows[along], shown["total"], "--", color=colour, linewidth=1)
    handles, ink = (handles, "0.2") if len(handles) > 1 or overall[across].any() else ([], COLOURS[0])
    handles += axes.plot([], [], color=ink, marker=".", label="sharp bound")
    published = "published bound" + " (off the chart)" * bool(overall["total"].min() > top)
    handles += axes.plot([], [], color=ink, linestyle="--", linewidth=1, label=published)
    if top > limit:
        axes.axhspan(limit, top, color="0.92", zorder=0)
        where = axes.get_yaxis_transform()
        axes.text(
            0.98, (limit + top) / 2, SAYS_NOTHING, transform=where, ha="right", va="center", color="0.35"
        )
    axes.set(xlabel=_AXIS_NAMES[along], ylabel="largest extra loss (regret)", ylim=(0, top))
    axes.set_title("Extra loss from wrong rates" + " (a guide)" * bool(overall["guide"].any()))
    axes.legend(handles=handles, ncols=2, frameon=False, loc="upper center", bbox_to_anchor=(0.45, -0.2))


def _draw_costs(axes: Axes, table: pd.DataFrame) -> None:
    rows = table[table["surrogate_regret"] == table["surrogate_regret"].min()]
    moved = _draw_largest(axes, rows, "sharp_noise_term", "{:.3g}", rows["loss_range"].iloc[0])
    axes.set(title="Extra loss, by tag or group", xlabel=f"the most that it can be,\nwith rates {moved}")


def _draw_largest(axes: Axes, table: pd.DataFrame, column: str, number: str, limit: float = np.inf) -> str:
    """The largest values among tags and groups, at the largest rate error. Returns how the rates moved."""
    errors = table.loc[table["scope"] == "all", "rate_error"]
    on_grid = errors.nunique() > 1 or table["rate_error"].nunique() == 1
    rows = table[table["rate_error"] == table["rate_error"].max()] if on_grid else table
    own = rows[rows["scope"] != "all"]
    rows = (own if len(own) else rows).nlargest(MOST_BARS, column)
    _draw_bars(axes, rows["target"], rows[column].to_numpy(), number, limit)
    return f"off by {table['rate_error'].max():.3g}" if on_grid else "anywhere in their intervals"


def _draw_bars(axes: Axes, names: pd.Series, values: Array, number: str, limit: float = np.inf) -> None:
    """One labelled bar for each name. A bound that reaches ``limit`` is cut there, and "says nothing"."""
    lengths, positions = np.minimum(values, limit), np.arange(len(values))
    texts = [SAYS_NOTHING if value >= limit else number.format(value) for value in values]
    axes.bar_label(axes.barh(positions, lengths, color=COLOURS[0], height=0.65), texts, padding=3, fontsize=8)
    axes.set_yticks(positions, labels(names))
    room = 1.4 if SAYS_NOTHING in texts else 1.25
    axes.set(xlim=(0, room * (lengths.max() or 1.0)), ylim=(max(len(values), 4) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=4)
