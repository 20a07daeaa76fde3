"""The plot of ``rate_cost``: the likely cost against the rows checked, and the tags that it comes from."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from noisyml._base.types import PathLike
from noisyml.diagnostics.bounds.rate_cost import RateCost, loss_text
from noisyml.report.figures import COLOURS, new_plot, percent_tick
from noisyml.report.sensitivity_plots import MOST_BARS, draw_bars

HEADROOM = 1.2  # above the highest point, for its label
LABELS_APART = 1.7  # a point has labels only if the next one has this many times its rows
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}  # keeps a label clear of the line
LINEAR_ROWS = 100  # the axis of rows is linear up to here, to hold 0, and logarithmic beyond


def plot_rate_cost(cost: RateCost, path: PathLike | None = None, *, with_tags: bool = True) -> Figure:
    """Plot the likely cost of wrong rates against the number of further rows checked.

    Parameters
    ----------
    cost : RateCost
        The result of ``noisyml.diagnostics.rate_cost``.
    path : path, default=None
        A .png, .svg, .pdf or .jpg file to save the plot in.
    with_tags : bool, default=True
        Whether a second panel shows the tags that the cost comes from.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.
    """
    if not isinstance(cost, RateCost):
        raise ValueError(f"cost must be the result of noisyml.diagnostics.rate_cost, not {cost!r:.60}.")
    tags = cost.per_tag[cost.per_tag["likely"] > 0].iloc[: MOST_BARS * with_tags]
    n_panels = 1 if tags.empty else 2
    with new_plot(4.6 * n_panels, 3.3, tags["tag"], path) as figure:
        panels = figure.subplots(1, n_panels, squeeze=False)[0]
        _draw_forecast(panels[0], cost)
        for axes in panels[1:]:
            draw_bars(axes, tags["tag"], tags["share"].to_numpy(), "{:.0%}")
            axes.xaxis.set_major_formatter(percent_tick)
            axes.set(title="Where it comes from", xlabel="share of today's likely cost")
    return figure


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
