"""The fit that all corrected learners share: settle the noise, build a coding, train a CPE."""

from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.metaestimators import available_if

from noisyml._base import progress
from noisyml._base.messages import TAG_GROUPS, VERIFIED, Message, Option, Phrase, note
from noisyml._base.types import Seed, TagGroups
from noisyml.correction.base import TagClassifier, open_probabilities
from noisyml.correction.coding import Coding, Supervision
from noisyml.correction.decision import DecisionRule, LeastExpectedLoss
from noisyml.correction.docstrings import with_shared_sections
from noisyml.cpe import CPE, CPELike, as_cpe
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import Features, FeaturesLike
from noisyml.cpe.data.folds import FoldsLike
from noisyml.cpe.devices import DeviceLike
from noisyml.cpe.modes import default_torch_modes
from noisyml.cpe.objectives import Forward
from noisyml.estimation.observations import Observations
from noisyml.estimation.options import MODELS, Options
from noisyml.estimation.procedure import estimate_from
from noisyml.labels import (
    Labels,
    LabelsLike,
    as_labels,
    as_verified,
    labels_with_proba,
    name_some,
    warn_rare_tags,
)
from noisyml.labels.plan import Sampling
from noisyml.labels.votes import Votes
from noisyml.losses import Hamming, Loss
from noisyml.losses.base import Array
from noisyml.noise import IFN, STSN, NoiseModel
from noisyml.noise.blocks import settle_conflicts
from noisyml.noise.checks import RatesLike


