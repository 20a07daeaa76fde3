"""The report for one class per row, and its plot of the classes that are taken for each other."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from noisyml._base.files import write_whole
from noisyml._base.types import PathLike
from noisyml._version import __version__
from noisyml.diagnostics.class_errors import find_class_errors
from noisyml.estimation import ClassEstimate
from noisyml.estimation.wording import EVIDENCE_NOTES as EVIDENCE
from noisyml.labels import check_rows
from noisyml.labels.classes import UNKNOWN
from noisyml.report.figures import Plot, data_uri, label, plot_style, save_figure
from noisyml.report.page import FLAGGED, LISTED_ERRORS, Fields, RowValues, _template, _text

PLOTTED_CLASSES = 30  # beyond this many, names and numbers no longer fit on a page
LISTED_LINES = 200  # of the classes, and of the mix-ups; the audit's tables have them all
ROOMY_CLASSES = 12  # up to this many, a cell has room for a per cent sign
LEAST_WRITTEN, LEAST_WRITTEN_IF_CROWDED = 0.005, 0.025  # a smaller rate is only coloured
LEAST_SCALE = 0.2  # the darkest colour stands for at least this rate, so that slight noise looks slight


def plot_confusion(estimate: ClassEstimate, path: PathLike | None = None) -> Figure:
    """Which classes are taken for which: the share of each true class's rows that is given each other class.

    Of more than 30 classes, those with the largest mix-ups are shown. If the data cannot tell wrong labels
    from hard rows, the plot shows where the classifier and the labels disagree, and says so.

    Parameters
    ----------
    estimate : ClassEstimate
        The result of ``estimate_noise(X, y, model="classes")``.
    path : path, default=None
        A .png, .svg, .pdf or .jpg file to save the plot in.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.
    """
    is_known = _knows_mix_ups(estimate)
    counts = estimate.matrix * estimate.class_sizes[:, None] if is_known else estimate.counts.predicted
    totals, shown = counts.sum(axis=1, keepdims=True), _most_mixed(counts)
    rates = (counts / np.where(totals > 0, totals, np.inf))[np.ix_(shown, shown)]
    names, size = [label(name, 18) for name in estimate.classes[shown]], len(shown)
    wrong = np.ma.masked_where(np.eye(size, dtype=bool), rates)
    darkest, is_roomy = max(wrong.max(), LEAST_SCALE), size <= ROOMY_CLASSES
    with plot_style("".join(names)):
        side = min(2.2 + 0.42 * size, 8.5)
        figure = Plot(figsize=(side + 0.6, side), layout="constrained")
        axes = figure.subplots()
        axes.set_facecolor("#e9ecf0")
        axes.pcolormesh(wrong, cmap="Oranges", vmin=0, vmax=darkest, edgecolors="white", linewidth=0.5)
        for true, given in np.argwhere(rates >= (LEAST_WRITTEN if is_roomy else LEAST_WRITTEN_IF_CROWDED)):
            rate = rates[true, given]
            colour = "#5a6673" if true == given else "white" if rate > 0.6 * darkest else "black"
            text = f"{rate:.0%}" if is_roomy else f"{100 * rate:.0f}"
            axes.text(
                given + 0.5, true + 0.5, text, ha="center", va="center", c=colour, size=9 if is_roomy else 7
            )
        axes.set_xticks(np.arange(size) + 0.5, names, rotation=45, ha="left", rotation_mode="anchor")
        axes.set_yticks(np.arange(size) + 0.5, names)
        axes.set(xlabel="given class", ylabel="true class" if is_known else "predicted class", ylim=(size, 0))
        axes.xaxis.set_label_position("top")
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        part = f", for the {size} most mixed of {len(counts):,} classes" if size < len(counts) else ""
        figure.supxlabel(f"Per cent of each row{part}", size=8, color="#5a6673")
    if path is not None:
        save_figure(figure, path)
    return figure


def _knows_mix_ups(estimate: ClassEstimate) -> bool:
    return estimate.shows_slips or bool(estimate.counts.is_verified.any())


def _most_mixed(counts: NDArray[np.float64]) -> NDArray[np.intp]:
    """All classes in their order if they fit; else those of the fullest cells, each beside its partner."""
    if len(counts) <= PLOTTED_CLASSES:
        return np.arange(len(counts))
    wrong = np.where(np.eye(len(counts), dtype=bool), -1, counts)
    fullest = np.argsort(-wrong, axis=None, kind="stable")[: PLOTTED_CLASSES**2]
    pairs = np.column_stack(np.unravel_index(fullest, wrong.shape))
    return np.array(list(dict.fromkeys(pairs.ravel().tolist()))[:PLOTTED_CLASSES])


def write_class_report(
    estimate: ClassEstimate,
    path: PathLike,
    *,
    texts: RowValues | None = None,
    ids: RowValues | None = None,
    thumbnail: Callable[[int], str | None] | None = None,
) -> Path:
    """Write the range of wrong labels, the mix-ups and the likeliest label errors as one HTML file.

    Parameters
    ----------
    estimate : ClassEstimate
        The result of ``estimate_noise(X, y, model="classes")``.
    path : path
        The file to write. An earlier file is replaced only once the new one is complete.
    texts : sequence of str, default=None
        One per row, shown beside the label errors.
    ids : sequence, default=None
        One name per row. Without them, rows go by the index of the labels.
    thumbnail : callable, default=None
        From a row's position to its picture as a ``data:`` URI, or None. Only listed rows are asked.

    Returns
    -------
    Path
        The file that was written.
    """
    labels = estimate.labels
    for name, column in (("texts", texts), ("ids", ids)):
        if column is not None:
            check_rows(column, labels.to_labels(), name)
    errors = find_class_errors(estimate, min_probability=np.finfo(float).tiny, by_position=True)
    is_confirmed = estimate.verified[errors["row"]] != UNKNOWN

    def describe(line: Fields) -> Fields:
        row = int(line["row"])  # type: ignore[call-overload]
        return line | {
            "id": _text(labels.row_ids if ids is None else ids, row),
            "text": "" if texts is None else _text(texts, row),
            "is_confirmed": estimate.verified[row] != UNKNOWN,
            "picture": None if thumbnail is None else thumbnail(row),
        }

    rates = estimate.rates.assign(size=estimate.class_sizes)
    rates = rates.iloc[np.argsort(-rates["estimate"] * rates["size"], kind="stable")]
    mix_ups, annotators = estimate.mix_ups, estimate.annotators
    template = _template().environment.get_template("classes.html")
    page = template.render(
        version=__version__,
        estimate=estimate,
        n_verified=np.count_nonzero(estimate.verified != UNKNOWN),
        knows_mix_ups=_knows_mix_ups(estimate),
        plot=data_uri(plot_confusion(estimate)),
        mix_ups=mix_ups.head(LISTED_LINES).to_dict("records"),
        n_mix_ups=len(mix_ups),
        rates=rates.head(LISTED_LINES).to_dict("records"),
        evidence={kind: text for kind, text in EVIDENCE.items() if kind in set(rates["evidence"])},
        notes=[note for note in estimate.notes() if note.partition(":")[0] not in EVIDENCE],
        annotators=[]
        if annotators is None
        else annotators.nlargest(LISTED_LINES, "error_rate_lower").dropna().to_dict("records"),
        n_flagged=np.count_nonzero(errors["probability"][~is_confirmed] >= FLAGGED),
        n_confirmed=np.count_nonzero(is_confirmed),
        suspects=list(map(describe, errors[~is_confirmed].head(LISTED_ERRORS).to_dict("records"))),
        confirmed=list(map(describe, errors[is_confirmed].head(LISTED_ERRORS).to_dict("records"))),
        has_texts=texts is not None,
    )
    return write_whole(path, page.encode("utf-8", errors="replace"))
