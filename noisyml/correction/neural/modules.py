"""The corrected losses and their decoders, for a user's own PyTorch training loop.

criterion = ForwardLoss(estimate.noise)
network = nn.Linear(n_features, criterion.n_outputs)
criterion(network(x), y).backward()
tags = criterion.decoder(network(x))
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from noisyml._base.docstrings import shares_parameters
from noisyml.correction.base import open_probabilities
from noisyml.correction.ccmn import UnbiasedCoding, is_ranking
from noisyml.correction.coding import Coding
from noisyml.correction.likelihood import ForwardCoding
from noisyml.correction.ncefp import SizeCoding
from noisyml.correction.ncoc import OutputCoding
from noisyml.correction.neural.batch_targets import BatchTargets, CellTargets
from noisyml.correction.supervision import Supervision
from noisyml.correction.targets import flip_rates
from noisyml.cpe.neural.training import row_losses
from noisyml.labels import LabelsLike
from noisyml.losses import F1, Hamming, Loss, as_loss
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import settle_conflicts

TensorLike: TypeAlias = Tensor | ArrayLike
IGNORED_LABEL = -100  # what Hugging Face's collators and Trainer take for "no label"
_PARAMETERS = """
noise : NoiseModel
    The noise to correct for.
Y : LabelsLike
    The given labels of the training rows.
loss : {"hamming", "f1"} or Loss, default="hamming"
    The loss on the true labels.
n_tags : int, default=None
    The number of tags, for an IFN with scalar rates.
logits : Tensor or ndarray of shape (n_rows, n_outputs)
    The network's outputs.
"""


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

    @shares_parameters(_PARAMETERS)
    def forward(self, logits: TensorLike) -> Tensor:
        """Each row's label set of least expected loss, as rows × tags of 0 and 1."""
        _check_width(logits := torch.as_tensor(logits), self.coding)
        return torch.from_numpy(self.coding.decode(logits)).to(logits.device, torch.int64)

    @shares_parameters(_PARAMETERS)
    def probabilities(self, logits: TensorLike) -> Tensor:
        """Rows × tags: each tag's P(true = 1 | x), strictly between 0 and 1."""
        _check_width(logits := torch.as_tensor(logits), self.coding)
        if not self.coding.has_marginals:
            raise ValueError("This loss does not determine the tags' probabilities.")
        proba = open_probabilities(self.coding.marginals(logits) - 0.5)
        return torch.from_numpy(proba).to(logits.device, torch.float32)


class _CorrectedLoss(nn.Module):
    """The mean over rows of the surrogate loss, which is a sum over tags or statistics.

    It has no parameters or buffers. It follows the logits to their device, and computes in at least float32
    whatever their type, also under ``autocast``.
    """

    def __init__(self, coding: Coding, by_cell: bool = False) -> None:
        """``by_cell``: where tags flip independently, the j-th target depends on the j-th label alone."""
        super().__init__()
        self.coding, self.decoder, self.n_outputs = coding, Decoder(coding), _width(coding)
        by_cell = by_cell and coding.noise.flips_tags_independently
        self._targets = CellTargets(coding) if by_cell else BatchTargets(coding)

    def forward(
        self,
        logits: Tensor,
        given: TensorLike | None = None,
        verified: TensorLike | None = None,
        *,
        posterior: TensorLike | None = None,
    ) -> Tensor:
        """A batch's corrected loss, from its labels or its posterior: a mean over rows of a sum over tags.

        Parameters
        ----------
        logits : Tensor of shape (n_rows, n_outputs)
            The network's outputs.
        given : Tensor of shape (n_rows, n_tags), default=None
            The given labels: 0, 1, or NaN for an unknown cell, which adds no loss.
        verified : Tensor of shape (n_rows, n_tags), default=None
            True labels, and NaN where nobody checked.
        posterior : Tensor of shape (n_rows, n_tags), default=None
            P(true = 1) as soft targets, such as the batch's rows of ``estimate.posterior``, or NaN. They
            replace both kinds of label, and are not corrected again.
        """
        _check_width(logits, self.coding)
        if (given is None) == (posterior is None) or (posterior is not None and verified is not None):
            raise ValueError("Pass either the given labels, with any verified ones, or posterior=.")
        shape, device = (len(logits), self.coding.noise.n_tags), logits.device
        with torch.autocast(device.type, enabled=False):
            if given is None:
                objectives = self._targets.from_posterior(_batch(posterior, shape, "posterior"), device)
            else:
                checked = None if verified is None else _batch(verified, shape, "verified labels")
                objectives = self._targets.from_labels(_batch(given, shape, "labels"), checked, device)
            logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
            return row_losses(logits, objectives, torch.arange(len(logits), device=device)).mean()

    def for_trainer(self, *, posterior: bool = False) -> Callable[..., Tensor]:
        """This loss as the ``compute_loss_func`` of a Hugging Face ``Trainer``.

        It is a mean over rows and tags, as the model's own multi-label loss is, so learning rates carry over.
        With gradient accumulation or several devices, the mean is over the whole optimizer step. A label of
        −100 is unknown, as is NaN.

        Parameters
        ----------
        posterior : bool, default=False
            Whether the data set's ``labels`` are P(true = 1), and not the given labels.

        Returns
        -------
        callable
            Takes the model's outputs, the labels and ``num_items_in_batch``.
        """
        return partial(self._trainer_loss, "posterior" if posterior else "given")

    def _trainer_loss(
        self,
        kind: str,
        outputs: Mapping[str, Tensor] | tuple[Tensor, ...] | Tensor,
        labels: Tensor | None,
        num_items_in_batch: Tensor | int | None = None,
    ) -> Tensor:
        """The Trainer leaves all scaling to this function, and counts the step's labels that are not −100."""
        if labels is None:
            raise ValueError("The Trainer passed no labels. Name that column of the data set 'labels'.")
        if not isinstance(outputs, Tensor):
            outputs = outputs["logits"] if isinstance(outputs, Mapping) else outputs[0]
        ignored = labels == IGNORED_LABEL
        total = self(outputs, **{kind: labels.float().masked_fill(ignored, torch.nan)}) * len(outputs)
        n_cells = (~ignored).sum() if num_items_in_batch is None else torch.as_tensor(num_items_in_batch)
        # With several GPUs in one process, the Trainer repeats its count for each, and multiplies by their
        # number.
        return total / n_cells.sum().clamp(min=1)


