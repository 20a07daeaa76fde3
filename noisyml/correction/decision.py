"""The rule that turns a fitted model's probabilities into tags."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from noisyml._base.state import Storable
from noisyml.correction.coding import Coding


class DecisionRule(Storable, ABC):
    """Chooses each row's tags. A learner makes one at the end of ``fit``, and it is saved with the model.

    It is apart from the loss because a goal need not be a mean over rows: a rule may hold what was chosen
    on the whole training set, such as a threshold for each of ``coding.marginals(outputs)``.
    """

    @abstractmethod
    def decide(self, coding: Coding, outputs: Tensor) -> NDArray[np.uint8]:
        """Rows × tags: 1 for a predicted tag, else 0.

        Parameters
        ----------
        coding : Coding
            Says what the outputs stand for.
        outputs : Tensor of shape (n_rows, n_outputs)
            The fitted model's logits.
        """


@dataclass(frozen=True)
class LeastExpectedLoss(DecisionRule):
    """For each row on its own, the label set of least expected loss: the best rule for a loss per row."""

    def decide(self, coding: Coding, outputs: Tensor) -> NDArray[np.uint8]:
        return coding.decode(outputs)
