"""A scikit-learn classifier as the CPE."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from noisyml._base import progress
from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import CPE, Model, TrainingSet
from noisyml.cpe.data.features import Features, Matrix
from noisyml.cpe.devices import default_torch_modes, to_tensor
from noisyml.cpe.objectives import Logistic, Objective, inverse_link


@dataclass(frozen=True, eq=False)
class SklearnModel(Model):
    """For each objective, its width and one fitted classifier, or the only class seen, per head.

    If ``needs_frame``, the classifiers were fitted on a data frame, and must be given one.
    """

    parts: tuple[tuple[int, tuple[BaseEstimator | int, ...]], ...]
    needs_frame: bool = False

    @default_torch_modes()
    def outputs(self, features: Features) -> Tensor:
        return self.logits_of(_in_memory(features, self.needs_frame)).to(features.device)

    def logits_of(self, X: Matrix | pd.DataFrame) -> Tensor:
        parts = []
        for width, classifiers in self.parts:
            probabilities = np.zeros((X.shape[0], max(width, 2), len(classifiers)), dtype=np.float32)
            for head, classifier in enumerate(classifiers):
                if isinstance(classifier, int):
                    probabilities[:, classifier, head] = 1
                else:
                    probabilities[:, classifier.classes_, head] = classifier.predict_proba(X)
            parts.append(inverse_link(to_tensor(probabilities[:, -width:], torch.device("cpu"))).flatten(1))
        return torch.cat(parts, dim=1)


class SklearnCPE(CPE):
    """Fits a clone of ``classifier`` for each head. A soft target becomes one weighted row per class.

    Parameters
    ----------
    classifier : scikit-learn classifier
        It needs ``predict_proba``, and ``sample_weight`` for soft targets or row weights. It gets X as an
        array or a sparse matrix. If it fails on that and X is a data frame, it gets the frame, so a pipeline
        may select columns by name. The columns must be numeric and complete either way.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from noisyml import NoisyClassifier
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = NoisyClassifier(noise=None, cpe=SklearnCPE(LogisticRegression()), random_state=0)
    >>> model.fit(X, (X > 0).astype(int)).predict([[2, -2]]).tolist()
    [[1, 0]]
    """

    def __init__(self, classifier: BaseEstimator) -> None:
        self.classifier = classifier

    def supports(self, objective: type[Objective]) -> bool:
        return objective is Logistic

    @default_torch_modes()
    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> SklearnModel:
        return self._train(data, objectives, data.weights)

    @default_torch_modes()
    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        logits = data.weights.new_empty(data.n_rows, *objective.shape)
        with progress.task("Folds", data.n_folds) as advance:
            for held_out in data.held_out.T:
                model = self._train(data, [objective], data.weights * ~held_out)
                rows = _safe_indexing(_in_memory(data.features, model.needs_frame), held_out.cpu().numpy())
                logits[held_out] = model.logits_of(rows).unflatten(1, objective.shape).to(data.device)
                advance()
        return logits

    def describe(self, data: TrainingSet) -> str:
        return f"your {type(self.classifier).__name__}"

    def _train(self, data: TrainingSet, objectives: Sequence[Objective], weights: Tensor) -> SklearnModel:
        if not hasattr(self.classifier, "predict_proba"):
            raise ValueError(f"cpe={self.classifier!r} has no predict_proba, so it gives no probabilities.")
        counts_for = 1.0 if data.sample_weight is None else data.sample_weight
        row_weights = (weights > 0).cpu().numpy() * counts_for
        try:
            return self._fit_heads(data, objectives, row_weights, needs_frame=False)
        except (AttributeError, LookupError, TypeError, ValueError):
            # No estimator declares whether it selects columns by name or indexes an array, and steps of
            # either kind fail on the other's input.
            if data.features.frame is None:
                raise
            return self._fit_heads(data, objectives, row_weights, needs_frame=True)

    def _fit_heads(
        self,
        data: TrainingSet,
        objectives: Sequence[Objective],
        row_weights: NDArray[np.float64],
        needs_frame: bool,
    ) -> SklearnModel:
        X, parts = _in_memory(data.features, needs_frame), []
        for objective in objectives:
            targets = objective.targets.cpu().numpy().astype(np.float64)
            if not self.supports(type(objective)) or targets.min() < -1e-6 or targets.max() > 1 + 1e-6:
                raise ValueError(
                    "This learner's objective needs cpe='linear', 'trees', 'mlp' or a torch network."
                )
            if objective.shape[0] == 1:
                targets = np.concatenate([1 - targets, targets], axis=1)
            mask = 1 if objective.mask is None else objective.mask.cpu().numpy()
            targets *= row_weights[:, None, None] * mask
            heads = tuple(self._fit_head(X, masses, data.seed) for masses in targets.transpose(2, 0, 1))
            parts.append((objective.shape[0], heads))
        return SklearnModel(tuple(parts), needs_frame)

    def _fit_head(
        self, X: Matrix | pd.DataFrame, masses: NDArray[np.float64], seed: int
    ) -> BaseEstimator | int:
        rows, classes = np.nonzero(masses > 1e-6)
        if len(np.unique(classes)) < 2:
            return int(classes[0]) if len(classes) else 0
        classifier, weights = clone(self.classifier), masses[rows, classes]
        unseeded = (k for k, v in classifier.get_params().items() if k.endswith("random_state") and v is None)
        classifier.set_params(**dict.fromkeys(unseeded, seed))
        options = {} if np.allclose(weights, 1) else {_weight_argument(classifier): weights}
        # With routing, a Pipeline would not take its last step's weights.
        with config_context(enable_metadata_routing=False):
            return classifier.fit(_safe_indexing(X, rows), classes, **options)


def _weight_argument(classifier: BaseEstimator) -> str:
    if isinstance(classifier, Pipeline):
        return f"{classifier.steps[-1][0]}__{_weight_argument(classifier.steps[-1][1])}"
    if not has_fit_parameter(classifier, "sample_weight"):
        raise ValueError(
            f"{type(classifier).__name__} takes no sample_weight, which row weights and soft targets need. "
            "Use NCPLUG without weights, or another cpe."
        )
    return "sample_weight"


def _in_memory(features: Features, as_frame: bool) -> Matrix | pd.DataFrame:
    if features.array is None:
        raise ValueError("A scikit-learn classifier needs X in memory. Use cpe='linear' or 'mlp' to stream.")
    if as_frame and features.frame is None:
        raise ValueError("This cpe selects columns by name, so pass X as a data frame, as in fit.")
    return features.frame if as_frame else features.array
