"""The classifier for one class per row.

1. Fit a softmax to the given classes, out of fold, and estimate the confusion matrix T from it.
2. Fit it again through T, which gives each row a P(true class | x) from a model that never saw its label.
3. Combine that with the row's label or votes by Bayes' rule, and train the final model on these posteriors.

Where the data show no noise, the final model is trained on the given classes.
"""

import warnings
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.validation import validate_data

from noisyml._base import progress
from noisyml._base.docstrings import shares_parameters
from noisyml._base.pytorch import torch
from noisyml._base.types import Seed
from noisyml.correction.base import LEARNER_PARAMETERS, EstimatingLearner, Outputs
from noisyml.correction.trust import Trust, cell_weights, choose_trust, settled_targets, weighted_objective
from noisyml.cpe import AutoCPE, CPELike, LinearCPE
from noisyml.cpe.base import Model, TrainingSet
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.devices import DeviceLike, default_torch_modes
from noisyml.cpe.folds import FoldsLike
from noisyml.cpe.objectives import Logistic, class_objective
from noisyml.estimation import ClassEstimate
from noisyml.estimation.classes.likelihood import ClassLikelihood
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.options import CLASSES, Options
from noisyml.estimation.sources.combine import with_answers
from noisyml.labels import Tag, as_labels, name_some
from noisyml.labels.classes import UNKNOWN, ClassesLike, ClassLabels, as_classes, find_classes
from noisyml.labels.opinions import OpinionsLike
from noisyml.labels.plan import Sampling

LIKELY_WRONG = 0.05  # unproven slips are corrected if this share of wrong labels is expected; a judgement
ROW_SUM_ROUNDING = 0.02  # how far from 1 a row of a known matrix may sum, if its cells were rounded
# Up to this many rows, copies are merged and the rows sorted before a linear fit. That changes no objective,
# only its rounding, which on few rows can tip the choice of the ridge.
MOST_MERGED_ROWS = 1000


