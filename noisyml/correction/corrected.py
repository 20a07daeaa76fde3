"""The fit that all corrected learners share: settle the noise, build a coding, train a CPE."""

from abc import abstractmethod
from dataclasses import dataclass, fields
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml._base import progress
from noisyml._base.docstrings import shares_parameters
from noisyml._base.messages import TAG_GROUPS, VERIFIED, Message, Option, Phrase, note
from noisyml._base.types import Seed, TagGroups
from noisyml.correction.base import LEARNER_PARAMETERS, EstimatingLearner, Outputs, TagClassifier
from noisyml.correction.coding import Coding, DecisionRule, LeastExpectedLoss
from noisyml.correction.supervision import Supervision
from noisyml.correction.training import Training
from noisyml.cpe import CPE, CPELike
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.devices import DeviceLike, default_torch_modes
from noisyml.cpe.folds import FoldsLike
from noisyml.estimation import NoiseEstimate
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.likelihood import Likelihood
from noisyml.estimation.options import MODELS, Options
from noisyml.labels import Labels, LabelsLike, Votes, name_some
from noisyml.labels.opinions import OpinionsLike
from noisyml.labels.plan import Sampling
from noisyml.losses import Loss
from noisyml.noise import IFN, STSN, NoiseModel
from noisyml.noise.base import RatesLike
from noisyml.noise.blocks import settle_conflicts

EXAMPLE = """
>>> import numpy as np
>>> from noisyml import IFN, {name}
>>> X = np.random.default_rng(0).normal(size=(1000, 2))
>>> noise = IFN(0.05, 0.3)
>>> given = noise.corrupt(X > 0, random_state=0)
>>> {name}({arguments}noise=noise, random_state=0).fit(X, given).predict([[2, -2]]).tolist()
[[1, 0]]
"""


