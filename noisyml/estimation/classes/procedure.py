"""``estimate_classes``: from arguments to observations, and from the model of slips to an estimate."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator

from noisyml._base import progress
from noisyml._base.types import Seed
from noisyml.cpe import CPELike, as_cpe
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.devices import DeviceLike
from noisyml.cpe.folds import FoldsLike
from noisyml.estimation.classes.bounds import ClassCounts
from noisyml.estimation.classes.estimate import ClassEstimate
from noisyml.estimation.classes.likelihood import Beliefs
from noisyml.estimation.classes.observations import ClassObservations, inclusion_probabilities
from noisyml.estimation.classes.slips import find_slips
from noisyml.estimation.classes.verified import checked_counts, posterior_of, powered_posterior
from noisyml.estimation.intervals import check_level
from noisyml.labels import check_rows, check_weights, name_some
from noisyml.labels.classes import UNKNOWN, ClassesLike, as_classes, with_class_proba, with_verified_classes
from noisyml.labels.plan import Sampling

METHODS = ("auto", "anchors", "verified")
# A label of a rare class is as likely wrong as any label, but at most this: below the default for a flag.
MOST_DOUBT_UNSEEN = 0.45


def estimate_classes(
    X: FeaturesLike | None,
    y: ClassesLike,
    *,
    method: str = "auto",
    cpe: CPELike = "linear",
    proba: ArrayLike | None = None,
    Y_verified: ClassesLike | None = None,
    verified_sampling: Sampling | ArrayLike = "random",
    cv: FoldsLike = 5,
    row_groups: ArrayLike | None = None,
    level: float = 0.95,
    device: DeviceLike = "auto",
    random_state: Seed = None,
    sample_weight: ArrayLike | None = None,
) -> ClassEstimate:
    """Estimate which classes are taken for which, with intervals: ``estimate_noise(X, y, model="classes")``.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features), or None
        The features. May be None with ``proba``, with ``Votes``, or with rows that were verified at random.
    y : array-like of shape (n_rows,) or (n_rows, n_classes), or Votes
        The given classes, of any one type, where None and NaN are unknown; or a one-hot matrix; or votes.
    method : {"auto", "anchors", "verified"}, default="auto"
        The evidence to use: all that there is, all but the verified rows, or all but the features.
    cpe : {"linear", "mlp"}, CPE, torch module or scikit-learn classifier, default="linear"
        The class-probability estimator. It need not be calibrated.
    proba : array-like of shape (n_rows, n_classes) or None, default=None
        Your own out-of-sample P(given class | x), used in place of ``cpe``. The columns are the sorted
        classes, or are named in a DataFrame.
    Y_verified : array-like of shape (n_rows,) or None, default=None
        True classes, with None or NaN in the rows that were not checked. A Series may hold only the others.
    verified_sampling : {"random", "selected"}, ReviewPlan or array-like of shape (n_rows,), default="random"
        How the verified rows were chosen, or each one's probability of being chosen. Rows that were
        "selected" for looking wrong set no rate.
    cv : int, splitter or iterable of (train, test) indices, default=5
        The folds for the out-of-fold probabilities.
    row_groups : array-like of shape (n_rows,) or None, default=None
        Rows with equal values stay in one fold.
    level : float, default=0.95
        The confidence level of the intervals.
    device : str or torch.device, default="auto"
        Where the CPE is fitted, such as "cpu" or "cuda". "auto" takes a GPU if there is one.
    random_state : int, numpy Generator or RandomState, or None, default=None
        Seeds the folds and the CPE.
    sample_weight : array-like of shape (n_rows,) or None, default=None
        Weighs the rows in the CPE's fit. In the counts, every row of positive weight counts once.

    Returns
    -------
    ClassEstimate
        The confusion matrix and the classes' error rates with their intervals, and each row's posterior.

    Examples
    --------
    Three in ten cats are given as dogs:

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> true = rng.integers(3, size=1500)
    >>> X = 4 * np.eye(3)[true] + rng.normal(size=(1500, 3))
    >>> y = np.array(["cat", "dog", "fox"])[true + ((true == 0) & (rng.random(1500) < 0.3))]
    >>> estimate_classes(X, y, random_state=0).mix_ups.loc[0, ["true", "given"]].tolist()
    ['cat', 'dog']
    """
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(
            f"With one class per row, method must be one of {name_some(METHODS)}, not {method!r}."
        )
    check_level(level)
    observations = observe(
        X,
        y,
        cpe=cpe,
        proba=proba,
        Y_verified=Y_verified,
        verified_sampling="selected" if method == "anchors" else verified_sampling,
        sample_weight=sample_weight,
        fits_features=X is not None and proba is None and method != "verified",
        cv=cv,
        row_groups=row_groups,
        device=device,
        random_state=random_state,
    )
    is_sampled = (observations.sampled != UNKNOWN).any()
    if method == "verified" and not is_sampled:
        raise ValueError("method='verified' needs Y_verified with rows that were drawn at random.")
    if not (observations.has_features or is_sampled or (observations.labels.n_votes > 1).any()):
        raise ValueError(
            "X is None, and nothing else tells a wrong class from a right one. Pass the features, "
            "out-of-sample probabilities as proba, verified rows, or Votes with several votes on a row."
        )
    return estimate_from(observations, level, method)


def observe(
    X: FeaturesLike | None,
    y: ClassesLike,
    *,
    cpe: CPELike,
    proba: ArrayLike | None,
    Y_verified: ClassesLike | None,
    verified_sampling: Sampling | ArrayLike,
    sample_weight: ArrayLike | None,
    fits_features: bool,
    cv: FoldsLike,
    row_groups: ArrayLike | None,
    device: DeviceLike,
    random_state: Seed,
) -> ClassObservations:
    """Check the arguments of ``estimate_classes``. Unless ``fits_features``, only X's rows are looked at."""
    labels, supplied = (as_classes(y), None) if proba is None else with_class_proba(as_classes(y), proba)
    if len(labels.votes) == 0:
        raise ValueError("No row of y has a class: all are None, NaN or empty.")
    given_classes, (labels, verified) = labels.classes, with_verified_classes(labels, Y_verified)
    if labels.shape[1] < 2:
        raise ValueError(
            f"y has only one class, {name_some(labels.classes)}. At least two classes are needed."
        )
    if supplied is not None and len(given_classes) < labels.shape[1]:
        supplied = pd.DataFrame(supplied, columns=given_classes).reindex(columns=labels.classes, fill_value=0)
        supplied = supplied.to_numpy(np.float32)
    weights, data = check_weights(sample_weight, labels.n_rows), None
    if fits_features:
        if isinstance(cv, BaseCrossValidator):  # a stratified one needs the classes as one column
            cv = cv.split(np.empty((labels.n_rows, 0)), labels.given, row_groups)
        data = TrainingSet(
            X,
            labels.to_labels(),
            sample_weight=weights,
            cv=cv,
            row_groups=row_groups,
            device=device,
            random_state=random_state,
        )
    elif X is not None:
        check_rows(X, labels.to_labels())
    inclusion = inclusion_probabilities(verified_sampling, verified)
    observations = ClassObservations(labels, verified, inclusion, data, as_cpe(cpe), supplied, weights)
    if not observations.labelled.any():
        raise ValueError("Every row that has a class has a sample_weight of 0.")
    return observations