@dataclass(eq=False, repr=False)
class NoisyMulticlassClassifier(EstimatingLearner):
    """A scikit-learn classifier for one class per row, which corrects for wrong classes in ``y``.

    Parameters
    ----------
    noise : "auto", None or array-like of shape (n_classes, n_classes), default="auto"
        "auto" (or "classes") estimates the confusion matrix, and None fits the given classes as they are. A
        matrix is a known P(given class | true class), with a row for each true class: in the order of
        ``classes_``, or a DataFrame that names them, such as ``estimate.confusion``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, in the order of the columns of ``predict_proba``.
    noise_ : pandas.DataFrame
        The confusion matrix, estimated or given.
    learner_ : {"posterior", "plain"}
        Whether the model was trained on the posterior, or on the given classes.
    reason_ : str
        Why.

    Examples
    --------
    Four in ten cats are given as dogs, which makes a plain classifier unsure of the plainest cat:

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> true = rng.integers(3, size=1500)
    >>> X = 3 * np.eye(3)[true] + rng.normal(size=(1500, 3))
    >>> y = np.array(["cat", "dog", "fox"])[true + ((true == 0) & (rng.random(1500) < 0.4))]
    >>> model = NoisyMulticlassClassifier(random_state=0).fit(X, y)
    >>> model.predict([[3, 0, 0]]).tolist(), model.predict_proba([[3, 0, 0]]).round(1).tolist()
    (['cat'], [[1.0, 0.0, 0.0]])
    """

    is_one_class = True
    noise: str | ArrayLike | None = "auto"
    cpe: CPELike = "auto"
    verified_sampling: Sampling | ArrayLike = "random"
    cv: FoldsLike = 5
    level: float = 0.95
    device: DeviceLike = "auto"
    random_state: Seed = None

    @default_torch_modes()
    @shares_parameters(LEARNER_PARAMETERS)
    def fit(
        self,
        X: FeaturesLike,
        y: ClassesLike,
        Y_verified: ClassesLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        row_groups: ArrayLike | None = None,
        opinions: OpinionsLike | None = None,
    ) -> Self:
        """Learn the true classes from the given ones, and return the classifier.

        Parameters
        ----------
        y : array-like of shape (n_rows,) or (n_rows, n_classes), or Votes
            The given classes, of any one type, where None and NaN are unknown; or a one-hot matrix; or votes.
        Y_verified : array-like of shape (n_rows,), default=None
            True classes, with None or NaN in the rows that were not checked.
        row_groups : array-like of shape (n_rows,), default=None
            Rows with equal values stay in one fold.
        """
        options = Options(CLASSES, level=self.level)
        if isinstance(self.noise, str) and self.noise not in ("auto", "classes"):
            raise ValueError(f"noise must be 'auto', None or a confusion matrix, not {self.noise!r}.")
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        labels = as_classes(y)
        if isinstance(self.noise, pd.DataFrame) and len(self.noise) > labels.shape[1]:
            labels = labels.with_classes(self.noise.index.to_numpy())
        evidence, likelihood = self._estimate(
            X, labels, Y_verified, sample_weight, row_groups, options, opinions
        )
        assert evidence.classes is not None
        assert evidence.data is not None
        labels = evidence.classes
        posterior, self.reason_ = self._posterior(evidence, labels, options)
        self.learner_ = "plain" if posterior is None else "posterior"
        known, verified = (
            evidence.labels.known,
            None if evidence.verified is None else evidence.verified.known,
        )
        if posterior is None:
            posterior, weights = (
                labels.shares.astype(np.float32).toarray(),
                known | (False if verified is None else verified),
            )
        else:
            trust = Trust() if likelihood is None else choose_trust(likelihood, evidence.cpe)
            weights, self.reason_ = (
                cell_weights(evidence, known, trust.weight, verified),
                f"{self.reason_}{trust}",
            )
        targets = with_answers(settled_targets(np.array(posterior), likelihood), evidence.verified)
        with progress.task("Training the classifier"):
            self.model_ = _train(evidence, targets, weights.max(axis=1).astype(np.float32))
        self.cpe_description_ = evidence.cpe.describe(evidence.data)
        validate_data(self, X, skip_check_array=True)
        self.classes_ = labels.classes
        return self

    def _posterior(
        self, evidence: Evidence, labels: ClassLabels, options: Options
    ) -> tuple[NDArray[np.float32] | None, str]:
        """What to train on, or None if there is nothing to correct; and why. It notes a known ``noise_``."""
        shared_out = "so each row counts for the classes that it likely has."
        if (estimate := cast(ClassEstimate | None, self.estimate_)) is not None:
            measured = estimate.measured_errors
            is_likely = estimate.n_wrong > LIKELY_WRONG * estimate.n_labels
            is_taught = evidence.opinions or (measured is not None and measured.saw_error)
            if estimate.shows_slips or is_likely or is_taught:
                return estimate.posterior, f"Some labels are wrong, {shared_out}"
            return None, "The data show no noise that could be corrected, so the given classes are fitted."
        classes = labels.classes
        matrix = np.eye(len(classes)) if self.noise is None else _known_matrix(self.noise, labels)
        self.noise_ = pd.DataFrame(matrix, pd.Index(classes, name="true"), pd.Index(classes, name="given"))
        if (matrix.diagonal() == 1).all():
            return None, "No noise is assumed, so the given classes are fitted."
        posterior = ClassLikelihood(evidence, options, known=matrix).truth
        return posterior, f"The confusion matrix is known, {shared_out}"

    @property
    def tags_(self) -> list[Tag]:  # type: ignore[override]
        return self.classes_.tolist()

    @property
    def aim(self) -> object:
        return "accuracy"

    def _probabilities(self, outputs: Outputs) -> NDArray[np.float64]:
        return softmax(outputs.astype(np.float64), axis=1)

    def _decide(self, outputs: Outputs) -> NDArray[np.uint8]:
        likeliest = self._probabilities(outputs).argmax(axis=1)
        return (likeliest[:, None] == np.arange(len(self.classes_))).view(np.uint8)

    @shares_parameters(LEARNER_PARAMETERS)
    def predict(self, X: FeaturesLike) -> NDArray[np.generic]:
        """Each row's likeliest true class, which is one of ``classes_``."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @shares_parameters(LEARNER_PARAMETERS)
    def score(self, X: FeaturesLike, y: ClassesLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy, taking ``y`` to be clean. Of ``Votes``, the class with most votes is the right one.

        Parameters
        ----------
        y : array-like of shape (n_rows,) or (n_rows, n_classes), or Votes
            The classes, in any form that ``fit`` takes. Rows without a class are left out.
        """
        labels, predicted = as_classes(y), self.predict_proba(X).argmax(axis=1)
        weights = (labels.given != UNKNOWN) * (1.0 if sample_weight is None else np.asarray(sample_weight))
        given = find_classes(labels.classes, self.classes_)[labels.given]
        return float(np.average(predicted == given, weights=weights))


