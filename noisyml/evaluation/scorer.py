"""The corrected loss as a scorer, for scikit-learn's searches and cross-validation."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from noisyml.evaluation.corrected import corrected_score
from noisyml.labels import LabelsLike, Votes, as_labels
from noisyml.losses import Loss
from noisyml.noise import NoiseModel

if TYPE_CHECKING:  # it would load torch
    from noisyml.cpe.data.features import FeaturesLike


def final_learner(estimator: BaseEstimator) -> BaseEstimator:
    """The learner inside any pipelines and fitted searches."""
    if isinstance(estimator, Pipeline):
        return final_learner(estimator[-1])
    return final_learner(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


@dataclass(frozen=True)
class _Scorer:
    """Minus ``corrected_score``. ``requests`` says which of its keywords metadata routing delivers."""

    noise: NoiseModel | None
    loss: str | Loss
    requests: dict[str, bool | str | None] = field(
        default_factory=lambda: {"sample_weight": True}, compare=False, repr=False
    )

    def __call__(
        self,
        estimator: BaseEstimator,
        X: "FeaturesLike",
        Y: LabelsLike | Votes,
        sample_weight: ArrayLike | None = None,
        **metadata: object,
    ) -> float:
        predicted, tags = estimator.predict(X), getattr(final_learner(estimator), "tags_", None)
        if tags is not None and np.ndim(predicted) == 2:
            predicted = as_labels(predicted, tags=tags, form="matrix", name="Y_pred")
            if not isinstance(Y, Votes):  # a fold's lists of tags need not mention every tag
                Y = as_labels(Y, tags=tags)
        keywords = {"sample_weight": sample_weight, **metadata}
        return -corrected_score(Y, predicted, self.noise, self.loss, **keywords)  # type: ignore[arg-type]

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """As for scikit-learn's scorers: whether to take a keyword of ``corrected_score``, or its alias."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("set_score_request needs sklearn.set_config(enable_metadata_routing=True).")
        self.requests.update(requests)
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner="corrected_scorer")
        for name, alias in self.requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without metadata routing, scikit-learn asks this of each scorer in a dict."""
        return True


def corrected_scorer(noise: NoiseModel | None, loss: str | Loss = "hamming") -> _Scorer:
    """A scikit-learn scorer, for ``scoring=``: minus the corrected loss, so that higher is better.

    It works alone or in a dict of scorers. It takes ``sample_weight`` wherever scikit-learn passes it, with
    or without metadata routing; ``set_score_request`` changes that, or asks for other keywords.

    Parameters
    ----------
    noise : NoiseModel or None
        The noise in the given labels.
    loss : str or Loss, default="hamming"
        The loss on the true labels: any that ``corrected_score`` takes.

    Returns
    -------
    callable
        Takes a fitted estimator, features and given labels.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from noisyml import IFN
    >>> X, given = [[0]] * 4, [[1, 0], [0, 0], [0, 0], [0, 0]]
    >>> corrected_scorer(IFN(0, 0.5))(DummyClassifier().fit(X, given), X, given)
    -0.25
    """
    if not isinstance(loss, Loss):  # refuse a wrong name now: a search would turn the error into NaN scores
        corrected_score([[0], [1]], [[0], [1]], None, loss)
    return _Scorer(noise, loss)
