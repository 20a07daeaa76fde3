"""The fit that all corrected learners share: settle the noise, build a coding, train a CPE."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from noisyml.correction.base import TagClassifier, open_probabilities
from noisyml.correction.coding import Coding, Supervision
from noisyml.correction.forward import ForwardCoding
from noisyml.cpe import CPE, as_cpe, progress
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.features import Features
from noisyml.cpe.objectives import Forward
from noisyml.estimation.observations import Observations
from noisyml.estimation.options import MODELS, Options
from noisyml.estimation.procedure import estimate_from
from noisyml.labels import Labels, as_labels, as_verified, labels_with_proba, name_some, warn_rare_tags
from noisyml.losses import Hamming, Loss
from noisyml.losses.base import Array
from noisyml.noise import IFN, STSN, NoiseModel
from noisyml.noise.blocks import settle_conflicts

SHARED_DOC = """

    Parameters
    ----------
    noise : a noise model; None to ignore it; or "auto", "ifn", "stsn", "group" or "ccn" to estimate it.
    tag_groups, cpe, device, random_state : as in ``estimate_noise``. The CPE also trains the classifier.
    method, proba, verified_sampling, on_conflict, cv, row_groups, level, false_positive, false_negative,
    shared_rates : as in ``estimate_noise``. The folds also choose the ridge, or when to stop.

    Attributes
    ----------
    noise_ : the noise model in use, spelled out for every tag or group; all zero for ``noise=None``.
    estimate_ : the estimate behind it, or None.
    tags_, loss_, learner_ : the tags' names, the loss object, and the name of the learner.
    """


def _has_marginals(classifier: "CorrectedClassifier") -> bool:
    loss = getattr(classifier, "loss", "hamming")
    return loss != "ranking" if isinstance(loss, str) else hasattr(loss, "marginals")


def _has_scores(classifier: "CorrectedClassifier") -> bool:
    return isinstance(getattr(classifier, "loss", ""), str) or _has_marginals(classifier)


@dataclass(eq=False, repr=False, kw_only=True)
class CorrectedClassifier(TagClassifier):
    """A learner is a noise model and a loss, which give a coding, and a CPE that fits it."""

    noise: Any = "auto"
    tag_groups: Any = None
    cpe: Any = "linear"
    device: Any = "auto"
    random_state: Any = None
    method: str = "auto"
    proba: Any = None
    verified_sampling: str = "random"
    on_conflict: str = "error"
    cv: Any = 5
    row_groups: Any = None
    level: float = 0.95
    false_positive: Any = None
    false_negative: Any = None
    shared_rates: bool = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.__doc__ = (cls.__doc__ or "").rstrip() + SHARED_DOC

    @abstractmethod
    def _loss(self) -> Loss: ...

    @abstractmethod
    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding: ...

    def fit(
        self, X: Any, Y: Any, Y_verified: Any = None, sample_weight: Any = None, *, row_groups: Any = None
    ) -> Self:
        """Learn the true tags from the given labels ``Y``, in which NaN is an unknown cell.

        ``Y_verified`` holds true labels in ``Y``'s shape, and NaN where nobody checked. ``row_groups`` here
        takes the place of the constructor's, so that cross-validation can split it with the rows.
        """
        loss, cpe, options = self._loss(), as_cpe(self.cpe), self._options()
        labels = self.noise.read_labels(Y) if isinstance(self.noise, NoiseModel) else None
        labels, proba = (
            (labels or as_labels(Y), None)
            if self.proba is None
            else labels_with_proba(labels or Y, self.proba)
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
        estimate = None
        if isinstance(self.noise, str):
            estimate = estimate_from(
                Observations(labels, verified, data, cpe, proba, data.sample_weight, data.device), options
            )
        noise = self._known_noise(labels, options) if estimate is None else estimate.noise

        labels = settle_conflicts(noise.blocks, labels, self.on_conflict)
        if verified is not None:
            verified = settle_conflicts(noise.blocks, verified, self.on_conflict, "Y_verified")
        if not labels.known.any() and (verified is None or not verified.known.any()):
            raise ValueError("Every cell of Y is unknown, so there is nothing to learn from.")
        supervision = Supervision(noise, labels, verified, data.device, data.sample_weight)
        if cpe.supports(Forward):
            supervision.guess = cache(partial(_posterior, replace(supervision), data, cpe))
        with progress.task("Training the classifier"):
            coding = self._coding(supervision, loss.for_data(noise.blocks, labels), cpe)
            objectives = coding.objectives(supervision)
            self.model_ = cpe.train(data, objectives)
        self.coding_, self.estimate_ = coding.calibrated(self.model_, data, objectives), estimate
        self.noise_, self.loss_, self.learner_ = noise, coding.loss, coding.name
        self._record(X, Y, labels)
        return self

    @available_if(_has_marginals)
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """P(true = 1 | x), rows × tags."""
        return open_probabilities(self._marginals(X))

    @available_if(_has_scores)
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Rows × tags scores that rank the tags: the estimate of P(true = 1 | x), unclipped, less 1/2."""
        return self._marginals(X) - 0.5

    def _marginals(self, X: Any) -> Array:
        features = self._features(X)
        return self.coding_.marginals(self.model_.outputs(features))

    def _predict(self, features: Features) -> NDArray[np.uint8]:
        return self.coding_.decode(self.model_.outputs(features))

    def _options(self) -> Options:
        estimated = isinstance(self.noise, str) and self.noise in MODELS
        if not (estimated or self.noise is None or isinstance(self.noise, NoiseModel)):
            raise ValueError(
                f"noise must be a noise model, None, or one of {name_some(MODELS)}, not {self.noise!r}."
            )
        if not estimated and (
            self.false_positive is not None or self.false_negative is not None or self.shared_rates
        ):
            raise ValueError(
                "false_positive, false_negative and shared_rates apply only where the noise is estimated."
            )
        settings = {
            field.name: getattr(self, field.name) for field in fields(Options) if field.name != "model"
        }
        return Options(model=self.noise if estimated else "auto", **settings)

    def _known_noise(self, labels: Labels, options: Options) -> NoiseModel:
        if self.noise is None:
            groups = [block.columns for block in options.layout(labels)]
            return (IFN(0.0, 0.0) if len(groups) == labels.shape[1] else STSN(groups, 0.0)).for_tags(
                labels.tags
            )
        if self.tag_groups is not None and not hasattr(self.noise, "tag_groups"):
            warnings.warn(
                f"tag_groups has no effect beside a known {type(self.noise).__name__}.", stacklevel=3
            )
        return self.noise.for_tags(labels.tags)


def _posterior(supervision: Supervision, data: TrainingSet, cpe: CPE) -> list[Array]:
    coding = ForwardCoding(supervision.noise, Hamming())
    objectives = coding.objectives(supervision)
    return coding.posterior(cpe.train(data, objectives).outputs(data.features), objectives)
