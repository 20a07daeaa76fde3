"""What a prediction is judged by, and how to make the best one."""

from typing import TypeAlias

from noisyml.losses.base import Loss
from noisyml.losses.counted import is_counted
from noisyml.losses.f1 import F1
from noisyml.losses.hamming import Hamming
from noisyml.losses.listed import LowRankLoss, MatrixLoss

__all__ = ["F1", "Hamming", "Loss", "LowRankLoss", "MatrixLoss", "as_loss"]

LossLike: TypeAlias = str | Loss


def as_loss(loss: LossLike) -> Loss:
    """The loss object for ``"hamming"`` or ``"f1"``; a loss object is returned as it is.

    Parameters
    ----------
    loss : {"hamming", "f1"} or Loss
        A loss or its name.

    Returns
    -------
    Loss
        The loss object.
    """
    if isinstance(loss, Loss):
        return loss
    if loss == "hamming":
        return Hamming()
    if loss == "f1":
        return F1()
    if is_counted(loss):
        raise ValueError(
            f"{loss!r} is no loss of a single row, which is needed here. NoisyClassifier(loss={loss!r}) "
            "trains for it, and corrected_score measures it."
        )
    raise ValueError(
        f"loss must be 'hamming', 'f1' or a loss object from noisyml.losses, not {loss!r}. NoisyClassifier "
        "and corrected_score also take 'macro_f1' and 'micro_f1'."
    )