def _known_matrix(noise: ArrayLike, labels: ClassLabels) -> NDArray[np.float64]:
    """The user's confusion matrix, checked and in the order of the classes."""
    size = labels.shape[1]
    try:
        matrix = np.array(noise, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"noise must be 'auto', None or a confusion matrix, not {noise!r}.") from None
    if matrix.shape != (size, size):
        raise ValueError(
            f"noise has the shape {matrix.shape}, but y has {size} classes. Give it {size} × {size}."
        )
    if isinstance(noise, pd.DataFrame) and not all(isinstance(axis, pd.RangeIndex) for axis in noise.axes):
        rows, columns = (find_classes(labels.classes, axis) for axis in noise.axes)
        if (lacking := (rows == UNKNOWN) | (columns == UNKNOWN)).any():
            raise ValueError(
                f"noise lacks a row or a column for the class {name_some(labels.classes[lacking])}."
            )
        matrix = matrix[np.ix_(rows, columns)]
    is_valid = (matrix >= 0).all(axis=1) & (np.abs(matrix.sum(axis=1) - 1) <= ROW_SUM_ROUNDING)
    if not is_valid.all():
        raise ValueError(
            f"In noise, the row of {name_some(labels.classes[~is_valid])} must hold probabilities that sum "
            "to 1. A row is a true class, and a column a given one."
        )
    return matrix / matrix.sum(axis=1, keepdims=True)


def _train(evidence: Evidence, targets: NDArray[np.float32], counts: NDArray[np.float32]) -> Model:
    """``counts`` says what each row counts for, beside its sample weight."""
    cpe, data = evidence.cpe, evidence.data
    assert data is not None
    is_small = data.features.array is not None and data.n_rows <= MOST_MERGED_ROWS
    if not (is_small and (isinstance(cpe, LinearCPE) or (isinstance(cpe, AutoCPE) and cpe.is_linear(data)))):
        model = cpe.train(data, [weighted_objective(evidence, targets, counts[:, None])])
        if not (is_small and isinstance(cpe, AutoCPE) and cpe.is_linear(data)):  # its pilot ran only now
            return model
    data, targets = _merge_copies(data, targets, counts)
    objective = class_objective(Logistic, data.tensor(targets, torch.float32))
    return (cpe if isinstance(cpe, LinearCPE) else LinearCPE()).train(data, [objective])


def _merge_copies(
    data: TrainingSet, targets: NDArray[np.float32], counts: NDArray[np.float32]
) -> tuple[TrainingSet, NDArray[np.float32]]:
    """The same problem with each fold's distinct rows once, in an order that is not the caller's."""
    weights = counts * (np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight)
    rows, folds = np.flatnonzero(targets.any(axis=1) & (weights > 0)), data.folds.cpu().numpy()
    keys = np.column_stack([data.features.fingerprints.view(np.int64), folds])[rows]
    _, first, copy_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    merged_weights = np.bincount(copy_of.ravel(), weights[rows])
    sums = np.zeros((len(first), targets.shape[1]))
    np.add.at(sums, copy_of.ravel(), weights[rows, None] * targets[rows])
    assert data.features.array is not None
    merged = TrainingSet(
        data.features.array[rows[first]],
        as_labels(sums > 0),
        sample_weight=merged_weights,
        cv=PredefinedSplit(folds[rows[first]]),
        device=data.device,
        random_state=data.seed,
    )
    return merged, (sums / merged_weights[:, None]).astype(np.float32)
