"""The corrected losses and their decoders, for a user's own PyTorch training loop.

criterion = ForwardLoss(estimate.noise)
network = nn.Linear(n_features, criterion.n_outputs)
criterion(network(x), y).backward()
tags = criterion.decoder(network(x))
"""

import torch
from torch import Tensor, nn

from noisyml.correction.base import open_probabilities
from noisyml.correction.ccmn import UnbiasedCoding, is_ranking
from noisyml.correction.coding import Coding, Supervision
from noisyml.correction.forward import ForwardCoding
from noisyml.correction.ncefp import SizeCoding
from noisyml.correction.ncoc import OutputCoding
from noisyml.correction.targets import flip_rates
from noisyml.cpe.training import row_losses
from noisyml.labels import LabelsLike, as_labels, as_verified
from noisyml.losses import F1, Hamming, Loss, as_loss
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import settle_conflicts


class Decoder(nn.Module):
    """From a network's logits to 0/1 tags, rows × tags. Each loss module has its own as ``decoder``.

    Parameters
    ----------
    coding : Coding
        Says what the logits stand for.
    """

    def __init__(self, coding: Coding) -> None:
        super().__init__()
        self.coding = coding

    def forward(self, logits: Tensor) -> Tensor:
        """Choose each row's label set of least expected loss.

        Parameters
        ----------
        logits : Tensor of shape (n_rows, n_outputs)
            The network's outputs.

        Returns
        -------
        Tensor of shape (n_rows, n_tags)
            1 for a predicted tag, else 0.
        """
        _check_width(logits, self.coding)
        return torch.from_numpy(self.coding.decode(logits)).to(logits.device, torch.int64)

    def probabilities(self, logits: Tensor) -> Tensor:
        """Each tag's P(true = 1 | x).

        Parameters
        ----------
        logits : Tensor of shape (n_rows, n_outputs)
            The network's outputs.

        Returns
        -------
        Tensor of shape (n_rows, n_tags)
            Strictly between 0 and 1.
        """
        _check_width(logits, self.coding)
        if not self.coding.has_marginals:
            raise ValueError("This loss does not determine the tags' probabilities.")
        return torch.from_numpy(open_probabilities(self.coding.marginals(logits))).to(
            logits.device, torch.float32
        )


class _CorrectedLoss(nn.Module):
    """The mean over rows of the surrogate loss, which is a sum over tags or statistics."""

    def __init__(self, coding: Coding) -> None:
        super().__init__()
        self.coding, self.decoder, self.n_outputs = coding, Decoder(coding), _width(coding)

    def forward(self, logits: Tensor, given: Tensor, verified: Tensor | None = None) -> Tensor:
        """The corrected loss of a batch. Its targets are built on the CPU.

        Parameters
        ----------
        logits : Tensor of shape (n_rows, n_outputs)
            The network's outputs.
        given : Tensor of shape (n_rows, n_tags)
            The given labels: 0, 1, or NaN for an unknown cell.
        verified : Tensor of shape (n_rows, n_tags), default=None
            True labels, and NaN where nobody checked.

        Returns
        -------
        Tensor
            The loss, as a scalar.
        """
        _check_width(logits, self.coding)
        noise = self.coding.noise
        if tuple(given.shape) != (len(logits), noise.n_tags):
            raise ValueError(
                f"The labels must have shape {(len(logits), noise.n_tags)}, not {tuple(given.shape)}."
            )
        labels = settle_conflicts(noise.blocks, as_labels(given, form="matrix"))
        checked = None if verified is None else settle_conflicts(noise.blocks, as_verified(verified, labels))
        objectives = self.coding.objectives(Supervision(noise, labels, checked, logits.device))
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        return row_losses(logits, objectives, torch.arange(len(logits), device=logits.device)).mean()


def _width(coding: Coding) -> int:
    return sum(width * heads for width, heads in coding.shapes)


def _check_width(logits: Tensor, coding: Coding) -> None:
    if logits.ndim != 2 or logits.shape[1] != _width(coding):
        raise ValueError(
            f"The logits must be rows × {_width(coding)} (n_outputs), not {tuple(logits.shape)}."
        )


def _training_labels(noise: NoiseModel, Y: LabelsLike, loss: Loss) -> tuple[Supervision, Loss]:
    labels = noise.read_labels(Y)
    noise = noise.for_tags(labels.tags)
    supervision = Supervision(noise, settle_conflicts(noise.blocks, labels), None, torch.device("cpu"))
    return supervision, loss.for_data(noise.blocks, labels)


class ForwardLoss(_CorrectedLoss):
    """The likelihood of the given labels. Under IFN it replaces ``BCEWithLogitsLoss``: one logit per tag.

    ``loss`` only sets the decoder. An IFN with scalar rates needs ``n_tags``.

    Parameters
    ----------
    noise : NoiseModel
        The noise to correct for.
    loss : {"hamming", "f1"} or Loss, default="hamming"
        The loss on the true labels.
    n_tags : int, default=None
        The number of tags, for an IFN with scalar rates.
    """

    def __init__(self, noise: NoiseModel, loss: str | Loss = "hamming", *, n_tags: int | None = None) -> None:
        super().__init__(
            ForwardCoding(noise if n_tags is None else noise.for_tags(range(n_tags)), as_loss(loss))
        )


class CCMNLoss(_CorrectedLoss):
    """CCMN's unbiased "hamming" or "ranking" surrogate under IFN. It is unbounded below: stop early.

    Parameters
    ----------
    noise : NoiseModel
        The noise to correct for.
    loss : {"hamming", "ranking"}, default="hamming"
        Which surrogate.
    n_tags : int, default=None
        The number of tags, for an IFN with scalar rates.
    """

    def __init__(self, noise: NoiseModel, loss: str = "hamming", *, n_tags: int | None = None) -> None:
        noise = noise if n_tags is None else noise.for_tags(range(n_tags))
        flip_rates(noise, "CCMN")
        super().__init__(UnbiasedCoding(noise, Hamming(), is_ranking(loss)))


class NCOCLoss(_CorrectedLoss):
    """NCOC's surrogate. The training labels ``Y`` set the targets' scale, and for F1 the largest size.

    Parameters
    ----------
    noise : NoiseModel
        The noise to correct for.
    Y : LabelsLike
        The given labels of the training rows.
    loss : {"hamming", "f1"} or Loss, default="hamming"
        The loss on the true labels.
    """

    def __init__(self, noise: NoiseModel, Y: LabelsLike, loss: str | Loss = "hamming") -> None:
        super().__init__(OutputCoding.fit(*_training_labels(noise, Y, as_loss(loss))))


class NCEFPLoss(_CorrectedLoss):
    """NCEFP's surrogate for F1. The training labels ``Y`` set the targets' scale and the largest size.

    Parameters
    ----------
    noise : NoiseModel
        The noise to correct for.
    Y : LabelsLike
        The given labels of the training rows.
    """

    def __init__(self, noise: NoiseModel, Y: LabelsLike) -> None:
        super().__init__(SizeCoding.fit(*_training_labels(noise, Y, F1())))
