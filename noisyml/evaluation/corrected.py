"""A classifier's loss on the true labels, estimated from noisy ones."""

from importlib import import_module
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import norm

from noisyml.labels import Labels, LabelsLike, as_labels, check_rows, check_weights
from noisyml.losses import Loss, as_loss
from noisyml.losses.base import Array
from noisyml.noise import IFN, NoiseModel
from noisyml.noise.blocks import inverse_weights, settle_conflicts, tag_marginals


class CorrectedScore(float):
    """An unbiased estimate of a loss: a float with a ``standard_error``. For F1 the loss is 1 − F1.

    The error covers the sampling of the rows and of their noise, not a mistake in the noise model. Being
    unbiased, the estimate can leave [0, 1].

    Parameters
    ----------
    estimate : float
        The estimated loss.
    standard_error : float, default=0.0
        Its standard error.
    """

    standard_error: float

    def __new__(cls, estimate: float, standard_error: float = 0.0) -> Self:
        score = super().__new__(cls, estimate)
        score.standard_error = standard_error
        return score

    @property
    def estimate(self) -> float:
        return float(self)

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The normal interval.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        tuple of float
            The lower and the upper bound.
        """
        margin = float(norm.ppf((1 + level) / 2)) * self.standard_error
        return self - margin, self + margin

    def __repr__(self) -> str:
        return f"CorrectedScore(estimate={self.estimate:.6g}, standard_error={self.standard_error:.3g})"

    __str__ = float.__repr__


def corrected_score(
    Y_given: LabelsLike,
    Y_pred: LabelsLike,
    noise: NoiseModel | None,
    loss: str | Loss = "hamming",
    *,
    sample_weight: ArrayLike | None = None,
) -> CorrectedScore:
    """The ``loss`` of ``Y_pred`` on the true labels, of which ``Y_given`` is a copy with this ``noise``.

    Each row's loss is averaged over the true label sets with the signed weights C⁻¹[given], whose mean over
    the noise is the true set. ``noise=None`` takes the labels to be clean. Unknown cells are left out: cell
    by cell for the Hamming loss, and with their whole row for other losses.

    Parameters
    ----------
    Y_given : LabelsLike
        The noisy labels.
    Y_pred : LabelsLike
        The predicted tags.
    noise : NoiseModel or None
        The noise in the given labels.
    loss : {"hamming", "f1"} or Loss, default="hamming"
        The loss on the true labels.
    sample_weight : array-like of shape (n_rows,), default=None
        Each row's weight.

    Returns
    -------
    CorrectedScore
        A float with a ``standard_error``.

    Examples
    --------
    Half of the true tags are missed, so the one that is given stands for two:

    >>> float(corrected_score([[1], [0], [0], [0]], [[0]] * 4, IFN(0, 0.5)))
    0.5
    """
    noise = IFN(0.0, 0.0) if noise is None else getattr(noise, "noise", noise)
    labels = noise.read_labels(Y_given, "Y_given")
    predicted = as_labels(
        Y_pred, tags=labels.tags if labels.named else None, n_tags=labels.shape[1], name="Y_pred"
    )
    check_rows(predicted.to_frame() if predicted.index is not None else predicted.values, labels, "Y_pred")
    if predicted.shape != labels.shape or not predicted.complete:
        raise ValueError(
            f"Y_pred must be 0/1 of Y_given's shape {labels.shape}, but has shape {predicted.shape} or NaN."
        )
    losses, counts = _row_losses(labels, predicted, noise.for_tags(labels.tags), as_loss(loss))
    weights = check_weights(sample_weight, len(counts))
    if weights is not None:
        losses, counts = losses * weights, counts * weights
    if not counts.any():
        raise ValueError("Y_given has no row with enough known cells to score.")
    estimate, n_rows = losses.sum() / counts.sum(), np.count_nonzero(counts)
    variance = ((losses - estimate * counts) ** 2).sum() * n_rows / (n_rows - 1) if n_rows > 1 else np.inf
    return CorrectedScore(estimate, float(np.sqrt(variance) / counts.sum()))


def _row_losses(labels: Labels, predicted: Labels, noise: NoiseModel, loss: Loss) -> tuple[Array, Array]:
    """Each row's total loss, and how many cells, or rows, it is the total of."""
    blocks = noise.blocks
    loss = loss.for_data(blocks, labels)
    weights = inverse_weights(blocks, settle_conflicts(blocks, labels, name="Y_given"))
    known = np.empty(labels.shape, dtype=bool)
    for block, weight in zip(blocks, weights, strict=True):
        known[:, list(block.columns)] = weight.any(axis=1, keepdims=True)
    if loss.is_per_tag:
        true = tag_marginals(blocks, weights)
        return (loss.cell_losses(true, predicted.values) * known).sum(axis=1), known.sum(axis=1)
    whole = np.asarray(known.all(axis=1))
    return loss.expected(blocks, weights, predicted.values) * whole, whole.astype(np.int64)


def f1_score(Y_true: LabelsLike, Y_pred: LabelsLike) -> float:
    """Example-based F1 on clean labels, where an empty prediction of an empty row scores 1.

    Parameters
    ----------
    Y_true : LabelsLike
        The true labels; NaN is an unknown cell.
    Y_pred : LabelsLike
        The predicted tags.

    Returns
    -------
    float
        Between 0 and 1.
    """
    return 1 - corrected_score(Y_true, Y_pred, None, "f1")


def __getattr__(name: str) -> object:
    """The scorer's earlier path, for programs and their pickles."""
    if name not in ("corrected_scorer", "_Scorer"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("noisyml.evaluation.scorer"), name)
