"""The scikit-learn side of every learner."""

from abc import ABC, abstractmethod
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from noisyml._state import Storable
from noisyml.cpe.devices import DeviceLike
from noisyml.cpe.features import Features, FeaturesLike
from noisyml.cpe.objectives import TINY
from noisyml.labels import Labels, LabelsLike, Tag, as_labels


class TagClassifier(ClassifierMixin, BaseEstimator, Storable, ABC):
    """A multi-label classifier. ``fit`` ends with ``_record``, and ``_predict`` gives 0/1 rows × tags."""

    device: DeviceLike
    tags_: list[Tag]

    @abstractmethod
    def _predict(self, features: Features) -> NDArray[np.integer | np.bool_]: ...

    def predict(self, X: FeaturesLike) -> NDArray[np.number | np.bool_]:
        """0/1, rows × tags.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_tags)
            1 for a predicted tag.
        """
        return self._predict(self._features(X)).astype(self.label_dtype_)

    def predict_tags(self, X: FeaturesLike) -> list[list[Tag]]:
        """For each row, the names of its predicted tags.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        list of lists
            One list for each row.
        """
        return [[self.tags_[column] for column in np.flatnonzero(row)] for row in self.predict(X)]

    def score(self, X: FeaturesLike, y: LabelsLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that are entirely right, as in scikit-learn, taking ``y`` to be clean.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The features.
        y : LabelsLike
            The true labels. Unknown cells are ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            Each row's weight.

        Returns
        -------
        float
            The subset accuracy, from 0 to 1.
        """
        predicted, labels = self.predict(X), as_labels(y, tags=self.tags_)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(((predicted == labels.values) | ~labels.known).all(axis=1), weights=weights))

    def _record(self, X: FeaturesLike, Y: LabelsLike, labels: Labels) -> None:
        """Note what ``predict`` and scikit-learn need to know of the training data."""
        validate_data(self, X, skip_check_array=True)
        self.tags_ = list(labels.tags)
        # One entry per tag, as cross_val_predict expects. Scorers would read [0, 1] as one binary task
        # and keep a single column, so two tags get a matrix, which they read as multi-label.
        self.classes_ = np.eye(2, dtype=np.int64) if len(self.tags_) == 2 else np.arange(len(self.tags_))
        self.label_dtype_ = "int64"
        if isinstance(Y, np.ndarray) and Y.dtype.kind in "biuf" and Y.shape == labels.shape:
            self.label_dtype_ = Y.dtype.name

    def _features(self, X: FeaturesLike) -> Features:
        """``X``, checked against the features that were fitted on."""
        check_is_fitted(self, "tags_")
        fitted = getattr(self, "feature_names_in_", None)
        if fitted is not None and sorted(map(str, getattr(X, "columns", ()))) == sorted(fitted):
            X = cast(pd.DataFrame, X)[fitted]
        features = Features(X, self.device)
        validate_data(self, X, skip_check_array=True, reset=False)
        return features

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tags_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = False
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        tags.input_tags.sparse = True
        return tags


def open_probabilities(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """``values`` clipped to lie strictly between 0 and 1, so that their logarithms are finite."""
    return np.clip(values.astype(np.float64), TINY, 1 - TINY)
