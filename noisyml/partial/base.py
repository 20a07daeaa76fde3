"""What the partial multi-label learners share."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from noisyml._base.docstrings import shares_parameters
from noisyml._base.pytorch import Tensor, torch
from noisyml._base.types import Seed
from noisyml.correction.base import LEARNER_PARAMETERS, Outputs, TagClassifier, open_probabilities
from noisyml.cpe.base import Model, TrainingSet
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.devices import DeviceLike, default_torch_modes, seeded
from noisyml.labels import LabelsLike, Votes, as_labels, warn_rare_tags
from noisyml.partial.candidates import Candidates, read_verified, warn_if_two_sided

CONSTANT_TAG_SCORE = 16.0  # the score of a tag that is on every row; its negative for a tag that is on none
SIGN_TEST_ERRORS = 2.0  # standard errors by which a cut must lead to replace the default: the usual 5% level
EXAMPLE = """
>>> import numpy as np
>>> X = np.random.default_rng(0).normal(size=(300, 2))
>>> candidates = (X > 0) | (np.random.default_rng(1).random(X.shape) < 0.3)
>>> verified = np.where(np.arange(300)[:, None] < 100, X > 0, np.nan)
>>> model = {name}({arguments}random_state=0)
>>> model.fit(X, candidates, verified).predict([[2, -2], [-2, 2]]).astype(int).tolist()
[[1, 0], [0, 1]]
"""


@dataclass(eq=False, repr=False, kw_only=True)
class PartialClassifier(TagClassifier):
    """A learner from candidate sets. The outputs of ``_fit``'s model are positive for predicted tags."""

    needs_verified: ClassVar[bool] = False
    device: DeviceLike = "auto"
    random_state: Seed = None

    @abstractmethod
    def _check_settings(self) -> None: ...

    @abstractmethod
    def _fit(self, candidates: Candidates) -> Model: ...

    @shares_parameters(LEARNER_PARAMETERS)
    def fit(self, X: FeaturesLike, Y: LabelsLike | Votes, Y_verified: LabelsLike | None = None) -> Self:
        """Learn the true tags from candidate sets, and return the learner.

        Parameters
        ----------
        Y : labels of shape (n_rows, n_tags), or Votes, whose candidates are all tags that any vote gives
            The candidates, in any form that ``as_labels`` reads. NaN is an unknown cell.
        Y_verified : labels of shape (n_rows, n_tags) or None, default=None
            The true tags of some random rows, and NaN where nobody checked. PASE, PMLMD and UPML need them.
        """
        self._check_settings()
        with self._minding_splits(Y, Y_verified):
            candidates = self._read(X, Y.candidates() if isinstance(Y, Votes) else Y, Y_verified)
            with default_torch_modes(), seeded(candidates.data.seed, candidates.data.device):
                self.model_ = self._fit(candidates)
        on, known = candidates.values.sum(dim=0).cpu().numpy(), candidates.known.sum(dim=0).cpu().numpy()
        self.constant_scores_ = CONSTANT_TAG_SCORE * np.select([on == 0, on == known], [-1.0, 1.0], 0.0)
        self._record(X, Y, candidates.given)
        return self

    def _read(self, X: FeaturesLike, Y: LabelsLike, Y_verified: LabelsLike | None) -> Candidates:
        name = type(self).__name__
        given = as_labels(Y)
        data = TrainingSet(X, given, device=self.device, random_state=self.random_state)
        data.features.require_matrix(name)
        if data.features.distributed:
            raise ValueError(f"{name} trains in one process. Pass X as an array, or use NoisyClassifier.")
        verified = read_verified(Y_verified, given, name if self.needs_verified else None)
        candidates = Candidates.of(data, given, verified)
        if not candidates.known.any():
            raise ValueError("Every cell of Y is unknown. Give the candidate tags as 1 and the others as 0.")
        warn_if_two_sided(given, verified)
        warn_rare_tags(given)
        return candidates

    def _scores(self, outputs: Outputs) -> NDArray[np.float64]:
        return np.where(self.constant_scores_ == 0, outputs, self.constant_scores_)

    def _decide(self, outputs: Outputs) -> NDArray[np.uint8]:
        return (self._scores(outputs) > 0).view(np.uint8)

    def _has_probabilities(self) -> bool:
        """Whether the scores are logits."""
        return False

    def _probabilities_of(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return open_probabilities(expit(scores) - 0.5)

    def _require(self, *names: str, whole: bool = False, zero: bool = False, below: float = math.inf) -> None:
        """Check that the named settings are positive numbers: ``whole`` ones, or also ``zero``."""
        for name in names:
            value = getattr(self, name)
            is_number = isinstance(value, Integral if whole else Real)
            if not (is_number and (value >= 0 if zero else value > 0) and value < below):
                kind = f"{'whole ' * whole}number {'of at least' if zero else 'above'} 0"
                limit = f" and below {below:g}" if below < math.inf else ""
                raise ValueError(f"{name} must be a {kind}{limit}, not {value!r}.")


def best_threshold(scores: Tensor, truth: Tensor, default: float) -> float:
    """The cut between two of the ``scores`` with the fewest wrong cells; both arguments are flat.

    It is ``default`` where the cells are all of one kind.
    """
    if len(truth.unique()) < 2:
        return default
    scores, order = scores.sort()
    errors = torch.cat([truth.new_zeros(1), (2 * truth[order] - 1).cumsum(dim=0)])  # up to a constant
    edges = torch.cat([scores[:1] - 1, scores, scores[-1:] + 1])
    errors[edges[:-1] == edges[1:]] = math.inf
    best = int(errors.argmin())
    return float(edges[best : best + 2].mean())


def threshold_unless_chance(scores: Tensor, truth: Tensor, default: float) -> float:
    """``best_threshold`` where it beats the ``default`` cut by more than chance, else ``default``.

    This is a sign test on the cells between the two cuts, each of which only one cut gets right.
    """
    best = best_threshold(scores, truth, default)
    disputed = (scores > best) != (scores > default)
    lead = (2 * ((scores > best) == truth)[disputed].float() - 1).sum()
    return best if lead > SIGN_TEST_ERRORS * disputed.sum().sqrt() else default
