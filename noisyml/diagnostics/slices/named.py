"""The share of wrong labels in each slice of some columns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from noisyml._base.types import Array
from noisyml._stats.small_areas import pooled_shares
from noisyml.diagnostics.slices.cells import Cells, Part
from noisyml.diagnostics.slices.cutting import Columns, Slicing, slicings
from noisyml.diagnostics.slices.unverified import Contradictions
from noisyml.estimation import Estimate
from noisyml.labels import LabelsLike, Votes

COLUMNS = ["column", "value", "rows", "verified_rows", "estimate", "lower", "upper", "disagreement", "kind"]


def slice_errors(estimate: Estimate, by: Columns, Y: LabelsLike | Votes | None = None) -> pd.DataFrame:
    """The share of wrong labels in each slice of the rows, such as each vendor's or each week's.

    A date is cut into weeks or months, and a number into ranges. A slice with sampled rows has an interval,
    and borrows strength from the others. Any other has only a lower end, which takes the classifier to be
    as right on its surest rows as on those of other slices.

    Parameters
    ----------
    estimate : Estimate
        The result of ``estimate_noise``.
    by : DataFrame, Series or dict of columns
        A value for each row. A Series whose index is named "vote" has one for each vote.
    Y : Votes, default=None
        The votes, if the estimate was made from some.

    Returns
    -------
    DataFrame
        column, value, rows, verified_rows; the share of wrong labels as estimate (NaN if unmeasured), lower
        and upper; disagreement, the share that the classifier contradicts; and the column's kind.
        Categories come worst first, and dates and numbers in their order.

    Examples
    --------
    >>> from noisyml import estimate_noise
    >>> rng = np.random.default_rng(0)
    >>> true, vendor = rng.integers(2, size=1500), rng.choice(["a", "b", "c"], 1500)
    >>> given = true ^ ((vendor == "b") & (rng.random(1500) < 0.4))
    >>> X = 5 * true[:, None] + rng.normal(size=(1500, 1))
    >>> estimate = estimate_noise(X, given, "classes", random_state=0)
    >>> slices = slice_errors(estimate, {"vendor": vendor})
    >>> slices.loc[slices["lower"] > 0.25, "value"].tolist()
    ['b']
    """
    cuts = slicings(by, estimate.n_rows)
    if not cuts:
        return pd.DataFrame(columns=COLUMNS)
    if estimate.annotators is not None and not estimate.is_one_class and not isinstance(Y, Votes):
        raise ValueError("This estimate was made from votes. Pass them as Y.")
    cells = Cells(estimate, Y)
    contradictions = Contradictions(cells)
    # A gate looks at all lower ends, so those that rest on the classifier share one error probability.
    tail = (1 - estimate.level) / 2 / sum(len(cut.values) for cut in cuts)
    return pd.concat([_table(cut, contradictions, tail) for cut in cuts], ignore_index=True)[COLUMNS]


def _parts(cut: Slicing, cells: Cells) -> Iterator[Part]:
    for code in range(len(cut.values)):
        yield (cells.of_votes if cut.of_votes else cells.whole.where)(cut.codes == code)


def _table(cut: Slicing, contradictions: Contradictions, tail: float) -> pd.DataFrame:
    cells = contradictions.cells
    estimate, parts = cells.estimate, list(_parts(cut, cells))
    n_labels = np.array([part.n_labels for part in parts]).clip(1)
    n_verified, n_checked, n_found = np.transpose([cells.checked(part) for part in parts])
    ends, is_measured = _measured(parts, cells)
    for at, (part, is_outside) in enumerate(zip(parts, is_measured, strict=True)):
        unmeasured = part.where(~is_outside)
        if unmeasured.n_labels:
            ends[:, at] += unmeasured.n_labels * np.array(
                [np.nan, contradictions.least_share(unmeasured, tail), 1]
            )
    ends = ends.clip(n_found, n_labels - (n_checked - n_found))
    if estimate.n_fixed and estimate.labels is not None and not cut.of_votes:
        today = cells.of_labels(estimate.labels)
        ends -= n_found - [cells.checked(today.where(cut.codes == code))[2] for code in range(len(parts))]
    table = pd.DataFrame(dict(zip(("estimate", "lower", "upper"), ends / n_labels, strict=True))).assign(
        column=cut.column,
        value=cut.values,
        rows=[len(part.rows) for part in parts],
        verified_rows=n_verified.astype(np.int64),
        disagreement=list(map(contradictions.share, parts)),
        kind=cut.kind,
    )
    if cut.kind != "categories":
        return table
    worst = table.assign(estimate=table["estimate"].fillna(table["lower"]))
    return table.loc[worst.sort_values(["estimate", "disagreement"], ascending=False, kind="stable").index]


def _measured(parts: list[Part], cells: Cells) -> tuple[Array, list[Array]]:
    """3 × slices: the number of wrong labels in the rows that the sample speaks for; and which those are."""
    if cells.sample is None:
        return np.zeros((3, len(parts))), [np.zeros(len(part.rows), dtype=bool) for part in parts]
    uncovered = cells.estimate.uncovered_rows
    covered = [part.where(~uncovered[part.rows]) for part in parts]
    own, sizes = list(map(cells.measure, covered)), np.array([part.n_labels for part in covered])
    expected = np.array([part.wrong(cells.predicted[part.rows]).sum() for part in covered]) / sizes.clip(1)
    is_seen = np.array([one.n_cells > 0 for one in own])
    ends = pooled_shares(own, expected, sizes + 1e-9, cells.estimate.level) * sizes * is_seen
    return ends, [~uncovered[part.rows] & seen for part, seen in zip(parts, is_seen, strict=True)]
