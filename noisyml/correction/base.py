"""The bases of every learner: its scikit-learn side, and the step from its arguments to an estimate."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from noisyml._base.docstrings import shares_parameters, with_inherited_entries
from noisyml._base.messages import OPINIONS, Message, message_of, refusal
from noisyml._base.state import Storable
from noisyml._base.threads import map_in_threads
from noisyml._base.types import Seed
from noisyml.correction.splitting import Renumbering, check_split_rows
from noisyml.cpe import AutoCPE, CPELike
from noisyml.cpe.base import Model
from noisyml.cpe.data.features import Features, FeaturesLike, plain_chunks
from noisyml.cpe.devices import DeviceLike, default_torch_modes
from noisyml.cpe.folds import FoldsLike
from noisyml.cpe.objectives import TINY
from noisyml.estimation import Estimate
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.gathering import gather_evidence
from noisyml.estimation.likelihood import Likelihood
from noisyml.estimation.options import Options
from noisyml.estimation.procedure import fit_likelihood
from noisyml.labels import Labels, LabelsLike, Tag, Votes, as_labels, check_rows, check_weights
from noisyml.labels.classes import ClassesLike
from noisyml.labels.opinions import OpinionsLike
from noisyml.labels.plan import Inclusion, ReviewPlan, Sampling
from noisyml.noise import NoiseModel

Outputs = NDArray[np.float32]  # rows × logits
MARGIN = 1e-6  # probabilities leave this much room at each end, for the estimates that lie beyond 0 or 1
# The settings that may hold a value for each training row, and what a model without its rows has instead.
ABOUT_ROWS = {"proba": None, "row_groups": None, "verified_sampling": "random", "cv": 5}
LEARNER_PARAMETERS = """
X : array-like or sparse matrix of shape (n_rows, n_features)
    The features.
sample_weight : array-like of shape (n_rows,), default=None
    Each row's weight.
opinions : list, dict or DataFrame, default=None
    For each other source, its tags, classes or scores for the same rows. The model predicts without them.
