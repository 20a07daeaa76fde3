"""A classifier's loss on the true labels, estimated from noisy ones."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import norm

from noisyml._base.docstrings import shares_parameters
from noisyml._base.types import Array
from noisyml.evaluation.counts import TagCounts, tag_scores
from noisyml.evaluation.measured import measured_loss
from noisyml.evaluation.scored import Scored, read_predictions
from noisyml.labels import Labels, LabelsLike, Votes, as_labels
from noisyml.labels.plan import Sampling
from noisyml.losses import Loss, as_loss
from noisyml.losses.counted import MACRO_F1, is_counted
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import corrected_labels, inverse_weights

_CLEAN_ENTRIES = """
Y_true : LabelsLike
    The true labels; NaN is an unknown cell.
Y_pred : LabelsLike
    The predicted tags.

Returns
-------
float
    Between 0 and 1.
"""


class CorrectedScore(float):
    """An unbiased estimate of a loss: a float with a ``standard_error``. For F1 the loss is 1 − F1.

    The error covers the sampling of the rows and of their noise, not a mistake in the noise model. Being
    unbiased, the estimate can leave [0, 1]. Macro and micro F1 are ratios of unbiased counts, and so have a
    bias that fades as the counts grow.

    Parameters
    ----------
    estimate : float
        The estimated loss.
    standard_error : float, default=0.0
        Its standard error.
    assumes : str, default=""
        What must be true for the estimate to hold, as a sentence.
    """

    standard_error: float
    assumes: str = ""

    def __new__(cls, estimate: float, standard_error: float = 0.0, assumes: str = "") -> Self:
        score = super().__new__(cls, estimate)
        score.standard_error, score.assumes = standard_error, assumes
        return score

    @property
    def estimate(self) -> float:
        return float(self)

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The lower and the upper bound of the normal interval.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level.
        """
        margin = float(norm.ppf((1 + level) / 2)) * self.standard_error
        return self - margin, self + margin

    def __repr__(self) -> str:
        assumes = f", assumes={self.assumes!r}" if self.assumes else ""
        return (
            f"CorrectedScore(estimate={self.estimate:.6g}, standard_error={self.standard_error:.3g}{assumes})"
        )

    __str__ = float.__repr__


@shares_parameters(tag_scores.__doc__)
def corrected_score(
    Y_given: LabelsLike | Votes,
    Y_pred: LabelsLike,
    noise: NoiseModel | None = None,
    loss: str | Loss = "hamming",
    *,
    sample_weight: ArrayLike | None = None,
    Y_verified: LabelsLike | None = None,
    verified_sampling: Sampling = "random",
) -> CorrectedScore:
    """The ``loss`` of ``Y_pred`` on the true labels, of which ``Y_given`` is a noisy copy.

    With ``Y_verified``, it is measured on those rows and made more precise by all the others. That needs no
    noise model, and holds for errors of any kind.

    Otherwise each row's loss is averaged over the true label sets with the signed weights C⁻¹[given], whose
    mean over the ``noise`` is the true set. That holds for slips, and not for close calls. ``noise=None``
    takes the labels to be clean. Unknown cells are left out: cell by cell for the Hamming loss and for macro
    and micro F1, and with their whole row for other losses.

    Parameters
    ----------
    loss : {"hamming", "f1", "macro_f1", "micro_f1"} or Loss, default="hamming"
        The loss on the true labels. "f1" is the mean over the rows. In "macro_f1", the mean over the tags, a
        tag that is neither true nor predicted has an F1 of 0, as in scikit-learn.
    verified_sampling : {"random", "selected"} or ReviewPlan, default="random"
        How those were chosen. Selected cells measure nothing: without ``noise`` they only replace their
        labels.

    Returns
    -------
    CorrectedScore
        A float with a ``standard_error``, which says what it ``assumes``.

    Examples
    --------
    Half of the true tags are missed, so the one that is given stands for two:

    >>> from noisyml import IFN
    >>> float(corrected_score([[1], [0], [0], [0]], [[0]] * 4, IFN(0, 0.5)))
    0.5
    """
    scored = Scored.read(Y_given, Y_pred, noise, sample_weight, Y_verified, verified_sampling)
    if not is_counted(loss):
        return mean_loss(scored, as_loss(loss))
    counts = TagCounts.of(scored)
    f1, error = counts.macro_f1() if loss == MACRO_F1 else counts.micro_f1()
    return CorrectedScore(1 - f1, error, scored.assumes)


def mean_loss(scored: Scored, loss: Loss) -> CorrectedScore:
    """``corrected_score`` for a loss of each row."""
    labels, predicted, noise, weights = scored.labels, scored.predicted, scored.noise, scored.weights
    if scored.sample is not None:
        return CorrectedScore(*measured_loss(scored.sample, noise, loss, weights), scored.assumes)
    if scored.votes is None:
        losses, counts = _row_losses(labels, predicted, noise, loss)
    else:  # a row counts once, however many votes it has
        (rows, votes), n_rows = scored.votes, labels.shape[0]
        n_votes = np.maximum(np.bincount(rows, minlength=n_rows), 1)
        by_vote = _row_losses(votes, predicted.take(rows), noise, loss)
        losses, counts = (np.bincount(rows, part, n_rows) / n_votes for part in by_vote)
    if weights is not None:
        losses, counts = losses * weights, counts * weights
    if not counts.any():
        raise ValueError("Y_given has no row with enough known cells to score.")
    estimate, n_rows = losses.sum() / counts.sum(), int(np.count_nonzero(counts))
    variance = ((losses - estimate * counts) ** 2).sum() * n_rows / (n_rows - 1) if n_rows > 1 else np.inf
    return CorrectedScore(estimate, float(np.sqrt(variance) / counts.sum()), scored.assumes)


def _row_losses(labels: Labels, predicted: Labels, noise: NoiseModel, loss: Loss) -> tuple[Array, Array]:
    """Each row's total loss, and how many cells, or rows, it is the total of."""
    blocks = noise.blocks
    loss = loss.for_data(blocks, labels)
    true, known = corrected_labels(blocks, labels)
    if loss.is_per_tag:
        return (loss.cell_losses(true, predicted.values) * known).sum(axis=1), known.sum(axis=1)
    weights, whole = inverse_weights(blocks, labels), np.asarray(known.all(axis=1))
    return loss.expected(blocks, weights, predicted.values) * whole, whole.astype(np.int64)


@shares_parameters(_CLEAN_ENTRIES)
def f1_score(Y_true: LabelsLike, Y_pred: LabelsLike) -> float:
    """Example-based F1 on clean labels, where an empty prediction of an empty row scores 1."""
    return 1 - corrected_score(Y_true, Y_pred, None, "f1")


@shares_parameters(_CLEAN_ENTRIES)
def hamming_loss(Y_true: LabelsLike, Y_pred: LabelsLike) -> float:
    """The share of known cells that the 0/1 prediction gets wrong, on clean labels."""
    labels = as_labels(Y_true, name="Y_true")
    wrong = (labels.values != read_predictions(Y_pred, labels).values)[labels.known]
    return float(wrong.mean()) if wrong.size else np.nan
