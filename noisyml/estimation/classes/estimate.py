"""The result of estimating the noise in labels with one class per row."""

import html
import textwrap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.state import Storable
from noisyml.estimation.classes.bounds import ENOUGH_ROWS, ClassCounts, Floats, at_least, at_most
from noisyml.estimation.intervals import check_level, rows_to_verify
from noisyml.labels import name_some
from noisyml.labels.classes import UNKNOWN, ClassLabels, Codes

PARAMETER = "given_as_other"  # the one rate of a class: the share of its rows that are given another class
FEWEST_MIXED_ROWS = 1.0  # a cell of the matrix is listed as a mix-up if it holds this many rows
SUMMARY_LINES = 20  # of each table in the summary
WANTED_WIDTH = 0.1  # of the range of wrong labels, as a share of all: a wider one comes with advice


class WrongLabels(NamedTuple):
    """How many labels are wrong. ``estimate`` is NaN where nothing measures it."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False, repr=False)
class ClassEstimate(Storable):
    """What ``estimate_noise(X, y, model="classes")`` found. Start with ``summary()``.

    With ``Votes``, the matrix and the rates are those of a single vote. ``errors`` and the label errors are
    about each row's class with most votes.

    Attributes
    ----------
    labels : ClassLabels
        The given classes, or votes.
    matrix : ndarray of shape (n_classes, n_classes)
        ``confusion`` as an array.
    class_sizes : ndarray of shape (n_classes,)
        How many labelled rows each class is expected to have in truth.
    posterior : ndarray of shape (n_rows, n_classes)
        P(true class | everything known of the row), with out-of-fold features.
    counts : ClassCounts
        What the intervals are computed from.
    shows_slips : bool
        Whether the data show errors that fall on any row alike. If not, they cannot tell a wrong label from a
        hard row, unless rows are verified.
    n_labels : int
        The rows that have a class and a weight.
    n_wrong : float
        How many of those the posterior and the verified rows expect to be wrong; see ``errors``.
    method : str
        The ``method`` that was asked for.
    level : float
        The confidence level of the intervals.
    proba : ndarray of shape (n_rows, n_classes) or None
        P(given class | x), out of fold or as supplied. None without features or probabilities.
    verified : ndarray of shape (n_rows,)
        The position of each verified row's class, and -1 elsewhere.
    verified_sampling : {"random", "selected"}
        Whether the verified rows were drawn by chance.
    rare_classes : ndarray of int
        The positions of the classes with too few rows for the features to judge their labels.
    """

    labels: ClassLabels
    matrix: Floats
    class_sizes: Floats
    posterior: NDArray[np.float32]
    counts: ClassCounts
    shows_slips: bool
    n_labels: int
    n_wrong: float
    method: str
    level: float
    proba: NDArray[np.float32] | None
    verified: Codes
    verified_sampling: str
    rare_classes: Codes

    @property
    def classes(self) -> NDArray[np.generic]:
        """The classes, in the order of the columns of ``posterior``."""
        return self.labels.classes

    @property
    def tags(self) -> tuple[object, ...]:
        """``classes``, under the name that multi-label estimates use."""
        return tuple(self.classes.tolist())

    @property
    def n_rows(self) -> int:
        """The number of rows in the labels."""
        return self.labels.n_rows

    @property
    def is_measured(self) -> bool:
        """Whether enough rows were verified at random to measure the share of wrong labels."""
        return self.counts.is_measured

    @property
    def confusion(self) -> pd.DataFrame:
        """P(given class | true class): a row for each true class, and a column for each given one."""
        return self._as_frame(self.matrix.copy())

    noise = confusion  # what to pass to a learner, as with a multi-label estimate

    def confusion_bounds(self, level: float | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each cell's interval.

        Parameters
        ----------
        level : float or None, default=None
            The confidence level of each cell, between 0 and 1. None takes the estimate's own.

        Returns
        -------
        lower, upper : pandas.DataFrame
            Laid out as ``confusion``, which they always hold.
        """
        lower, upper = self.counts.cell_bounds(self._tail(level))
        return self._as_frame(np.minimum(lower, self.matrix)), self._as_frame(np.maximum(upper, self.matrix))

    @property
    def mix_ups(self) -> pd.DataFrame:
        """Which classes are taken for which, with most rows first.

        Returns
        -------
        pandas.DataFrame
            The columns true, given, n_rows (expected), estimate (the share of the true class's rows), lower
            and upper. Cells with less than one row are left out.
        """
        sizes = self.matrix * self.class_sizes[:, None]
        np.fill_diagonal(sizes, 0)
        true, given = np.nonzero(sizes >= FEWEST_MIXED_ROWS)
        lower, upper = (bound.to_numpy() for bound in self.confusion_bounds())
        numbers = {"n_rows": sizes, "estimate": self.matrix, "lower": lower, "upper": upper}
        table = pd.DataFrame({"true": self.classes[true], "given": self.classes[given]})
        table = table.assign(**{name: values[true, given] for name, values in numbers.items()})
        return table.sort_values("n_rows", ascending=False, kind="stable", ignore_index=True)

    @property
    def rates(self) -> pd.DataFrame:
        """For each true class, the share of its rows that are given another.

        Returns
        -------
        pandas.DataFrame
            The columns target (the class), parameter, estimate, lower, upper, evidence, n_anchors, overall,
            overall_lower and overall_upper. The first three numbers are about slips, and the last three about
            all errors; overall is NaN unless the evidence is "verified", and then both are about all errors.
            Other evidence is "anchors", "pooled" (borrowed from the other classes) or "none".
        """
        counts, estimate, table = self.counts, 1 - self.matrix.diagonal(), self.conf_int()
        n_anchors = np.where(counts.is_verified, counts.checked.sum(axis=1), counts.anchors.sum(axis=1))
        kinds = [counts.is_verified, n_anchors >= ENOUGH_ROWS, self.shows_slips]
        lower, upper = counts.overall_bounds(self._tail(None))
        table.insert(2, "estimate", estimate)
        return table.assign(
            evidence=np.select(kinds, ["verified", "anchors", "pooled"], "none"),
            n_anchors=n_anchors.round().astype(np.int64),
            overall=np.where(counts.is_verified, estimate, np.nan),
            overall_lower=np.minimum(lower, estimate),
            overall_upper=np.maximum(upper, estimate),
        )

    def conf_int(self, level: float | None = None) -> pd.DataFrame:
        """The rates' intervals at any level, without estimating again.

        Parameters
        ----------
        level : float or None, default=None
            The confidence level, between 0 and 1. None takes the estimate's own.

        Returns
        -------
        pandas.DataFrame
            The columns target, parameter, lower and upper, with the rows of ``rates``.
        """
        (lower, upper), estimate = self.counts.class_bounds(self._tail(level)), 1 - self.matrix.diagonal()
        bounds = {"lower": np.minimum(lower, estimate), "upper": np.maximum(upper, estimate)}
        return pd.DataFrame({"target": self.classes, "parameter": PARAMETER, **bounds})

    @property
    def errors(self) -> WrongLabels:
        """The number of wrong labels, as (estimate, lower, upper).

        Without verified rows the estimate counts only the slips, and is NaN if none show.
        """
        lower, upper = self.counts.error_bounds(self.class_sizes / self.n_labels, self._tail(None))
        if (self.labels.n_votes > 1).any() and not self.is_measured:
            lower = 0.0  # most votes together err less than one does, by how much nobody can tell
        checked = (self.verified != UNKNOWN) & (self.labels.given != UNKNOWN)
        n_wrong = np.count_nonzero(checked & (self.verified != self.labels.given))
        least, most = n_wrong, max(n_wrong, self.n_labels - (np.count_nonzero(checked) - n_wrong))
        lower, upper = (float(np.clip(bound * self.n_labels, least, most)) for bound in (lower, upper))
        is_known = self.shows_slips or self.is_measured
        return WrongLabels(float(np.clip(self.n_wrong, lower, upper)) if is_known else np.nan, lower, upper)

    @property
    def rows_to_check(self) -> int:
        """How many random rows to verify for the share of wrong labels to be known to about ±0.05."""
        _, lower, upper = self.errors
        rate = min((lower + upper) / 2 / self.n_labels, 0.5)
        return min(rows_to_verify(WANTED_WIDTH, rate=rate, level=self.level), self.n_labels)

    @property
    def annotators(self) -> pd.DataFrame | None:
        """Each annotator's share of wrong votes, as the posterior judges them; None without ``Votes``.

        Returns
        -------
        pandas.DataFrame or None
            The columns annotator, n_rows, error_rate, error_rate_lower and error_rate_upper. The bounds allow
            for the number of votes, but not for errors that the annotators share.
        """
        labels, tail = self.labels, self._tail(None)
        if labels.annotators is None or labels.annotator_ids is None:
            return None
        n_rows = np.bincount(labels.annotators, minlength=len(labels.annotator_ids))
        wrong = np.bincount(labels.annotators, 1 - self.posterior[labels.rows, labels.votes], len(n_rows))
        return pd.DataFrame(
            {
                "annotator": labels.annotator_ids,
                "n_rows": n_rows,
                "error_rate": wrong / np.where(n_rows > 0, n_rows, np.nan),
                "error_rate_lower": at_least(wrong, n_rows, tail),
                "error_rate_upper": at_most(wrong, n_rows, tail),
            }
        )

    def verdict(self) -> list[str]:
        """The range of wrong labels, and what it rests on.

        Returns
        -------
        list of str
            A few sentences, the most important first.
        """
        estimate, lower, upper = self.errors
        sentences = [
            f"Between {lower:,.0f} and {upper:,.0f} of the {self.n_labels:,} labels are wrong "
            f"({lower / self.n_labels:.1%} to {upper / self.n_labels:.1%})."
        ]
        is_wide = upper - lower > WANTED_WIDTH * self.n_labels
        if self.is_measured:
            sentences.append(f"The verified rows put the number at about {estimate:,.0f}.")
        elif self.shows_slips:
            source = "The votes show" if (self.labels.n_votes > 1).any() else "The surest rows show"
            sentences.append(
                f"{source} about {estimate:,.0f}. Close calls on hard rows go unseen, and may add more."
            )
        elif is_wide:
            sentences.append("The data cannot tell wrong labels from rows that are hard to predict.")
        if is_wide and not self.is_measured:
            sentences.append(
                f"Checking {self.rows_to_check:,} random rows would narrow this to about "
                f"±{100 * WANTED_WIDTH / 2:g} points."
            )
        return sentences

    def notes(self) -> list[str]:
        """What each kind of interval assumes.

        Returns
        -------
        list of str
            One paragraph for each caveat that applies.
        """
        kinds = set(self.rates["evidence"])
        notes = [f"{kind}: {text}" for kind, text in EVIDENCE.items() if kind in kinds]
        if kinds != {"verified"}:
            notes.append(
                "overall: the range includes close calls. Its upper end is how often the classifier and the "
                "labels disagree, which holds if a label is right more often than it is any one other class."
            )
        if len(self.rare_classes):
            names = name_some(self.classes[self.rare_classes])
            notes.append(f"Too few rows have the class {names} for the features to judge those labels.")
        if self.verified_sampling == "selected" and (self.verified != UNKNOWN).any():
            notes.append("The verified rows count as true labels, but set no rate.")
        return notes

    def summary(self) -> str:
        """Describe the estimate for a reader.

        Returns
        -------
        str
            The ``verdict``, the classes with most errors, the largest ``mix_ups`` and the ``notes``.
        """
        parts = [self._heading(), textwrap.fill(" ".join(self.verdict()), 100)]
        for title, table in self._tables().items():
            shown = table.head(SUMMARY_LINES).map(_printable)
            parts.append(f"{title}\n{shown.to_string(index=False, float_format='{:.3f}'.format, na_rep='-')}")
        return "\n\n".join([*parts, *(textwrap.fill(note, 100) for note in self.notes())])

    def _tables(self) -> dict[str, pd.DataFrame]:
        rates, mix_ups = self.rates.drop(columns="parameter"), self.mix_ups
        if len(rates) > SUMMARY_LINES:
            rates = rates.iloc[np.argsort(-rates["estimate"].to_numpy() * self.class_sizes, kind="stable")]
        tables = {
            "Share of each class that is given another": rates,
            "Classes taken for others": mix_ups.assign(n_rows=mix_ups["n_rows"].round().astype(np.int64)),
        }
        return {
            title
            + (
                f" (the first {SUMMARY_LINES} of {len(table):,}):" if len(table) > SUMMARY_LINES else ":"
            ): table
            for title, table in tables.items()
            if len(table)
        }

    def _heading(self) -> str:
        return f"{len(self.classes):,} classes in {self.n_rows:,} rows, with {100 * self.level:g}% intervals"

    def _tail(self, level: float | None) -> float:
        check_level(level := self.level if level is None else level)
        return (1 - level) / 2

    def _as_frame(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(self.classes, name="true"), pd.Index(self.classes, name="given"))

    def __repr__(self) -> str:
        return f"<ClassEstimate: {self._heading()}>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"


def _printable(cell: object) -> object:
    """No control character reaches a terminal."""
    return repr(cell) if isinstance(cell, str) and not cell.isprintable() else cell


EVIDENCE = {
    "verified": "counted on the verified rows. Both bounds hold if those were drawn at random.",
    "anchors": (
        "slips, counted on the rows whose class the features or the other votes make sure. The upper bound "
        "holds even if those rows are not truly sure; the lower bound needs them to be."
    ),
    "pooled": "the class has few sure rows, so its estimate leans on the others. The bounds are its own.",
    "none": "no slips show. That does not make the labels right: read the upper bounds.",
}
