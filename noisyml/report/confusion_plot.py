"""The plot of the classes that are taken for each other."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml._base.types import PathLike
from noisyml.estimation import ClassEstimate
from noisyml.report.figures import PLOT_PARAMETERS, Figure, new_plot
from noisyml.report.names import labels

PLOTTED_CLASSES = 30  # beyond this many, names and numbers no longer fit on a page
ROOMY_CLASSES = 12  # up to this many, a cell has room for a per cent sign
LEAST_WRITTEN, LEAST_WRITTEN_IF_CROWDED = 0.005, 0.025  # a smaller rate is only coloured
LEAST_SCALE = 0.2  # the darkest colour stands for at least this rate, so that slight noise looks slight


class Grid(NamedTuple):
    """What the plot and the report's table both show."""

    names: list[str]
    rates: NDArray[np.float64]
    texts: NDArray[np.str_]
    darkest: float
    is_known: bool
    caption: str


def confusion_grid(estimate: ClassEstimate) -> Grid:
    is_known = knows_mix_ups(estimate)
    counts = estimate.matrix * estimate.class_sizes[:, None] if is_known else estimate.counts.predicted
    totals, shown = counts.sum(axis=1, keepdims=True), _most_mixed(counts)
    rates, size = (counts / np.where(totals > 0, totals, np.inf))[np.ix_(shown, shown)], len(shown)
    least, form = (LEAST_WRITTEN, "%.0f%%") if size <= ROOMY_CLASSES else (LEAST_WRITTEN_IF_CROWDED, "%.0f")
    texts = np.where(rates >= least, np.char.mod(form, 100 * rates), "")
    darkest = float(rates[~np.eye(size, dtype=bool)].max(initial=LEAST_SCALE))
    part = f", for the {size} most mixed of {len(counts):,} classes" if size < len(counts) else ""
    return Grid(
        labels(estimate.classes[shown], 18), rates, texts, darkest, is_known, f"Per cent of each row{part}"
    )


@shares_parameters(PLOT_PARAMETERS)
def plot_confusion(estimate: ClassEstimate, path: PathLike | None = None) -> Figure:
    """Which classes are taken for which: the share of each true class's rows that is given each other class.

    Of more than 30 classes, those with the largest mix-ups are shown. If the data cannot tell wrong labels
    from hard rows, the plot shows where the classifier and the labels disagree, and says so.

    Parameters
    ----------
    estimate : ClassEstimate
        The result of ``estimate_noise(X, y, model="classes")``.
    """
    names, rates, texts, darkest, is_known, caption = confusion_grid(estimate)
    size, is_roomy = len(names), len(names) <= ROOMY_CLASSES
    wrong, side = np.ma.masked_where(np.eye(size, dtype=bool), rates), min(2.2 + 0.42 * size, 8.5)
    with new_plot(names, path, size=(side + 0.6, side)) as figure:
        (axes,) = figure.axes
        axes.set_facecolor("#e9ecf0")
        axes.pcolormesh(wrong, cmap="Oranges", vmin=0, vmax=darkest, edgecolors="white", linewidth=0.5)
        for true, given in np.argwhere(texts != ""):
            rate, text = rates[true, given], texts[true, given]
            colour = "#5a6673" if true == given else "white" if rate > 0.6 * darkest else "black"
            axes.text(
                given + 0.5, true + 0.5, text, ha="center", va="center", c=colour, size=9 if is_roomy else 7
            )
        axes.set_xticks(np.arange(size) + 0.5, names, rotation=45, ha="left", rotation_mode="anchor")
        axes.set_yticks(np.arange(size) + 0.5, names)
        axes.set(xlabel="given class", ylabel="true class" if is_known else "predicted class", ylim=(size, 0))
        axes.xaxis.set_label_position("top")
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        figure.supxlabel(caption, size=8, color="#5a6673")
    return figure


def knows_mix_ups(estimate: ClassEstimate) -> bool:
    return estimate.shows_slips or bool(estimate.counts.is_verified.any())


def _most_mixed(counts: NDArray[np.float64]) -> NDArray[np.intp]:
    """All classes in their order if they fit; else those of the fullest cells, each beside its partner."""
    if len(counts) <= PLOTTED_CLASSES:
        return np.arange(len(counts))
    wrong = np.where(np.eye(len(counts), dtype=bool), -1, counts)
    fullest = np.argsort(-wrong, axis=None, kind="stable")[: PLOTTED_CLASSES**2]
    pairs = np.column_stack(np.unravel_index(fullest, wrong.shape))
    return np.array(list(dict.fromkeys(pairs.ravel().tolist()))[:PLOTTED_CLASSES])