@dataclass(eq=False, repr=False, kw_only=True)
class CorrectedClassifier(TagClassifier):
    """A learner is a noise model and a loss, which give a coding, and a CPE that fits it."""

    noise: NoiseModel | str | None = "auto"
    tag_groups: TagGroups | None = None
    cpe: CPELike = "linear"
    device: DeviceLike = "auto"
    random_state: Seed = None
    method: str = "auto"
    proba: ArrayLike | None = None
    verified_sampling: Sampling = "random"
    on_conflict: str = "error"
    cv: FoldsLike = 5
    row_groups: ArrayLike | None = None
    level: float = 0.95
    false_positive: RatesLike | None = None
    false_negative: RatesLike | None = None
    shared_rates: bool = False

    # What models that were saved without a rule predict by. An annotation would make it a parameter.
    decision_rule_ = cast(DecisionRule, LeastExpectedLoss())

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        cls.__doc__ = with_shared_sections(cls.__doc__ or "")

    @abstractmethod
    def _loss(self) -> Loss: ...

    @abstractmethod
    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding: ...

    def _decision_rule(self, supervision: Supervision, data: TrainingSet, cpe: CPE) -> DecisionRule:
        """The rule to predict by. It is made last, so it may use ``coding_`` and ``cpe.cross_fit``."""
        return LeastExpectedLoss()

    def _has_scores(self) -> bool:
        """Whether there is a ``decision_function``. Every loss that goes by a name has one."""
        loss = getattr(self, "loss", "hamming")
        return isinstance(loss, str) or getattr(loss, "has_marginals", False)

    def _has_probabilities(self) -> bool:
        """Whether there is a ``predict_proba``."""
        return self._has_scores()

    def fit(
        self,
        X: FeaturesLike,
        Y: LabelsLike | Votes,
        Y_verified: LabelsLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        row_groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the true tags from the given labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The features.
        Y : LabelsLike or Votes
            The given labels; NaN is an unknown cell. With ``noise=None``, ``Votes`` stand for their majority.
        Y_verified : LabelsLike, default=None
            True labels in ``Y``'s shape, and NaN where nobody checked.
        sample_weight : array-like of shape (n_rows,), default=None
            Each row's weight.
        row_groups : array-like of shape (n_rows,), default=None
            Replaces the constructor's, so that cross-validation can split it with the rows.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_split(Y, Y_verified)
        loss, cpe, options = self._loss(), as_cpe(self.cpe), self._options()
        votes, given = (Y, Y.majority()) if isinstance(Y, Votes) else (None, Y)
        labels = self.noise.read_labels(given) if isinstance(self.noise, NoiseModel) else None
        labels, proba = (
            (labels or as_labels(given), None)
            if self.proba is None
            else labels_with_proba(labels or given, self.proba)
        )
        verified = None if Y_verified is None else as_verified(Y_verified, labels)
        data = TrainingSet(
            X,
            labels,
            sample_weight=sample_weight,
            cv=self.cv,
            row_groups=self.row_groups if row_groups is None else row_groups,
            device=self.device,
            random_state=self.random_state,
        )
        warn_rare_tags(labels)
        with default_torch_modes():
            observations = Observations(
                labels, verified, data, cpe, proba, data.sample_weight, data.device, votes
            )
            supervision = self._supervision(observations, data, options)
            with progress.task("Training the classifier"):
                coding = self._coding(
                    supervision, loss.for_data(supervision.noise.blocks, supervision.labels), cpe
                )
                objectives = coding.objectives(supervision)
                self.model_ = cpe.train(data, objectives)
            self.coding_, self.estimate_ = (
                coding.calibrated(self.model_, data, objectives),
                supervision.estimate,
            )
            self.noise_ = supervision.noise if self.estimate_ is None else self.estimate_.noise
            self.loss_, self.learner_ = coding.loss, coding.name
            self.decision_rule_ = self._decision_rule(supervision, data, cpe)
        self._record(X, given, supervision.labels)
        return self

    def _supervision(self, observations: Observations, data: TrainingSet, options: Options) -> Supervision:
        """What to train on. Of votes it is their consensus, which has no noise left to correct."""
        labels, verified, cpe = observations.labels, observations.verified, observations.cpe
        estimate = estimate_from(observations, options) if isinstance(self.noise, str) else None
        if estimate is None:
            noise = self._known_noise(labels, options, is_majority=observations.votes is not None)
        elif estimate.votes is not None:
            labels, noise = estimate.votes.consensus, _no_noise(estimate.votes.consensus, options)
        else:
            noise = estimate.noise
        labels = settle_conflicts(noise.blocks, labels, self.on_conflict)
        if verified is not None:
            verified = settle_conflicts(noise.blocks, verified, self.on_conflict, VERIFIED)
        if not labels.known.any() and (verified is None or not verified.known.any()):
            raise ValueError("Every cell of Y is unknown, so there is nothing to learn from.")
        supervision = Supervision(noise, labels, verified, data.device, data.sample_weight, estimate=estimate)
        supervision.cross_fit, supervision.given_logits = (
            partial(cpe.cross_fit, data),
            observations.fitted_logits,
        )
        if cpe.supports(Forward):
            supervision.posterior = cache(partial(_posterior, replace(supervision), data, cpe))
        return supervision

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: FeaturesLike) -> NDArray[np.float64]:
        """P(true = 1 | x), rows × tags.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_tags)
            Strictly between 0 and 1.
        """
        return open_probabilities(self._marginals(X))

    @available_if(lambda self: self._has_scores())
    def decision_function(self, X: FeaturesLike) -> NDArray[np.float64]:
        """Rows × tags scores that rank the tags: the estimate of P(true = 1 | x), unclipped, less 1/2.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_tags)
            Higher for a likelier tag.
        """
        return self._marginals(X) - 0.5

    def _marginals(self, X: FeaturesLike) -> Array:
        features = self._features(X)
        return self.coding_.marginals(self.model_.outputs(features))

    @default_torch_modes()
    def _predict(self, features: Features) -> NDArray[np.uint8]:
        return self.decision_rule_.decide(self.coding_, self.model_.outputs(features))

    @default_torch_modes()
    def _predict_with_proba(self, X: FeaturesLike) -> tuple[NDArray, NDArray[np.float64] | None]:
        outputs = self.model_.outputs(self._features(X))
        proba = open_probabilities(self.coding_.marginals(outputs)) if self._has_probabilities() else None
        return self.decision_rule_.decide(self.coding_, outputs), proba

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
            raise ValueError(
                Message(Phrase(name, Option(name)), " applies only where the noise is estimated.")
            )
        settings = {
            field.name: getattr(self, field.name) for field in fields(Options) if field.name != "model"
        }
        return Options(model=str(self.noise) if estimated else "auto", **settings)

    def _known_noise(self, labels: Labels, options: Options, is_majority: bool) -> NoiseModel:
        if self.noise is None:
            return _no_noise(labels, options)
        noise = cast(NoiseModel, self.noise)
        if is_majority:
            note("A known noise model is taken for that of the Votes' majority. 'auto' uses every vote.")
        if self.tag_groups is not None and not noise.has_tag_groups:
            note(TAG_GROUPS, f" has no effect beside a known {type(noise).__name__}.")
        return noise.for_tags(labels.tags)


def _no_noise(labels: Labels, options: Options) -> NoiseModel:
    groups = [block.columns for block in options.layout(labels)]
    return (IFN(0.0, 0.0) if len(groups) == labels.shape[1] else STSN(groups, 0.0)).for_tags(labels.tags)


def _posterior(supervision: Supervision, data: TrainingSet, cpe: CPE) -> list[Array]:
    """Each block's true-state probabilities given the features and the labels, by the forward learner."""
    from noisyml.correction.forward import ForwardCoding  # that module's learner builds on this one

    coding = ForwardCoding(supervision.noise, Hamming())
    objectives = coding.objectives(supervision)
    return coding.posterior(cpe.train(data, objectives).outputs(data.features), objectives)
