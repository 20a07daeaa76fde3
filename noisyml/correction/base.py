"""The scikit-learn side of every learner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from noisyml._base.state import Storable
from noisyml.correction.splitting import check_split_labels
from noisyml.cpe.data.features import Features, FeaturesLike
from noisyml.cpe.devices import DeviceLike
from noisyml.cpe.objectives import TINY
from noisyml.labels import Labels, LabelsLike, Tag, as_labels, check_rows, check_weights
from noisyml.labels.votes import Votes
from noisyml.losses import Loss
from noisyml.noise import NoiseModel

TAG_SETTINGS = ("noise", "loss", "tag_groups", "false_positive", "false_negative")  # these can name tags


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

    def _predict_with_proba(self, X: FeaturesLike) -> tuple[NDArray, NDArray[np.float64] | None]:
        """``predict``, and ``predict_proba`` if there is one, from one run of the model."""
        return self.predict(X), None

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

    def score(self, X: FeaturesLike, y: LabelsLike | Votes, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that are entirely right, as in scikit-learn, taking ``y`` to be clean.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The features.
        y : LabelsLike or Votes
            The true labels, or votes whose majority is taken for them. Unknown cells are ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            Each row's weight.

        Returns
        -------
        float
            The subset accuracy, from 0 to 1.
        """
        labels = as_labels(y.majority() if isinstance(y, Votes) else y, tags=self.tags_)
        check_rows(predicted := self.predict(X), labels)
        weights = check_weights(sample_weight, len(predicted))
        return float(np.average(((predicted == labels.values) | ~labels.known).all(axis=1), weights=weights))

    def _check_split(self, Y: LabelsLike, Y_verified: LabelsLike | None) -> None:
        """Refuse labels that cross-validation has damaged. ``fit`` calls it before it reads them."""
        check_split_labels(
            Y, Y_verified, (name for name in TAG_SETTINGS if _names_tags(getattr(self, name, None)))
        )

    def _record(self, X: FeaturesLike, Y: LabelsLike, labels: Labels) -> None:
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


def _names_tags(setting: object) -> bool:
    """Whether a learner's setting refers to any tag by its name."""
    if isinstance(setting, NoiseModel):
        return _names_tags([setting.tags, getattr(setting, "tag_groups", None)])
    if isinstance(setting, Loss):
        return _names_tags(setting.own_tags())
    if isinstance(setting, Mapping | pd.Series):
        return _names_tags(list(setting.keys()))
    return isinstance(setting, list | tuple) and any(
        isinstance(part, str) or _names_tags(part) for part in setting
    )


def open_probabilities(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """``values`` clipped to lie strictly between 0 and 1, so that their logarithms are finite."""
    return np.clip(values.astype(np.float64), TINY, 1 - TINY)
