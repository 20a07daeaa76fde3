"""All the scores of one fitted model on labelled rows."""

import warnings
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from noisyml._base.types import Array
from noisyml.estimation.classes.estimate import HOLDS_ONLY_SLIPS, ClassEstimate
from noisyml.evaluation.corrected import CorrectedScore, mean_loss
from noisyml.evaluation.counts import TagCounts
from noisyml.evaluation.ranking import RANKING_METRICS, rankable_rows
from noisyml.evaluation.scored import ASSUMES_CLEAN, ASSUMES_SLIPS, NOT_UNDONE, Scored
from noisyml.evaluation.scorer import final_learner
from noisyml.labels import Labels, LabelsLike, Votes, as_labels
from noisyml.labels.classes import as_classes, with_verified_classes
from noisyml.labels.plan import Sampling
from noisyml.losses import F1, Hamming
from noisyml.noise import NoiseModel

if TYPE_CHECKING:
    from noisyml.cpe.data.features import FeaturesLike

# Slightly wrong rates can put a score near 0 or 1 a little beyond. An interval further out refutes them.
IMPOSSIBLE_BY = 0.05
_UNKNOWN_SCORE: tuple[float, ...] = (np.nan, 0.0, 1.0)  # an estimate and its bounds


@dataclass(frozen=True, eq=False)
class ModelScores:
    """What ``evaluate_model`` found.

    Attributes
    ----------
    scores : DataFrame
        metric, estimate, lower and upper (a 95% interval), and on_given_labels. The metrics are hamming_loss,
        f1 (the mean over the rows), macro_f1 and micro_f1; for one class per row, accuracy and macro_f1.
    ranking : dict of str to float
        The ranking metrics. Empty unless the labels are clean and the model has a ``decision_function``.
    per_tag : DataFrame
        Each tag's precision, recall and F1, as from ``tag_scores``.
    assumes : str
        What must be true for the scores to hold.
    """

    scores: pd.DataFrame
    ranking: dict[str, float]
    per_tag: pd.DataFrame = field(default_factory=pd.DataFrame)
    assumes: str = ""


