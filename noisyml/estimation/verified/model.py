"""Learning from verified rows where the errors are.

One logistic regression for all tags corrects the logit of the class-conditional posterior. Its priors'
variances are learned too, so where errors do fall on any row alike the correction shrinks to nothing.
"""

from dataclasses import dataclass

import numpy as np

from noisyml.estimation.stacking import gather, related_tags, to_logits
from noisyml.estimation.verified.regression import Cells, Prior, fit_shared
from noisyml.labels import Labels
from noisyml.losses.base import Array, row_chunks

# Unless a reason is given, these values are judgements, settled in simulations and on three sets of real
# votes.
LARGEST_LOGIT = 9.0  # inputs are cut here, so that a few extreme cells do not steer the fit
FIRST_DEVIATION = 0.3  # the first guess at every coefficient's prior deviation
MOST_CELLS = 300_000  # about this many verified cells are fitted on; all of them measure the rates
FEWEST_FIT_ROWS = 200  # but with very many tags, no fewer rows than this
CELL_INPUTS = 64  # about how many numbers a cell takes while its probability is computed


@dataclass(frozen=True)
class _Known:
    """All that is known of every cell. Arrays are rows × tags; ``related`` is tags × related tags."""

    start: Array
    proba: Array
    from_context: Array
    mean_logit: Array
    mean_size: float
    related: Array

    def cells(self, labels: Labels, rows: slice | Array) -> Cells:
        start, logit, context = (
            to_logits(part[rows]).clip(-LARGEST_LOGIT, LARGEST_LOGIT)
            for part in (self.start, self.proba, self.from_context)
        )
        on, proba = labels.values[rows].astype(np.float32), self.proba[rows]
        off, residuals = labels.known[rows] - on, (on - proba) * labels.known[rows]
        standard, by_other_tags = (logit - self.mean_logit) / 2, context - logit
        evidence = [
            np.ones_like(logit),
            standard,
            by_other_tags,
            np.broadcast_to(self.mean_logit - self.mean_logit.mean(), logit.shape),
            _of_other_tags(residuals),  # a careless or an eager labeller errs on the whole row
            _of_other_tags(on) == 0,
            _of_other_tags(proba) - self.mean_size,
        ]
        shared = [start / 2, *(side * part for side in (on, off) for part in evidence)]
        own = np.stack([on.T, off.T, standard.T, by_other_tags.T], axis=2)
        others = gather(residuals, self.related)  # they show which tag tends to be given for which
        own = np.concatenate([own, others * on.T[:, :, None], others * off.T[:, :, None]], axis=2)
        return Cells(start.T, np.stack([part.T for part in shared], axis=2), own)


def _of_other_tags(values: Array) -> Array:
    """Each cell's sum over the other tags of its row, on a scale that does not grow with very many tags."""
    return (values.sum(axis=1, keepdims=True) - values) / max(1, np.sqrt(values.shape[1] / 16))


def learn_errors(
    true: Array, labels: Labels, proba: Array, from_context: Array, sample: Labels, sampled_as: Labels
) -> None:
    """Replace the class-conditional posterior ``true`` by the learned one, in place.

    ``proba`` is P(given = 1) from the features, and ``from_context`` from the row's other labels too.
    ``sample`` holds the verified cells; each of them is predicted as if it had not been verified. Cells that
    differ from ``sampled_as``, the labels at the time, were fixed since and are not learned from.
    """
    rows = np.flatnonzero(sample.known.any(axis=1))
    rows = rows[:: max(1, len(rows) // max(FEWEST_FIT_ROWS, MOST_CELLS // labels.shape[1]))]
    some = slice(None, None, max(1, labels.shape[0] * labels.shape[1] // (8 * MOST_CELLS)))
    residuals = ((labels.values[some] - proba[some]) * labels.known[some]).astype(np.float32)
    frequencies = (labels.values.sum(axis=0) + 0.5) / (labels.known.sum(axis=0) + 1)
    related = related_tags(residuals, residuals, frequencies, np.arange(labels.shape[1]))
    size = float(_of_other_tags(proba[some]).mean())
    known = _Known(true, proba, from_context, to_logits(frequencies), size, related)

    cells, values = known.cells(labels, rows), sample.values[rows].T
    weights = (sample.known[rows] & (labels.values[rows] == sampled_as.values[rows])).T.astype(np.float64)
    shared_kinds = np.minimum(np.arange(cells.shared.shape[2]), 1)
    own_kinds = np.array([0, 0, 1, 2] + [3] * (2 * related.shape[1]))
    priors = (Prior(np.full(len(kinds), FIRST_DEVIATION), kinds) for kinds in (shared_kinds, own_kinds))
    fit = fit_shared(cells, values, weights, *priors)
    for part in row_chunks(labels.shape[0], CELL_INPUTS * labels.shape[1]):
        true[part] = fit.probabilities(known.cells(labels, part)).T
    true[rows] = fit.probabilities(cells, values, weights).T