def estimate_from(observations: ClassObservations, level: float, method: str = "auto") -> ClassEstimate:
    """``estimate_classes``, for inputs that are already checked."""
    labels = observations.labels
    with progress.task("Estimating the noise"):
        model, shows_slips = find_slips(observations)
    beliefs = model.beliefs()
    posterior = judge_rows(observations, beliefs)
    powered = powered_posterior(observations, posterior)
    votes = pd.DataFrame(
        {"given": labels.votes, "predicted": beliefs.predicted, "sureness": beliefs.sureness}
    )
    votes = votes.assign(weight=1 / labels.n_votes[labels.rows])[observations.counted[labels.rows]]
    counts = ClassCounts.of(votes, shows_slips, *checked_counts(observations))
    # An annotator's own rates scale the model's matrix, so with annotators the posterior gives their mixture.
    joint = (labels.shares.T @ (posterior * observations.labelled[:, None])).T
    matrix = model.confusion if labels.annotators is None else _as_rates(joint)
    matrix = matrix if shows_slips else np.eye(labels.shape[1])
    matrix[counts.is_verified] = _as_rates((labels.shares.T @ powered).T)[counts.is_verified]
    rows = np.flatnonzero(observations.labelled)
    return ClassEstimate(
        labels=labels,
        matrix=matrix,
        class_sizes=joint.sum(axis=1),
        posterior=with_answers(posterior, observations.verified),
        counts=counts,
        shows_slips=shows_slips,
        n_labels=len(rows),
        n_wrong=len(rows) - float(powered[rows, labels.given[rows]].sum(dtype=np.float64)),
        method=method,
        level=level,
        proba=np.exp(observations.logits) if observations.has_features else None,
        verified=observations.verified,
        verified_sampling="selected" if observations.inclusion is None else "random",
        rare_classes=np.unique(labels.given[observations.too_rare]),
    )


def judge_rows(observations: ClassObservations, beliefs: Beliefs) -> NDArray[np.float32]:
    """Rows × classes: P(true class | all that is known of the row but its verified class)."""
    posterior, given = posterior_of(observations, beliefs), observations.labels.given
    if len(rare := np.flatnonzero(observations.too_rare)):
        judged = np.flatnonzero(observations.counted)
        mean_error = min(
            (1 - posterior[judged, given[judged]]).sum() / max(len(judged), 1), MOST_DOUBT_UNSEEN
        )
        others = np.exp(beliefs.log_prior[rare])
        others[np.arange(len(rare)), given[rare]] = 0
        posterior[rare] = mean_error * others / others.sum(axis=1, keepdims=True)
        posterior[rare, given[rare]] = 1 - mean_error
    return posterior


def with_answers(probabilities: NDArray[np.float32], verified: NDArray[np.int64]) -> NDArray[np.float32]:
    """Make each verified row sure of its class, in place."""
    rows = np.flatnonzero(verified != UNKNOWN)
    probabilities[rows] = verified[rows, None] == np.arange(probabilities.shape[1])
    return probabilities


def _as_rates(joint: NDArray[np.floating]) -> NDArray[np.float64]:
    """Each row's shares. A class without rows is always given rightly."""
    joint = joint.clip(0) + 1e-9 * np.eye(len(joint))
    return joint / joint.sum(axis=1, keepdims=True)