def _batch(values: TensorLike | None, shape: tuple[int, int], name: str) -> Tensor:
    batch = values if isinstance(values, Tensor) else torch.tensor(np.asarray(values, dtype=np.float32))
    if batch.shape != shape:
        raise ValueError(f"The {name} must have shape {shape}, not {tuple(batch.shape)}.")
    return batch.to_dense()


def _width(coding: Coding) -> int:
    return sum(width * heads for width, heads in coding.shapes)


def _check_width(logits: Tensor, coding: Coding) -> None:
    width = _width(coding)
    if logits.shape[1:] != (width,):
        raise ValueError(f"The logits must be rows × {width} (n_outputs), not {tuple(logits.shape)}.")


def _training_labels(noise: NoiseModel, Y: LabelsLike, loss: Loss) -> tuple[Supervision, Loss]:
    labels = noise.read_labels(Y)
    noise = noise.for_tags(labels.tags)
    supervision = Supervision(noise, settle_conflicts(noise.blocks, labels), None, torch.device("cpu"))
    return supervision, loss.for_data(noise.blocks, labels)


@shares_parameters(_PARAMETERS)
class ForwardLoss(_CorrectedLoss):
    """The likelihood of the given labels. Under IFN it replaces ``BCEWithLogitsLoss``: one logit per tag.

    ``loss`` only sets the decoder.
    """

    def __init__(self, noise: NoiseModel, loss: str | Loss = "hamming", *, n_tags: int | None = None) -> None:
        noise = noise if n_tags is None else noise.for_tags(range(n_tags))
        in_order = all(block.columns == (index,) for index, block in enumerate(noise.blocks))
        super().__init__(ForwardCoding(noise, as_loss(loss)), by_cell=in_order)


@shares_parameters(_PARAMETERS)
class CCMNLoss(_CorrectedLoss):
    """CCMN's unbiased "hamming" or "ranking" surrogate under IFN. It is unbounded below: stop early.

    Parameters
    ----------
    loss : {"hamming", "ranking"}, default="hamming"
        Which surrogate.
    """

    def __init__(self, noise: NoiseModel, loss: str = "hamming", *, n_tags: int | None = None) -> None:
        noise = noise if n_tags is None else noise.for_tags(range(n_tags))
        flip_rates(noise, "CCMN")
        super().__init__(UnbiasedCoding(noise, Hamming(), is_ranking(loss)), by_cell=True)


@shares_parameters(_PARAMETERS)
class NCOCLoss(_CorrectedLoss):
    """NCOC's surrogate. The training labels ``Y`` set the targets' scale, and for F1 the largest size."""

    def __init__(self, noise: NoiseModel, Y: LabelsLike, loss: str | Loss = "hamming") -> None:
        coding = OutputCoding.fit(*_training_labels(noise, Y, as_loss(loss)))
        super().__init__(coding, by_cell=coding.loss.is_per_tag)


@shares_parameters(_PARAMETERS)
class NCEFPLoss(_CorrectedLoss):
    """NCEFP's surrogate for F1. The training labels ``Y`` set the targets' scale and the largest size."""

    def __init__(self, noise: NoiseModel, Y: LabelsLike) -> None:
        super().__init__(SizeCoding.fit(*_training_labels(noise, Y, F1())))
