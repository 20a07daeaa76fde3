"""The annotators: the plot of their error rates, and their section of the report."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml._base.types import PathLike
from noisyml.estimation import VoteAnalysis
from noisyml.report.figures import COLOURS, PANEL_SIZE, PLOT_PARAMETERS, Axes, Figure, new_plot, percent_tick
from noisyml.report.names import labels
from noisyml.report.suspects_section import Fields, RowViews

LISTED_PAIRS = LISTED_ROWS = 10
# A pair is listed as confused if its swaps are this many standard deviations above chance, by Poisson's law.
CONFUSED_SCORE = 3.0
MOST_NAMED = 20  # more names do not fit beside the other panel
MOST_NAMED_POINTS = 6  # more names would cover the points
MOST_VECTOR_POINTS = 500  # more are drawn as an image, which keeps a page small
_RANGE = ["error_rate_lower", "error_rate_upper"]
_COLUMNS = {"annotator", "n_rows", "error_rate", *_RANGE}
# Each kind of annotator has a colour and a marker. The first flag that is set decides.
_FLAGS = {"same_answer": "same answer to everything", "no_better_than_chance": "no better than chance"}
_OTHERS = "others"
_LOOKS = {
    _OTHERS: (COLOURS[0], "o"),
    _FLAGS["no_better_than_chance"]: (COLOURS[1], "D"),
    _FLAGS["same_answer"]: (COLOURS[3], "s"),
}


@shares_parameters(PLOT_PARAMETERS)
def plot_annotators(annotators: pd.DataFrame, path: PathLike | None = None) -> Figure:
    """Plot who errs most, and who adds tags or misses them.

    One panel names up to 20 annotators, with the ranges of their error rates. In a larger crowd these are the
    flagged ones, and then those whose ranges start highest. For tags, another shows everyone's two rates.

    Parameters
    ----------
    annotators : DataFrame
        The ``annotators`` table of an estimate from votes.
    """
    if not isinstance(annotators, pd.DataFrame) or annotators.empty or _COLUMNS - set(annotators):
        raise ValueError("annotators must be the annotators table of an estimate, with all its columns.")
    table = _worst_first(annotators)
    named, has_rates = table.head(MOST_NAMED), {"false_positive", "false_negative"} <= set(table)
    size = PANEL_SIZE[0], max(PANEL_SIZE[1], 1.3 + 0.18 * len(named))
    with new_plot(named["annotator"], path, 1 + has_rates, size) as figure:
        _draw_ranges(figure.axes[0], named.sort_values("error_rate", ascending=False), table)
        for axes in figure.axes[1:]:
            _draw_rates(axes, table)
            if (table["kind"] != _OTHERS).any():
                entries = axes.get_legend_handles_labels()
                figure.legend(*entries, ncols=3, frameon=False, loc="outside lower center")
    return figure


def annotators_section(annotators: pd.DataFrame, votes: VoteAnalysis | None, views: RowViews) -> Fields:
    """The values for ``templates/annotators.html``. Only ``votes`` on tags have an analysis."""
    analysis = None
    if votes is not None:
        pairs, next_rows = votes.confused_pairs, votes.rows_to_vote_on[:LISTED_ROWS].tolist()
        scores = (pairs["n_swaps"] - pairs["by_chance"]) / (pairs["by_chance"] + 1) ** 0.5
        analysis = {
            "agreement": votes.tags.dropna(subset="agreement").sort_values("agreement").to_dict("records"),
            "pairs": pairs[scores > CONFUSED_SCORE].head(LISTED_PAIRS).to_dict("records"),
            "next_rows": [views[row] for row in next_rows if votes.vote_gain[row] > 0],
        }
    lines = _worst_first(annotators).to_dict("records")
    plot = plot_annotators(annotators)
    facts = {
        "is_measured": _is_measured(annotators),
        "n_flagged": int(flags_of(annotators).any(axis=1).sum()),
    }
    return {"plot": plot, "lines": lines, "analysis": analysis, **facts}


def _is_measured(annotators: pd.DataFrame) -> bool:
    return bool((annotators["error_rate_upper"] < 1).any())


def flags_of(annotators: pd.DataFrame) -> NDArray[np.bool_]:
    """Annotators × flags."""
    return annotators.reindex(columns=list(_FLAGS), fill_value=False).to_numpy(bool)


def _worst_first(annotators: pd.DataFrame) -> pd.DataFrame:
    """Those with votes, each with its ``kind``: the flagged ones, and then by the low end of their range."""
    table = annotators.dropna(subset="error_rate")
    kinds = np.select(list(flags_of(table).T), list(_FLAGS.values()), _OTHERS)
    return table.assign(kind=kinds).iloc[np.lexsort([-table["error_rate_lower"], kinds == _OTHERS])]


def _draw_ranges(axes: Axes, named: pd.DataFrame, everyone: pd.DataFrame) -> None:
    named, is_measured = named.reset_index(drop=True), _is_measured(everyone)
    if not is_measured:  # no upper end, which would squeeze every point to the left
        named = named.assign(error_rate_upper=named["error_rate"])
    for kind, lines in named.groupby("kind"):
        colour, marker = _LOOKS[str(kind)]
        axes.hlines(lines.index, *lines[_RANGE].to_numpy().T, color=colour, linewidth=1)
        axes.scatter(lines["error_rate"], lines.index, s=18, clip_on=False, color=colour, marker=marker)
    overall = np.average(everyone["error_rate"], weights=everyone["n_rows"])
    axes.axvline(overall, color="0.5", linestyle=":", linewidth=1, zorder=0)
    axes.set_yticks(named.index, labels(named["annotator"]))
    axes.set(xlim=(0, None), ylim=(len(named) - 0.4, -0.6))
    what = "wrong answers, with the range" if is_measured else "answers against the consensus"
    axes.set_xlabel(f"{what} (dotted: all votes, {overall:.1%})")
    axes.xaxis.set_major_formatter(percent_tick)
    axes.locator_params(axis="x", nbins=5)
    title = "Who errs most" if is_measured else "Who disagrees most"
    axes.set_title(title + f" ({len(named)} of {len(everyone):,})" * (len(named) < len(everyone)))


def _draw_rates(axes: Axes, table: pd.DataFrame) -> None:
    largest = np.clip(4000 / len(table), 8, 120)  # in square points
    for kind, (colour, marker) in _LOOKS.items():
        lines = table[table["kind"] == kind]
        if len(lines):
            axes.scatter(
                lines["false_positive"],
                lines["false_negative"],
                s=np.maximum(largest * lines["n_rows"] / table["n_rows"].max(), 4 if kind == _OTHERS else 20),
                alpha=0.5 if kind == _OTHERS else 0.9,
                linewidths=0,
                clip_on=False,
                rasterized=len(lines) > MOST_VECTOR_POINTS,
                label=f"{kind} ({len(lines):,})",
                color=colour,
                marker=marker,
            )
    if len(table) <= MOST_NAMED_POINTS:
        middle = _end(table["false_positive"]) / 2
        points = labels(table["annotator"]), table["false_positive"], table["false_negative"]
        for name, added, missed in zip(*points, strict=True):
            side, shift = ("left", 7) if added < middle else ("right", -7)
            axes.annotate(name, (added, missed), (shift, 0), textcoords="offset points", ha=side, va="center")
    axes.set(xlabel="absent tags wrongly added", ylabel="true tags missed")
    axes.set(xlim=(0, _end(table["false_positive"])), ylim=(0, _end(table["false_negative"])))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(percent_tick)
    axes.locator_params(nbins=5)
    axes.set_title("Adding and missing (larger: more votes)")


def _end(rates: pd.Series) -> float:
    """Where an axis ends: a little beyond the largest rate."""
    return float(np.clip(1.1 * rates.max(), 0.01, 1))
