"""All the scores of one fitted model on labelled rows."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from noisyml.evaluation.corrected import corrected_score
from noisyml.evaluation.ranking import average_precision, coverage, one_error, rankable_rows, ranking_loss
from noisyml.labels import Labels, LabelsLike, as_labels
from noisyml.noise import NoiseModel

if TYPE_CHECKING:  # it loads torch
    from noisyml.cpe.features import FeaturesLike

_RANKING = (average_precision, one_error, coverage, ranking_loss)


@dataclass(frozen=True, eq=False)
class ModelScores:
    """What ``evaluate_model`` found.

    Attributes
    ----------
    scores : DataFrame
        The Hamming loss and F1: metric, estimate, lower and upper (a 95% interval), and on_given_labels.
    ranking : dict of str to float
        The ranking metrics. Empty unless the labels are clean and the model has a ``decision_function``.
    """

    scores: pd.DataFrame
    ranking: dict[str, float]


def evaluate_model(
    model: BaseEstimator, X: "FeaturesLike", Y: LabelsLike, noise: NoiseModel | None
) -> ModelScores:
    """Score a fitted model on the true labels, as ``noisyml evaluate`` does.

    Parameters
    ----------
    model : classifier or Pipeline
        Fitted on other rows than these.
    X : array-like of shape (n_rows, n_features)
        The features.
    Y : labels
        The given labels, in any form that ``fit`` takes.
    noise : NoiseModel or None
        The noise in ``Y``, for which the scores are corrected. None means that ``Y`` is clean.

    Returns
    -------
    ModelScores
        The scores, cut to the range from 0 to 1.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, Y = [[0], [1]], np.array([[1, 0], [0, 1]])
    >>> evaluate_model(DecisionTreeClassifier().fit(X, Y), X, Y, None).scores["estimate"].tolist()
    [0.0, 1.0]
    """
    labels = as_labels(Y, tags=getattr(model[-1] if hasattr(model, "steps") else model, "tags_", None))
    scores, ranking = _scores(labels, model.predict(X), noise), {}
    if noise is None and hasattr(model, "decision_function") and rankable_rows(labels).any():
        decisions = model.decision_function(X)
        ranking = {metric.__name__: metric(labels, decisions) for metric in _RANKING}
    return ModelScores(scores, ranking)


def _scores(labels: Labels, predicted: LabelsLike, noise: NoiseModel | None) -> pd.DataFrame:
    """The Hamming loss and F1, each with its 95% interval and its value on the labels as they are."""
    rows = []
    for metric, loss in (("hamming_loss", "hamming"), ("f1", "f1")):
        if loss == "f1" and not labels.known.all(axis=1).any():
            continue
        given = corrected_score(labels, predicted, None, loss)
        true = given if noise is None else corrected_score(labels, predicted, noise, loss)
        if not 0 <= true <= 1:
            warnings.warn(
                f"The corrected {metric} fell outside 0 to 1 and was cut to fit: a sign of few rows, or of "
                "wrong rates.",
                stacklevel=3,
            )
        values = np.clip([true, *true.conf_int(), given], 0, 1)
        rows.append([metric, *(values if loss == "hamming" else 1 - values[[0, 2, 1, 3]])])
    return pd.DataFrame(rows, columns=["metric", "estimate", "lower", "upper", "on_given_labels"])
