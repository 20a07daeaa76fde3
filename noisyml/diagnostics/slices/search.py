"""Slices that nobody named: the few words, categories or ranges where wrong labels gather.

Slips fall on all rows of a true class or tag alike. So among the verified rows that were open to a kind of
error, Fisher's test tells whether those in a slice have it more often. The verified rows are split in two:
each half picks a few slices, and the other half tests them. The model of the truth gives each slice's size.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import hypergeom

from noisyml._base.types import Array, Texts
from noisyml.diagnostics.slices.cells import Cells, Part
from noisyml.diagnostics.slices.conditions import conditions
from noisyml.estimation import Estimate
from noisyml.estimation.answers import Answers
from noisyml.estimation.related import fit_rows
from noisyml.labels import LabelsLike, Votes
from noisyml.labels.names import quote

COLUMNS = ["column", "value", "given", "true", "rows", "wrong_rows", "confirming_rows", "p_value", "sentence"]
# These values are judgements.
MOST_PICKS = 4  # by each half
WORTH_TESTING = 0.01  # the p-value on the half that picks
MOSTLY = 0.8  # a sentence names the true class if this share of the slice's errors have it
MOST_OVERLAP = 0.5  # a slice is dropped if a larger share of its errors lie in better ones
ANY = -1  # the kind that stands for every error


class _Finding(NamedTuple):
    condition: int
    kind: int
    p_value: float
    n_confirming: int


def find_slices(
    estimate: Estimate,
    columns: pd.DataFrame | None = None,
    texts: Texts | None = None,
    Y: LabelsLike | Votes | None = None,
) -> pd.DataFrame:
    """Find the words, categories and ranges where wrong labels gather: they point to what to mend.

    It needs a verified sample. Each slice is confirmed on sampled rows that had no part in picking it, and
    errors that fall anywhere alike give none.

    Parameters
    ----------
    estimate : Estimate
        The result of ``estimate_noise``. Of votes, their majority is searched.
    columns : DataFrame, default=None
        Each row's categories, numbers and dates.
    texts : sequence of str, default=None
        Each row's text.
    Y : LabelsLike, default=None
        The labels as they were drawn, if checked rows were fixed since.

    Returns
    -------
    DataFrame
        column and value; the given and the true tag, each None if there is no single one; the slice's rows;
        about how many have that error (wrong_rows); the errors among the rows that tested it
        (confirming_rows); the adjusted p_value; and a sentence that says it. Most wrong rows come first.

    Examples
    --------
    >>> from noisyml import estimate_noise
    >>> from noisyml.data import make_tickets
    >>> from noisyml.features import Featurizer
    >>> tickets = make_tickets(1500, random_state=0)
    >>> X = Featurizer().fit_transform(tickets[["text"]])
    >>> checked = tickets["true_topic"].where(tickets.index < 200)
    >>> estimate = estimate_noise(X, tickets["topic"], "classes", Y_verified=checked, random_state=0)
    >>> sorted(find_slices(estimate, texts=tickets["text"].tolist())["value"])
    ['postage', 'refund']
    """
    texts = texts.fillna("").tolist() if isinstance(texts, pd.Series) else texts
    cells = Cells(estimate, None if isinstance(Y, Votes) else Y)
    for name, given in (("columns", columns), ("texts", texts)):
        if given is not None and len(given) != estimate.n_rows:
            raise ValueError(f"{name} has {len(given):,} rows, but the estimate has {estimate.n_rows:,}.")
    lines = [] if cells.sample is None else list(_Search(cells, columns, texts).lines())
    return pd.DataFrame(lines, columns=COLUMNS).sort_values("wrong_rows", ascending=False, ignore_index=True)


class _Search:
    """Looks at the sampled rows, and an even share of the others that they stand for.

    A *kind* of error is a class that is given wrongly; or a tag that is given wrongly, or one that is missed.
    """

    def __init__(self, cells: Cells, columns: pd.DataFrame | None, texts: Texts | None) -> None:
        sample, labels, self.cells = cells.sample, cells.labels, cells
        assert sample is not None
        self.sample, covered = sample, np.flatnonzero(sample.population.any(axis=1))
        self.rows = np.union1d(covered[fit_rows(len(covered))], sample.rows)
        self.scale, self.drawn = len(covered) / len(self.rows), self.rows.searchsorted(sample.rows)
        given, known = labels.values[sample.rows], sample.population[self.rows]
        added, missed = (sample.weights * (given == side) * (sample.true != side) for side in (1, 0))
        self.weights = sample.weights.max(axis=1)
        self.errors = added > 0 if cells.estimate.is_one_class else np.hstack([added, missed]) > 0
        self.exposure = self._exposure(sample.true * (sample.weights > 0), sample.weights > 0)
        # A plan seldom draws the rows that look right, so the model has to say how many a slice holds.
        is_planned = np.ptp(self.weights) > 1e-6 * self.weights.max()
        self.modelled = self._exposure(cells.predicted[self.rows] * known, known) if is_planned else None
        shown = pd.DataFrame(index=self.rows) if columns is None else pd.DataFrame(columns).iloc[self.rows]
        self.conditions, self.meets = conditions(
            shown,
            None if texts is None else [texts[row] for row in self.rows],
            self.drawn[self.errors.any(axis=1)],
        )

    def _exposure(self, true: Array, known: Array) -> Array:
        """Rows × (kinds, then ANY): how open each row is to the error, as a share of the most that one is."""
        sample, n_tags = self.sample, true.shape[1]
        states, drawn = np.hstack([known - true, true]), np.hstack([1 - sample.true, sample.true])
        drawn = drawn * np.tile(sample.weights, 2)
        if self.cells.estimate.is_one_class:
            rates = drawn[:, n_tags:].T @ self.errors / drawn[:, n_tags:].sum(axis=0).clip(1)[:, None]
            rates = np.column_stack([rates, rates.sum(axis=1)])
            return np.asarray(true @ (rates / rates.max(axis=0).clip(1e-9)))
        rates = (drawn * self.errors).sum(axis=0) / drawn.sum(axis=0).clip(1)
        return np.column_stack([states, states @ rates / ((drawn > 0) @ rates).max().clip(1e-9)])

    def lines(self) -> Iterator[dict[str, Any]]:
        if not self.conditions:
            return
        is_first = np.random.default_rng(0).permutation(len(self.drawn)) % 2 == 0
        picks = [(pick, ~half) for half in (is_first, ~is_first) for pick in self._picks(half)]
        found = [self._tested(*pick, other, len(picks)) for pick, other in picks]
        confirmed = [one for one in found if one.p_value <= 1 - self.cells.estimate.level]
        everywhere = np.ones(len(self.drawn), dtype=bool)
        confirmed.sort(
            key=lambda one: (self._tested(one.condition, one.kind, everywhere, 1).p_value, one.p_value)
        )
        explained = np.zeros(self.errors.shape, dtype=bool)
        for one in confirmed:
            if explained[own := self._errors_in(one.condition, one.kind)].mean() <= MOST_OVERLAP:
                explained |= own
                yield self._line(one, own)

    def _rows_of(self, condition: int) -> Array:
        return np.asarray(self.meets[:, [condition]].toarray()[:, 0] > 0)

    def _errors_in(self, condition: int, kind: int) -> Array:
        """Sampled rows × kinds."""
        is_of_kind = (np.arange(self.errors.shape[1]) == kind) | (kind == ANY)
        return np.asarray(self.errors & self._rows_of(condition)[self.drawn, None] & is_of_kind)

    def _picks(self, half: Array) -> Iterator[tuple[int, int]]:
        """The best condition and kind, then the best for the errors that are left, and so on."""
        is_left = half.copy()
        for _ in range(MOST_PICKS):
            kinds = [*np.flatnonzero(self.errors[is_left].sum(axis=0) >= 2), ANY]
            p_values = self._p_values(self.meets, is_left, kinds)
            condition, at = map(int, np.unravel_index(p_values.argmin(), p_values.shape))
            if p_values[condition, at] > WORTH_TESTING:
                return
            yield condition, kinds[at]
            is_left &= ~self._errors_in(condition, kinds[at]).any(axis=1)

    def _tested(self, condition: int, kind: int, half: Array, n_tests: int) -> _Finding:
        p_value = self._p_values(self.meets[:, [condition]], half, [kind]).item()
        n_confirming = int(self._errors_in(condition, kind)[half].any(axis=1).sum())
        return _Finding(condition, kind, min(n_tests * p_value, 1.0), n_confirming)

    def _p_values(self, meets: sparse.csc_array, among: Array, kinds: list[int]) -> Array:
        """Conditions × kinds: Fisher's test ``among`` some sampled rows, weighted in units of an error."""
        weights, inside = (self.weights * among)[:, None], meets[self.drawn].T
        errors = np.column_stack([self.errors, self.errors.any(axis=1)])[:, kinds] * among[:, None]

        def by_side(values: Array) -> Array:
            return np.array([own := inside @ values, values.sum(axis=0) - own])

        counts, wrong = by_side(1.0 * errors), by_side(weights * errors)
        exposed = by_side(weights * np.maximum(self.exposure[:, kinds], errors))
        if self.modelled is not None:
            exposed[0] = np.maximum(
                exposed[0], self.scale * among.mean() * (meets.T @ self.modelled[:, kinds])
            )
        per_error = np.where(counts > 0, wrong / counts.clip(1), weights.sum() / max(among.sum(), 1))
        n_rows = np.maximum(np.round(exposed / per_error.clip(1e-9)), counts)
        tested, p_values = (
            (counts[0] >= 2) & (counts[0] * n_rows[1] > counts[1] * n_rows[0]),
            np.ones(counts.shape[1:]),
        )
        law = hypergeom(n_rows.sum(axis=0)[tested], counts.sum(axis=0)[tested], n_rows[0][tested])
        p_values[tested] = law.sf(counts[0][tested] - 1)
        return p_values

    def _line(self, finding: _Finding, errors: Array) -> dict[str, Any]:
        condition, rows = self.conditions[finding.condition], self.rows[self._rows_of(finding.condition)]
        by_kind = errors.sum(axis=0)
        kind = int(by_kind.argmax()) if by_kind.max() >= MOSTLY * errors.any(axis=1).sum() else ANY
        given, true, what = self._error_named(kind, errors[:, kind])
        n_wrong = round(self.scale * self._n_wrong(rows, kind))
        about = round(n_wrong, 2 - len(str(n_wrong)))
        unit = "labels" if kind == ANY and not self.cells.estimate.is_one_class else "rows"
        return {
            **{"column": condition.column, "value": condition.value, "given": given, "true": true},
            **{"rows": round(self.scale * len(rows)), "wrong_rows": n_wrong},
            **{"confirming_rows": finding.n_confirming, "p_value": finding.p_value},
            "sentence": f"Rows {condition.phrase} {what}: about {about:,} {unit}.",
        }

    def _error_named(self, kind: int, is_wrong: Array) -> tuple[object, object, str]:
        """The tag that is given wrongly, the one that is missed, and the words for that."""
        tags, sample = self.cells.labels.tags, self.sample
        if kind == ANY:
            return None, None, "have wrong labels more often than others"
        column, was_missed = kind % len(tags), kind >= len(tags)
        given, true = self.cells.labels.values[sample.rows[is_wrong]], sample.true[is_wrong]
        others = ((given > true) if was_missed else (given < true)).mean(axis=0)
        other = tags[int(others.argmax())] if others.max() >= MOSTLY else None
        added, missed = (other, tags[column]) if was_missed else (tags[column], other)
        if added is None:
            return None, missed, f"lack {quote(missed)} where they should have it"
        instead = "wrongly" if missed is None else f"in place of {quote(missed)}"
        return added, missed, f"are given {quote(added)} {instead}"

    def _n_wrong(self, rows: Array, kind: int) -> float:
        part = self.cells.of_labels(self.cells.labels)
        yes, total = part.answers.yes[rows], part.answers.total[rows]
        if kind != ANY:
            was_missed, column = divmod(kind, yes.shape[1])
            total = total * (yes != was_missed) * (np.arange(yes.shape[1]) == column)
        part = Part(rows, Answers(yes * total, total)).where(np.flatnonzero(total.any(axis=1)))
        found = self.cells.measure(part)
        return (
            found.share * part.n_labels
            if found.n_cells
            else float(part.wrong(self.cells.predicted[part.rows]).sum())
        )
