"""A coding links a noise model and a loss to a CPE: labels become objectives, and logits predictions.

A decision rule has the last word on which tags those are.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from noisyml._base.pytorch import Tensor
from noisyml._base.state import Storable
from noisyml._base.types import Array
from noisyml.correction.supervision import Supervision
from noisyml.cpe.base import Model, TrainingSet
from noisyml.cpe.objectives import Objective
from noisyml.losses import Loss
from noisyml.losses.base import row_chunks
from noisyml.noise import NoiseModel


@dataclass(frozen=True, eq=False)
class Coding(Storable, ABC):
    """``outputs`` are rows × logits, objective after objective, as a CPE's model returns them."""

    name: ClassVar[str]
    noise: NoiseModel
    loss: Loss

    @property
    def has_marginals(self) -> bool:
        """Whether the outputs determine each tag's probability."""
        return self.loss.has_marginals

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Width and heads of each objective. By default there is one, with a logit for each tag."""
        return [(1, self.noise.n_tags)]

    @abstractmethod
    def objectives(self, supervision: Supervision) -> list[Objective]: ...

    @abstractmethod
    def _statistics(self, probabilities: list[Array]) -> Array:
        """The loss's statistics, from each objective's rows × width × heads probabilities."""

    def calibrated(self, model: Model, data: TrainingSet, objectives: list[Objective]) -> Self:
        """This coding, with whatever it learns from the fitted ``model``."""
        return self

    def decode(self, outputs: Array | Tensor) -> NDArray[np.uint8]:
        """Rows × tags, 0/1."""
        return self._by_chunks(self._decode, outputs)

    def marginals(self, outputs: Array | Tensor) -> Array:
        """Rows × tags estimates of P(true = 1 | x), which a correction can push outside [0, 1]."""
        return self._by_chunks(self._marginals, outputs)

    def _decode(self, probabilities: list[Array]) -> NDArray[np.uint8]:
        return self.loss.decode(self.noise.blocks, self._statistics(probabilities))

    def _marginals(self, probabilities: list[Array]) -> Array:
        return self.loss.marginals(self.noise.blocks, self._statistics(probabilities))  # type: ignore[attr-defined]

    def _by_chunks(self, function: Callable[[list[Array]], Array], outputs: Array | Tensor) -> Array:
        chunks = (outputs[rows] for rows in row_chunks(*outputs.shape))
        return np.vstack([function(self._probabilities(chunk)) for chunk in chunks])

    def _probabilities(self, outputs: Array | Tensor) -> list[Array]:
        logits = (
            outputs.detach().cpu().double().numpy() if isinstance(outputs, Tensor) else outputs.astype(float)
        )
        ends = list(accumulate(width * heads for width, heads in self.shapes))
        parts = [
            part.reshape(len(logits), *shape)
            for part, shape in zip(np.split(logits, ends[:-1], axis=1), self.shapes, strict=True)
        ]
        return [expit(part) if part.shape[1] == 1 else softmax(part, axis=1) for part in parts]


class DecisionRule(Storable, ABC):
    """Chooses each row's tags. A learner makes one at the end of ``fit``, and it is saved with the model.

    It is apart from the loss because a goal need not be a mean over rows: a rule may hold what was chosen
    on the whole training set, such as a threshold for each of ``coding.marginals(outputs)``.
    """

    @abstractmethod
    def decide(self, coding: Coding, outputs: Array) -> NDArray[np.uint8]:
        """Rows × tags: 1 for a predicted tag, else 0.

        Parameters
        ----------
        coding : Coding
            Says what the outputs stand for.
        outputs : ndarray of shape (n_rows, n_outputs)
            The fitted model's logits.
        """


@dataclass(frozen=True)
class LeastExpectedLoss(DecisionRule):
    """For each row on its own, the label set of least expected loss: the best rule for a loss per row."""

    def decide(self, coding: Coding, outputs: Array) -> NDArray[np.uint8]:
        return coding.decode(outputs)