def evaluate_model(
    model: BaseEstimator,
    X: "FeaturesLike",
    Y: LabelsLike | Votes,
    noise: NoiseModel | pd.DataFrame | None = None,
    *,
    Y_verified: LabelsLike | None = None,
    verified_sampling: Sampling = "random",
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
    noise : NoiseModel, DataFrame or None, default=None
        The slips in ``Y``, for which the scores are corrected: see ``noise_for_scores``. For one class per
        row it is a confusion matrix, like the model's ``noise_``. None takes ``Y`` as it is.
    Y_verified : labels, default=None
        True labels of some rows. A sample of them measures the scores, and ``noise`` is not used.
    verified_sampling : {"random", "selected"} or ReviewPlan, default="random"
        How those rows were chosen.

    Returns
    -------
    ModelScores
        The scores, cut to the range from 0 to 1. One that the correction makes meaningless is NaN.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, Y = [[0], [1]], np.array([[1, 0], [0, 1]])
    >>> evaluate_model(DecisionTreeClassifier().fit(X, Y), X, Y, None).scores["estimate"].tolist()
    [0.0, 1.0, 1.0, 1.0]
    """
    learner, predicted = final_learner(model), model.predict(X)
    is_one_class = np.ndim(predicted) == 1  # also of a classifier from elsewhere
    read, metrics_of = (_read_classes, _class_metrics) if is_one_class else (_read_tags, _tag_metrics)
    labels, scored, counts = read(learner, predicted, Y, noise, Y_verified, verified_sampling)
    as_given, ranking = Scored.read(labels, scored.predicted, None), {}
    can_rank = not is_one_class and hasattr(model, "decision_function") and rankable_rows(labels).any()
    if can_rank and scored.assumes == ASSUMES_CLEAN:
        decisions = model.decision_function(X)
        ranking = {metric.__name__: metric(labels, decisions) for metric in RANKING_METRICS}
    scores, per_tag = _tables(
        metrics_of(scored, counts), metrics_of(as_given, TagCounts.of(as_given)), counts
    )
    return ModelScores(scores, ranking, per_tag, scored.assumes)


def _read_tags(
    learner: BaseEstimator,
    predicted: Array,
    Y: LabelsLike | Votes,
    noise: NoiseModel | pd.DataFrame | None,
    Y_verified: LabelsLike | None,
    sampling: Sampling,
) -> tuple[Labels, Scored, TagCounts]:
    """The given labels with the learner's tags, what is scored, and its counts."""
    if isinstance(noise, pd.DataFrame):
        raise ValueError("noise is a table, but this model predicts tags. Use noise_from_rates(table).")
    labels = as_labels(Y.majority() if isinstance(Y, Votes) else Y, tags=getattr(learner, "tags_", None))
    if isinstance(Y, Votes):
        Y = Votes(Y.rows, Y.annotators, as_labels(Y.Y, tags=labels.tags), Y.n_rows, index=Y.index)
    scored = Scored.read(Y if isinstance(Y, Votes) else labels, predicted, noise, None, Y_verified, sampling)
    return labels, scored, TagCounts.of(scored)


def _read_classes(
    learner: BaseEstimator,
    predicted: Array,
    Y: LabelsLike | Votes,
    noise: NoiseModel | pd.DataFrame | None,
    Y_verified: LabelsLike | None,
    sampling: Sampling,
) -> tuple[Labels, Scored, TagCounts]:
    """The same, with classes as one-hot tags. Votes stand for the class that has most."""
    if not isinstance(noise, pd.DataFrame | None):
        raise ValueError("This model predicts one class per row, so rates of tags cannot correct its scores.")
    given, checked = with_verified_classes(as_classes(Y).with_classes(learner.classes_), Y_verified)
    labels, verified = given.to_labels(), None if Y_verified is None else given.one_hot(checked)
    guesses = as_classes(predicted).with_classes(given.classes).to_labels()
    scored = Scored.read(labels, guesses, None, None, verified, sampling)
    if noise is None or scored.sample is not None:
        return labels, scored, TagCounts.of(scored)
    if not _holds_only_slips(noise, learner):
        warnings.warn(NOT_UNDONE, stacklevel=3)
        return labels, scored, TagCounts.of(scored)
    matrix = noise.reindex(index=given.classes, columns=given.classes, fill_value=0.0).to_numpy()
    counts = TagCounts.from_cells(scored, labels.values @ np.linalg.pinv(matrix), labels.known)
    return labels, replace(scored, assumes=ASSUMES_SLIPS), counts


def _holds_only_slips(confusion: pd.DataFrame, learner: BaseEstimator) -> bool:
    """A saved model's own matrix has lost its attrs, but its estimate knows."""
    estimate = getattr(learner, "estimate_", None)
    if isinstance(estimate, ClassEstimate) and confusion.equals(estimate.confusion):
        return estimate.holds_only_slips
    return confusion.attrs.get(HOLDS_ONLY_SLIPS, True)


def _class_metrics(scored: Scored, counts: TagCounts) -> dict[str, CorrectedScore]:
    accuracy, macro_f1 = counts.micro_precision(), counts.macro_f1()
    return {"accuracy": CorrectedScore(*accuracy), "macro_f1": CorrectedScore(*macro_f1)}


def _tag_metrics(scored: Scored, counts: TagCounts) -> dict[str, CorrectedScore]:
    metrics = {"hamming_loss": mean_loss(scored, Hamming())}
    whole_rows, needed = (scored.labels, 1) if scored.sample is None else (scored.sample.verified, 2)
    if whole_rows.known.all(axis=1).sum() >= needed:
        loss = mean_loss(scored, F1())
        metrics["f1"] = CorrectedScore(1 - loss, loss.standard_error)
    metrics["macro_f1"] = CorrectedScore(*counts.macro_f1())
    metrics["micro_f1"] = CorrectedScore(*counts.micro_f1())
    return metrics


def _tables(
    metrics: dict[str, CorrectedScore], as_given: dict[str, CorrectedScore], counts: TagCounts
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each score with its 95% interval and its value on the labels as they are; and those of each tag."""
    per_tag = counts.table()
    # The F1 of rows also needs the tags to err independently, so it alone refutes no other score.
    if any(_is_impossible(score) for name, score in metrics.items() if name != "f1"):
        warnings.warn(
            "The corrected scores fell far outside 0 to 1 and were left out: the rates are wrong for these "
            "labels, or their errors are no slips.",
            stacklevel=3,
        )
        values = dict.fromkeys(metrics, _UNKNOWN_SCORE)
        for name in ("precision", "recall", "f1"):
            per_tag[[name, f"{name}_lower", f"{name}_upper"]] = _UNKNOWN_SCORE
        per_tag["n_true"] = np.nan
    else:
        values = {name: _cut_to_fit(name, score) for name, score in metrics.items()}
    rows = [(name, *values[name], float(as_given.get(name, np.nan))) for name in metrics]
    return pd.DataFrame(rows, columns=["metric", "estimate", "lower", "upper", "on_given_labels"]), per_tag


def _is_impossible(score: CorrectedScore) -> bool:
    lower, upper = score.conf_int()
    return lower > 1 + IMPOSSIBLE_BY or upper < -IMPOSSIBLE_BY


def _cut_to_fit(metric: str, score: CorrectedScore) -> tuple[float, ...]:
    """The estimate and its bounds, between 0 and 1."""
    lower, upper = score.conf_int()
    if not 0 <= round(score, 9) <= 1:
        is_void = _is_impossible(score) or (lower <= 0 and upper >= 1)
        warnings.warn(
            f"The corrected {metric} fell outside 0 to 1 and was {'left out' if is_void else 'cut to fit'}: "
            "a sign of few rows, of wrong rates, or of errors that are no slips.",
            stacklevel=2,
        )
        if is_void:
            return _UNKNOWN_SCORE
    return tuple(np.clip([score, lower, upper], 0, 1))