@dataclass(eq=False, repr=False, kw_only=True)
class CorrectedClassifier(EstimatingLearner, TagClassifier):
    """A learner is a noise model and a loss, which give a coding, and a CPE that fits it.

    Parameters
    ----------
    noise : NoiseModel, {"auto", "ifn", "stsn", "group", "ccn"} or None, default="auto"
        A known noise model, the name of one to estimate, or None to take the labels as they are. "auto"
        estimates a switching rate within each of ``tag_groups``, and two rates for every other tag.
    tag_groups : list of lists of str or int, or "auto", default=None
        Groups of tags, by name or column, of which a row has at most one. Any other tag stands alone.
        "auto" finds them, where the noise is estimated.
    method : {"auto", "anchors", "argmax", "verified"}, default="auto"
        What the rates are estimated from: anchors (rows whose true label the features make plain), the single
        surest row, or verified cells. "auto" uses anchors, and verified cells where there are some.
    proba : array-like of shape (n_rows, n_tags), default=None
        Your own out-of-sample P(given = 1 | x) for the training rows, to estimate the noise from.
    on_conflict : {"error", "unknown"}, default="error"
        Whether two tags of one group in a row are refused, or make the group unknown in that row.
    row_groups : array-like of shape (n_rows,), default=None
        Rows with equal values share a fold.
    false_positive : float, array-like of shape (n_tags,) or dict, default=None
        P(given 1 | true 0) where it is known in advance, for all tags or, as a dict, for some.
    false_negative : float, array-like of shape (n_tags,) or dict, default=None
        The same for P(given 0 | true 1).
    shared_rates : bool, default=False
        Whether to estimate the same rates for all tags, or groups.

    Attributes
    ----------
    noise_ : NoiseModel
        The known or estimated noise, spelled out for every tag or group; all zero for ``noise=None``.
    loss_ : Loss
        The loss that the model is trained for. For macro and micro F1 it is the Hamming loss.
    learner_ : str
        The name of the algorithm that was trained.
    decision_rule_ : DecisionRule
        What turns the model's probabilities into tags.
    """

    noise: NoiseModel | str | None = "auto"
    tag_groups: TagGroups | None = None
    cpe: CPELike = "linear"
    device: DeviceLike = "auto"
    random_state: Seed = None
    method: str = "auto"
    proba: ArrayLike | None = None
    verified_sampling: Sampling | ArrayLike = "random"
    on_conflict: str = "error"
    cv: FoldsLike = 5
    row_groups: ArrayLike | None = None
    level: float = 0.95
    false_positive: RatesLike | None = None
    false_negative: RatesLike | None = None
    shared_rates: bool = False

    @abstractmethod
    def _loss(self) -> Loss: ...

    @abstractmethod
    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding: ...

    def _plan(self, training: Training, loss: Loss) -> tuple[Coding, Supervision]:
        """The coding, and what it makes its objectives from."""
        return self._coding(training, loss, training.cpe), training

    def _decision_rule(self, supervision: Training, data: TrainingSet, cpe: CPE) -> DecisionRule:
        """The rule to predict by. It is made last, so it may use ``coding_`` and ``cpe.cross_fit``."""
        return LeastExpectedLoss()

    def _has_scores(self) -> bool:
        """Whether there is a ``decision_function``. Every loss that goes by a name has one."""
        loss = getattr(self, "loss", "hamming")
        return isinstance(loss, str) or getattr(loss, "has_marginals", False)

    def _has_probabilities(self) -> bool:
        return self._has_scores()

    @property
    def aim(self) -> object:
        return super().aim or self._loss().closed_form

    @shares_parameters(LEARNER_PARAMETERS)
    def fit(
        self,
        X: FeaturesLike,
        Y: LabelsLike | Votes,
        Y_verified: LabelsLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        row_groups: ArrayLike | None = None,
        opinions: OpinionsLike | None = None,
    ) -> Self:
        """Learn the true tags from the given labels, and return the classifier.

        Parameters
        ----------
        Y : LabelsLike or Votes
            The given labels; NaN is an unknown cell. With ``noise=None``, ``Votes`` stand for their majority.
        Y_verified : LabelsLike, default=None
            True labels in ``Y``'s shape, and NaN where nobody checked.
        row_groups : array-like of shape (n_rows,), default=None
            Replaces the constructor's, so that cross-validation can split it with the rows.
        """
        loss, options = self._loss(), self._options()
        with self._minding_splits(Y, Y_verified), default_torch_modes():
            given, groups = self._given(Y), self.row_groups if row_groups is None else row_groups
            found = self._estimate(X, given, Y_verified, sample_weight, groups, options, opinions, self.proba)
            training = self._training(*found, options)
            loss = loss.for_data(training.noise.blocks, training.labels)
            with progress.task("Training the classifier"):
                coding, supervision = self._plan(training, loss)
                objectives = coding.objectives(supervision)
                self.model_ = training.cpe.train(training.data, objectives)
            self.cpe_description_ = training.cpe.describe(training.data)
            self.coding_ = coding.calibrated(self.model_, training.data, objectives)
            self.loss_, self.learner_ = coding.loss, coding.name
            self.decision_rule_ = self._decision_rule(training, training.data, training.cpe)
        self._record(X, Y, training.labels)
        return self

    def _given(self, Y: LabelsLike | Votes) -> LabelsLike | Votes:
        """Under a known noise model, one label for each row and each of the model's tags."""
        if not isinstance(self.noise, NoiseModel):
            return Y
        if isinstance(Y, Votes):
            note("A known noise model is taken for that of the Votes' majority. 'auto' uses every vote.")
        return self.noise.read_labels(Y.majority() if isinstance(Y, Votes) else Y)

    def _training(self, evidence: Evidence, likelihood: Likelihood | None, options: Options) -> Training:
        """What to train on. Of votes it is their consensus, which has no noise left to correct."""
        labels, verified = evidence.labels, evidence.verified
        estimate = cast(NoiseEstimate | None, self.estimate_)
        options = options if likelihood is None else likelihood.options  # with any groups that were found
        if estimate is None:
            noise = self.noise_ = self._known_noise(labels, options)
        elif estimate.votes is not None:
            labels, noise = estimate.votes.consensus, _no_noise(estimate.votes.consensus, options)
        else:
            noise = estimate.noise
        labels = settle_conflicts(noise.blocks, labels, options.on_conflict)
        if verified is not None:
            verified = settle_conflicts(noise.blocks, verified, options.on_conflict, VERIFIED)
        if not labels.known.any() and (verified is None or not verified.known.any()):
            raise ValueError("Every cell of Y is unknown, so there is nothing to learn from.")
        return Training(
            noise,
            labels,
            verified,
            evidence.device,
            evidence.weights,
            evidence=evidence,
            estimate=estimate,
            likelihood=likelihood,
        )

    def _decide(self, outputs: Outputs) -> NDArray[np.uint8]:
        return self.decision_rule_.decide(self.coding_, outputs)

    def _scores(self, outputs: Outputs) -> NDArray[np.float64]:
        return self.coding_.marginals(outputs) - 0.5

    def _options(self) -> Options:
        estimated = isinstance(self.noise, str) and self.noise in MODELS
        if not (estimated or self.noise is None or isinstance(self.noise, NoiseModel)):
            raise ValueError(
                f"noise must be a noise model, None, or one of {name_some(MODELS)}, not {self.noise!r}."
            )
        fixed = {
            "false_positive": self.false_positive is not None,
            "false_negative": self.false_negative is not None,
            "shared_rates": self.shared_rates,
        }
        for name in (name for name, is_set in fixed.items() if is_set and not estimated):
            option = Phrase(name, Option(name))
            raise ValueError(Message(option, " applies only where the noise is estimated."))
        names = (field.name for field in fields(Options) if field.name != "model")
        settings = {name: getattr(self, name) for name in names}
        return Options(model=str(self.noise) if estimated else "auto", **settings)

    def _known_noise(self, labels: Labels, options: Options) -> NoiseModel:
        if self.noise is None:
            return _no_noise(labels, options)
        noise = cast(NoiseModel, self.noise)
        if self.tag_groups is not None and not noise.has_tag_groups:
            note(TAG_GROUPS, f" has no effect beside a known {type(noise).__name__}.")
        return noise.for_tags(labels.tags)


def _no_noise(labels: Labels, options: Options) -> NoiseModel:
    groups = [block.columns for block in options.layout(labels)]
    return (IFN(0.0, 0.0) if len(groups) == labels.shape[1] else STSN(groups, 0.0)).for_tags(labels.tags)
