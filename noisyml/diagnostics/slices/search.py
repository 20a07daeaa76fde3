"""Slices that nobody named: the few words, categories or ranges where wrong labels gather.

Slips fall on the rows of a true class or tag alike. So the model of the truth says which share of each kind
of error a slice would get by chance, and the verified rows show which share it has. The verified rows are
split in two. Each half picks a few slices, and the other half tests them.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betainc

from noisyml._base.types import Array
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
LEAST_LIFT = 1.5  # a slice must have this many times the odds of an error, since no model is exactly right
ANY = -1  # the kind that stands for every error


class _Finding(NamedTuple):
    condition: int
    kind: int
    p_value: float
    n_confirming: int


def find_slices(
    estimate: Estimate,
    columns: pd.DataFrame | None = None,
    texts: Sequence[str] | None = None,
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

    def __init__(self, cells: Cells, columns: pd.DataFrame | None, texts: Sequence[str] | None) -> None:
        sample, labels, self.cells = cells.sample, cells.labels, cells
        assert sample is not None
        self.sample, covered = sample, np.flatnonzero(sample.population.any(axis=1))
        self.rows = np.union1d(covered[fit_rows(len(covered))], sample.rows)
        self.scale, self.drawn = len(covered) / len(self.rows), self.rows.searchsorted(sample.rows)
        given, known = labels.values[sample.rows], sample.population[self.rows]
        added, missed = (sample.weights * (given == side) * (sample.true != side) for side in (1, 0))
        true = cells.predicted[self.rows] * known
        if cells.estimate.is_one_class:
            self.errors, self.exposure = (
                added,
                true @ ((missed > 0).T @ added / true.sum(axis=0).clip(1)[:, None]),
            )
        else:
            self.errors, self.exposure = np.hstack([added, missed]), np.hstack([known - true, true])
        self.exposure = self.exposure / self.exposure.sum(axis=0).clip(1e-9)
        shown = pd.DataFrame(index=self.rows) if columns is None else pd.DataFrame(columns).iloc[self.rows]
        self.conditions, self.meets = conditions(
            shown,
            None if texts is None else [texts[row] for row in self.rows],
            self.drawn[self.errors.any(axis=1)],
        )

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
        return np.asarray((self.errors > 0) & self._rows_of(condition)[self.drawn, None] & is_of_kind)

    def _picks(self, half: Array) -> Iterator[tuple[int, int]]:
        """The best condition and kind, then the best for the errors that are left, and so on."""
        errors, exposure = self.errors * half[:, None], self.exposure.copy()
        for _ in range(MOST_PICKS):
            kinds = [*np.flatnonzero((errors > 0).sum(axis=0) >= 2), ANY]
            p_values = _p_values(self.meets, self.drawn, errors, exposure, kinds)
            condition, at = map(int, np.unravel_index(p_values.argmin(), p_values.shape))
            if p_values[condition, at] > WORTH_TESTING:
                return
            yield condition, kinds[at]
            errors = errors * ~self._errors_in(condition, kinds[at])
            exposure[self._rows_of(condition), slice(None) if kinds[at] == ANY else kinds[at]] = 0

    def _tested(self, condition: int, kind: int, half: Array, n_tests: int) -> _Finding:
        errors = self.errors * half[:, None]
        p_value = _p_values(self.meets[:, [condition]], self.drawn, errors, self.exposure, [kind]).item()
        n_confirming = int(self._errors_in(condition, kind)[half].any(axis=1).sum())
        return _Finding(condition, kind, min(n_tests * p_value, 1.0), n_confirming)

    def _line(self, finding: _Finding, errors: Array) -> dict[str, Any]:
        condition, rows = self.conditions[finding.condition], self.rows[self._rows_of(finding.condition)]
        given, true, what = self._error_named(finding.kind, errors.any(axis=1))
        n_wrong = round(self.scale * self._n_wrong(rows, finding.kind))
        about = round(n_wrong, 2 - len(str(n_wrong)))
        unit = "labels" if finding.kind == ANY and not self.cells.estimate.is_one_class else "rows"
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
        part = Part(rows, Answers(yes * total, total)).where(total.any(axis=1))
        found = self.cells.measure(part)
        return (
            found.share * part.n_labels
            if found.n_cells
            else float(part.wrong(self.cells.predicted[part.rows]).sum())
        )


def _p_values(
    meets: sparse.csc_array, drawn: Array, errors: Array, exposure: Array, kinds: list[int]
) -> Array:
    """Conditions × kinds: the binomial chance that so many of the weighted ``errors`` meet a condition."""
    every = errors.sum(axis=1), exposure @ (errors.sum(axis=0) / exposure.sum(axis=0).clip(1e-9))
    weights, exposure = (
        np.column_stack([together if kind == ANY else by_kind[:, kind] for kind in kinds])
        for by_kind, together in zip((errors, exposure), every, strict=True)
    )
    by_chance = (meets.T @ exposure / exposure.sum(axis=0).clip(1e-9)).clip(1e-4, 1)
    by_chance = LEAST_LIFT * by_chance / (1 + (LEAST_LIFT - 1) * by_chance)
    per_weight = weights.sum(axis=0) / np.square(weights).sum(axis=0).clip(1e-9)  # as a plain count would be
    inside, n_errors = meets[drawn].T @ weights * per_weight, weights.sum(axis=0) * per_weight
    inside = np.minimum(inside, meets[drawn].T @ (weights > 0).astype(np.float32))
    return np.where(inside > 0, betainc(inside.clip(1e-9), (n_errors - inside).clip(0) + 1, by_chance), 1.0)