"""


class Learner(ClassifierMixin, BaseEstimator, Storable, ABC):
    """A classifier of tags, or of one class per row. It turns the outputs of its ``model_`` into both.

    Parameters
    ----------
    device : str or torch.device, default="auto"
        Where to compute: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
    random_state : int, Generator, RandomState or None, default=None
        Seeds every random choice of the fit.

    Attributes
    ----------
    tags_ : list
        The tags' or classes' names, in the order of the predictions' columns.
    """

    is_one_class: ClassVar[bool] = False  # whether each row gets exactly one of ``tags_``
    models_annotators: ClassVar[bool] = False  # whether it makes use of who cast each of the ``Votes``
    device: DeviceLike
    random_state: Seed
    model_: Model
    n_features_in_: int
    tags_: list[Tag]
    # What only some learners know: the noise, its estimate, which algorithm and model were chosen, and why.
    noise_: NoiseModel | pd.DataFrame | None = None
    estimate_: Estimate | None = None
    learner_: str | None = None
    reason_: str | None = None
    cpe_description_: str | None = None

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        for parent in (base for base in cls.__bases__ if issubclass(base, Learner)):
            cls.__doc__ = with_inherited_entries(cls.__doc__ or "", parent.__doc__ or "")

    @abstractmethod
    def _decide(self, outputs: Outputs) -> NDArray[np.uint8]:
        """Rows × tags, 0/1."""

    @abstractmethod
    def _probabilities(self, outputs: Outputs) -> NDArray[np.float64]:
        """Rows × tags. Only a learner that ``_has_probabilities`` is asked."""

    def _has_probabilities(self) -> bool:
        return True

    @property
    def aim(self) -> object:
        """The loss or score that the predictions are made for, if any; by name if it has one."""
        return getattr(self, "loss", None)

    @available_if(lambda self: self._has_probabilities())
    @shares_parameters(LEARNER_PARAMETERS)
    def predict_proba(self, X: FeaturesLike) -> NDArray[np.float64]:
        """Rows × ``tags_``: the probability that each tag is true, or that each class is the true one.

        Those of tags lie strictly between 0 and 1.
        """
        return self._probabilities(self._outputs(X))

    @shares_parameters(LEARNER_PARAMETERS)
    def predict_with_proba(self, X: FeaturesLike) -> tuple[NDArray[np.uint8], NDArray[np.float64] | None]:
        """0/1 predictions, also of classes, and ``predict_proba``, from one run of the model.

        Both are rows × ``tags_``. The second is None for a learner that has no probabilities.
        """
        outputs = self._outputs(X)
        return self._decide(outputs), self._probabilities(outputs) if self._has_probabilities() else None

    @shares_parameters(LEARNER_PARAMETERS)
    def predict_tags(self, X: FeaturesLike) -> list[list[Tag]]:
        """For each row, a list of the names of its predicted tags, or of its one class."""
        predicted, tags = self._decide(self._outputs(X)), self.tags_
        return [[tags[column] for column in np.flatnonzero(row)] for row in predicted]

    def summary(self) -> str:
        """What was trained and why, and the noise that was corrected for."""
        check_is_fitted(self)
        parts = [f"Learner: {self.learner_ or type(self).__name__}. {self.reason_ or ''}".strip()]
        if self.cpe_description_:
            parts.append(f"Model: {self.cpe_description_}.")
        if self.estimate_ is not None:
            parts.append(self.estimate_.summary())
        elif isinstance(self.noise_, NoiseModel):
            parts.append(f"Noise: {self.noise_!r}")
        return "\n\n".join(parts)

    def without_rows(self) -> Self:
        """A copy that predicts the same and holds nothing about single rows, as ``save`` writes it."""
        plain, settings = copy.copy(self), self.get_params(deep=False)
        for name, blank in ABOUT_ROWS.items():
            if isinstance(
                settings.get(name), Sized | ReviewPlan | Inclusion | PredefinedSplit
            ) and not isinstance(settings[name], str):
                setattr(plain, name, blank)
        if self.estimate_ is not None:
            plain.estimate_ = self.estimate_.without_rows()
        return plain

    def _outputs(self, X: FeaturesLike) -> Outputs:
        """The model's outputs for ``X``, which is checked against the features that were fitted on."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        fitted = getattr(self, "feature_names_in_", None)
        if fitted is not None and sorted(map(str, getattr(X, "columns", ()))) == sorted(fitted):
            X = cast(pd.DataFrame, X)[fitted]
        is_on_cpu = self.model_.is_plain and str(self.device) in ("auto", "cpu")
        if is_on_cpu and (chunks := plain_chunks(X)) is not None:
            if fitted is not None or hasattr(X, "columns") or chunks[0].shape[1] != self.n_features_in_:
                validate_data(self, X, skip_check_array=True, reset=False)
            return np.concatenate(map_in_threads(self.model_.logits, chunks))
        with default_torch_modes():
            features = Features(X, self.device)
            validate_data(self, X, skip_check_array=True, reset=False)
            return self.model_.outputs(features).cpu().numpy()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tags_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class TagClassifier(Learner):
    """A multi-label classifier. Its ``fit`` runs inside ``_minding_splits``, and ends with ``_record``."""

    _is_clone = False  # scikit-learn's searches and cross-validations fit only clones
    _renumbering = Renumbering()

    @abstractmethod
    def _scores(self, outputs: Outputs) -> NDArray[np.float64]:
        """Rows × tags. Only a learner that ``_has_scores`` is asked."""

    def _probabilities_of(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """What rises with the ``scores``, and passes 1/2 where they pass 0."""
        return open_probabilities(scores)

    def _has_scores(self) -> bool:
        return True

    @shares_parameters(LEARNER_PARAMETERS)
    def predict(self, X: FeaturesLike) -> NDArray[np.number | np.bool_]:
        """Rows × tags: 1 for a predicted tag, else 0."""
        return self._decide(self._outputs(X)).astype(self.label_dtype_)

    @available_if(lambda self: self._has_scores())
    @shares_parameters(LEARNER_PARAMETERS)
    def decision_function(self, X: FeaturesLike) -> NDArray[np.float64]:
        """Rows × tags: higher for a likelier tag. A corrected learner's is its unclipped P(true) − 1/2."""
        self._renumbering.check_scores()
        return self._scores(self._outputs(X))

    def _probabilities(self, outputs: Outputs) -> NDArray[np.float64]:
        self._renumbering.check_scores()
        return self._probabilities_of(self._scores(outputs))

    @shares_parameters(LEARNER_PARAMETERS)
    def score(self, X: FeaturesLike, y: LabelsLike | Votes, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that are entirely right (subset accuracy), taking ``y`` to be clean.

        Parameters
        ----------
        y : LabelsLike or Votes
            The true labels, or votes whose majority is taken for them. Unknown cells are ignored.
        """
        labels = as_labels(y.majority() if isinstance(y, Votes) else y, tags=self.tags_)
        check_rows(predicted := self.predict(X), labels)
        weights = check_weights(sample_weight, len(predicted))
        return float(np.average(((predicted == labels.values) | ~labels.known).all(axis=1), weights=weights))

    @contextmanager
    def _minding_splits(self, Y: LabelsLike | Votes, Y_verified: LabelsLike | None) -> Iterator[None]:
        """Note what cross-validation may have done to the labels, and add that to any error of the fit."""
        if self._is_clone:
            check_split_rows(Y, Y_verified)
            self._renumbering = Renumbering.suspect(Y, Y_verified, self.get_params(deep=False))
        try:
            yield
        except ValueError as error:
            if not self._renumbering.refusal:
                raise
            raise ValueError(Message(message_of(error), " ", self._renumbering.refusal)) from None

    def _record(self, X: FeaturesLike, Y: LabelsLike | Votes, labels: Labels) -> None:
        """Note what ``predict`` and scikit-learn need to know of the training data."""
        validate_data(self, X, skip_check_array=True)
        self.tags_ = list(labels.tags)
        # One entry per tag, as cross_val_predict expects. Scorers would read [0] or [0, 1] as a binary task,
        # and invert or drop a column, so one or two tags get a matrix, which they read as multi-label.
        n_tags = len(self.tags_)
        self.classes_ = np.eye(n_tags, 2, dtype=np.int64) if n_tags <= 2 else np.arange(n_tags)
        self.label_dtype_ = "int64"
        if isinstance(Y, np.ndarray) and Y.dtype.kind in "biuf" and Y.shape == labels.shape:
            self.label_dtype_ = Y.dtype.name

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        clone._is_clone = True
        return clone

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = False
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


class EstimatingLearner(Learner):
    """A learner that estimates the noise if its ``noise`` is a name, and else takes that for known.

    Parameters
    ----------
    cpe : {"auto", "linear", "trees", "mlp", "fine-tune"}, CPE, torch.nn.Module or scikit-learn classifier
        The class-probability estimator. It ranks the rows for the noise estimate, and trains the classifier.
        The automatic classifiers default to "auto". The others default to "linear", and then estimate the
        noise with "auto".
        A scikit-learn classifier needs ``sample_weight`` to be corrected.
    verified_sampling : {"random", "selected"}, ReviewPlan or array-like of shape (n_rows,), default="random"
        How the verified cells were chosen, or each row's probability of being chosen. "selected" ones were
        picked for looking wrong, and set no rate. Those of a plan are weighed by its probabilities.
    cv : int, splitter or iterable of (train, test) indices, default=5
        The folds for out-of-sample probabilities. They also choose the ridge, or when to stop.
    level : float, default=0.95
        The confidence level of the intervals in ``estimate_``.

    Attributes
    ----------
    estimate_ : Estimate or None
        The estimate behind ``noise_``, if it was estimated.
    cpe_description_ : str
        What was trained, such as a stack's members with their shares of the weight.
    """

    models_annotators = True
    noise: object
    cpe: CPELike
    verified_sampling: Sampling | ArrayLike
    cv: FoldsLike

    def _estimate(
        self,
        X: FeaturesLike,
        Y: ClassesLike,
        Y_verified: ClassesLike | None,
        sample_weight: ArrayLike | None,
        row_groups: ArrayLike | None,
        options: Options,
        opinions: OpinionsLike | None,
        proba: ArrayLike | None = None,
    ) -> tuple[Evidence, Likelihood | None]:
        """Set ``estimate_`` and its ``noise_``, or None if the noise is known; return what they rest on."""
        if opinions is not None and not isinstance(self.noise, str):
            raise refusal(
                OPINIONS, " can be weighed only where the noise is estimated. Leave out one of the two."
            )
        evidence = gather_evidence(
            X,
            Y,
            options,
            cpe=self.cpe,
            proba=proba,
            Y_verified=Y_verified,
            verified_sampling=self.verified_sampling,
            sample_weight=sample_weight,
            cv=self.cv,
            row_groups=row_groups,
            device=self.device,
            random_state=self.random_state,
            opinions=opinions,
            for_training=True,
        )
        is_default = isinstance(self.cpe, str) and self.cpe == type(self).cpe == "linear"
        judged = replace(evidence, cpe=AutoCPE()) if is_default else evidence
        likelihood, estimate = (
            fit_likelihood(judged, options) if isinstance(self.noise, str) else (None, None)
        )
        self.estimate_, self.noise_ = estimate, None if estimate is None else estimate.noise
        return evidence, likelihood


def open_probabilities(centred: NDArray[np.floating]) -> NDArray[np.float64]:
    """Estimates of a probability less 1/2, as probabilities strictly between 0 and 1, in the same order.

    A correction can push an estimate beyond 0 or 1. Clipping would tie all those, so they are squeezed into
    the ``MARGIN``, and the others make room. None moves further than that from its clipped value.
    """
    inside = np.clip(centred, -0.5, 0.5, dtype=np.float64)
    beyond = np.arctan(centred - inside) * (2 / np.pi)
    return 0.5 + (1 - 2 * MARGIN) * inside + (MARGIN - TINY) * beyond
