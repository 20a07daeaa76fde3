"""A second model for each tag, on the out-of-fold probabilities of that tag and of a few related ones.

It gives the logit of the true tag, and is fitted through the tag's noise. It starts from Bayes' rule's own
(p − a) / (1 − a − b), and adds what that leaves out: a classifier that was fitted to noisy labels is too
unsure, and each tag's classifier knows nothing of the others.
"""

from dataclasses import dataclass

import numpy as np

from noisyml._base.state import Storable
from noisyml._base.threads import map_in_threads
from noisyml._base.types import Array
from noisyml._stats.regression import Inputs, to_logits
from noisyml.estimation.related import gather, related_tags, spread
from noisyml.estimation.tags.bayes import undone_logits
from noisyml.losses.base import row_chunks

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
N_OWN_INPUTS = 3  # a constant, the standardised logit, and the logit with the noise undone
PROBA_SCALE = 4  # a probability times this changes as fast as its logit does at 1/2
LEAST_SPREAD = 0.05  # is added to a logit's standard deviation, which may be 0


@dataclass(frozen=True, eq=False)
class Stack(Storable):
    """The second model. Its arrays have one entry for each tag, or one line.

    Attributes
    ----------
    false_positive, false_negative : ndarray
        The rates that it is fitted through.
    mean_proba, mean_logit, logit_spread : ndarray
        They centre and scale the inputs.
    related : ndarray of int
        The other tags whose probabilities are inputs; -1 for none.
    coefficients : ndarray
        For the tag's own inputs, and then for the related tags.
    """

    false_positive: Array
    false_negative: Array
    mean_proba: Array
    mean_logit: Array
    logit_spread: Array
    related: Array
    coefficients: Array

    @classmethod
    def unfitted(cls, proba: Array, a: Array, b: Array, targets: Array, weights: Array) -> "Stack":
        """The model with its inputs chosen for these ``targets`` (rows × tags), and all coefficients 0."""
        logits, mean = to_logits(proba), proba.mean(axis=0)
        residuals = (targets - proba) * weights
        residuals -= residuals.mean(axis=0)
        related = related_tags(residuals, proba - mean, mean, np.arange(len(mean)))
        rates = a.astype(np.float32), b.astype(np.float32)
        zeros = np.zeros((len(mean), N_OWN_INPUTS + related.shape[1]))
        return cls(*rates, mean, logits.mean(axis=0), logits.std(axis=0) + LEAST_SPREAD, related, zeros)

    def centred(self, proba: Array) -> Array:
        """The probabilities as other tags see them."""
        return PROBA_SCALE * (proba - self.mean_proba)

    def _own_inputs(self, proba: Array, tags: slice | Array) -> tuple[Array, Array]:
        logits, a, b = to_logits(proba[:, tags]), self.false_positive[tags], self.false_negative[tags]
        undone = np.where(a + b > 0, undone_logits(proba[:, tags], a, b), logits)
        return (logits - self.mean_logit[tags]) / self.logit_spread[tags], undone

    def inputs(self, proba: Array, centred: Array, tags: slice | Array, *more: Array) -> Inputs:
        """The regression's inputs for some ``tags``, followed by any ``more`` (tags × rows × inputs)."""
        standard, undone = self._own_inputs(proba, tags)
        own = np.stack([np.ones_like(standard.T), standard.T, undone.T], axis=1, dtype=np.float32)
        others = (part.mT for part in (gather(centred, self.related[tags]), *more))
        return Inputs.unshared(undone.T, np.concatenate([own, *others], axis=1).mT)

    def logits(self, proba: Array) -> Array:
        """Rows × tags logits of the true tags."""
        logits, (constant, by_standard, by_undone) = np.empty_like(proba), self.coefficients.T[:N_OWN_INPUTS]

        def fill(rows: slice) -> None:
            standard, undone = self._own_inputs(proba[rows], slice(None))
            others = spread(self.centred(proba[rows]), self.related, self.coefficients[:, N_OWN_INPUTS:])
            logits[rows] = constant + by_standard * standard + (1 + by_undone) * undone + others

        map_in_threads(fill, row_chunks(len(proba), 8 * proba.shape[1]))
        return logits
