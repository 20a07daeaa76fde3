"""Does the noise model fit the data? Each check ends in one sentence that says what to do."""

from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from noisyml._base.types import Array
from noisyml.diagnostics import independence
from noisyml.diagnostics.bounds.boxes import Box
from noisyml.diagnostics.bounds.given_rates import read_boxes
from noisyml.diagnostics.given_labels import read_labels, read_verified
from noisyml.estimation import ClassEstimate, NoiseEstimate
from noisyml.estimation.tags.bayes import state_probabilities
from noisyml.labels import Labels, LabelsLike, Tag, check_rows, name_some
from noisyml.labels.convert import unwrap

MOST_ROWS = 5000  # verified rows beyond these add time, but hardly any power
MOST_FEATURES = 2000
WEAK_SIGNAL = 0.25  # the eigenvalue below which a correction magnifies errors more than fourfold
N_FAMILIES = 4  # difficulty, features, rows and pairs share the level equally
_VERIFY = "check a few hundred rows drawn at random and pass them as verified"


class Finding(NamedTuple):
    status: str
    finding: str
    targets: tuple[Tag, ...] = ()
    p_value: float = np.nan


def check_assumptions(
    estimate: NoiseEstimate,
    Y: LabelsLike,
    *,
    X: Any = None,
    Y_verified: LabelsLike | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Check what the noise model assumes, as far as the data allow.

    Parameters
    ----------
    estimate : NoiseEstimate
        The result of ``estimate_noise``.
    Y : LabelsLike
        The labels that it was made from.
    X : array-like, default=None
        The features. Without them, errors are tested only against the classifier's probabilities.
    Y_verified : LabelsLike, default=None
        Checked cells of rows drawn at random, beside the estimate's own.
    alpha : float, default=0.05
        The chance that any of the statistical tests warns when the model is right.

    Returns
    -------
    DataFrame
        One row per check: check, status ("passed", "warning" or "not run"), p_value (adjusted for all
        tests; NaN where the check is no test), targets (the tags and groups at fault) and finding.
    """
    if not isinstance(alpha, Real) or not 0 < alpha < 0.5:
        raise ValueError(f"alpha is the chance of a false alarm, such as 0.05, but is {alpha!r}.")
    if isinstance(estimate, ClassEstimate):
        raise ValueError("The estimate is for one class per row, but the checks are for tags.")
    labels, boxes = read_labels(estimate, Y), read_boxes(estimate)[1]
    if X is not None:
        check_rows(X, labels)
    selected = estimate.verified_sampling != "random"  # a plan favours suspects, and the tests weigh no rows
    if selected and Y_verified is not None:
        estimate, selected = replace(estimate, verified=None), False
    verified = read_verified(estimate, labels, Y_verified)
    if verified is None or not verified.known.any():
        features = together = outside = _not_run("only verified rows show which labels are wrong")
    else:
        sample = _Sample(boxes, labels, verified)
        outside = _outside_model(sample)
        if selected:
            features = together = _not_run("rows picked for looking wrong would distort it")
        else:
            features, together = _features(sample, estimate.proba, X, alpha), _together(sample, alpha)
    findings = {
        "feature dependence": features,
        "errors together": together,
        "impossible errors": outside,
        "anchors": _anchors(estimate),
        "near singularity": _singularity(boxes),
    }
    table = pd.DataFrame(list(findings.values())).assign(check=list(findings))
    return table[["check", "status", "p_value", "targets", "finding"]]


def _not_run(reason: str) -> Finding:
    return Finding("not run", f"This check could not run, as {reason}: {_VERIFY}.")


class _Sample:
    """The verified ``rows``, and each block's ``true`` and ``given`` states in them (-1 if unknown)."""

    def __init__(self, boxes: list[Box], labels: Labels, verified: Labels) -> None:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(verified.known.any(axis=1)))
        self.boxes, self.rows = boxes, np.sort(rows[:MOST_ROWS])
        parts = verified.take(self.rows), labels.take(self.rows)
        self.true, self.given = ([box.block.state_of(part) for box in boxes] for part in parts)
        self.strata = independence.strata_of(self.true, self.given)

    def passed(self, effect: str, p_value: float) -> Finding:
        text = f"No sign that errors {effect}, in {len(self.rows):,} verified rows."
        return Finding("passed", text, (), p_value)

    def targets(self, blocks: Any) -> tuple[Tag, ...]:
        return tuple(dict.fromkeys(self.boxes[block].target for block in blocks))


def _adjust(tests: dict[Any, float], n_tests: int = 0) -> list[tuple[float, Any]]:
    """Holm's p-values within a family, times the number of families, each with its name; smallest first.

    Those of the ``n_tests`` that are not listed count as 1. statsmodels' version would need them all, and
    runs the garbage collector on every call.
    """
    names = sorted(tests, key=tests.__getitem__)
    steps = np.array([tests[name] for name in names]) * (max(n_tests, len(names)) - np.arange(len(names)))
    return list(zip(np.minimum(N_FAMILIES * np.maximum.accumulate(steps), 1).tolist(), names, strict=True))


def _features(sample: _Sample, proba: Array | None, X: Any, alpha: float) -> Finding:
    features = None if X is None else _numeric_rows(X, sample.rows)
    if proba is None and features is None:
        return Finding("not run", "This check could not run without numeric features: pass X.")
    tests = []
    if proba is not None:
        own = proba[sample.rows]
        ease = [state_probabilities(box.block, own) for box in sample.boxes]
        tests += _adjust(independence.difficulty_tests(sample.strata, ease))
    if features is not None:
        tests += _adjust(independence.feature_tests(sample.strata, features))
    if not tests:
        return _not_run(f"the {len(sample.rows):,} verified rows hold too few errors")
    p_value = min(p for p, _ in tests)
    if p_value > alpha:
        tested_against = "how hard a row is" if features is None else "the features"
        return sample.passed(f"depend on {tested_against}", p_value)
    targets = sample.targets(stratum.block for p, stratum in tests if p <= alpha and stratum is not None)
    where = f" in {name_some(targets)}" if targets else ""
    text = (
        f"Errors{where} depend on the features, so the rates are only averages and the bounds may not hold: "
        "compare a corrected and an uncorrected classifier on verified rows before you choose one."
    )
    return Finding("warning", text, targets, p_value)


def _numeric_rows(X: Any, rows: Array) -> Array | None:
    """These rows of the numeric features, dense, with gaps as zeros; None for text or a ``RowSource``."""
    from sklearn.utils import _safe_indexing  # slow to load, and the bounds do not need it

    if not hasattr(X := unwrap(X), "__getitem__") and not sparse.issparse(X):
        return None
    if sparse.issparse(X):
        part = sparse.csr_array(X)[rows]
        commonest = np.argsort(-np.bincount(part.indices, minlength=part.shape[1]), kind="stable")
        part = part[:, commonest[:MOST_FEATURES]].toarray()
    else:
        numeric = pd.DataFrame(_safe_indexing(X, rows)).infer_objects().select_dtypes(["number", "bool"])
        part = numeric.to_numpy(np.float64, na_value=0)
    return np.nan_to_num(part.astype(np.float64), posinf=0, neginf=0) if part.shape[1] else None


def _together(sample: _Sample, alpha: float) -> Finding:
    if len(sample.boxes) == 1:
        return Finding("passed", "The model has a single block, so it assumes no independence between tags.")
    n_rows = len(sample.rows)
    pairs = _adjust(*independence.pair_tests(sample.strata, n_rows)) if sample.strata else []
    if not pairs:
        return _not_run(f"the {n_rows:,} verified rows hold too few errors")
    p_value = min(pairs[0][0], N_FAMILIES * independence.row_test(sample.strata, n_rows, alpha / N_FAMILIES))
    if p_value > alpha:
        return sample.passed("go together across tags", p_value)
    linked = [sample.targets(pair) for p, pair in pairs if p <= alpha]
    if not linked:
        text = (
            "Errors pile up in some rows, which the model does not expect: look for a careless source or "
            "batch, and recheck whole rows."
        )
        return Finding("warning", text, (), p_value)
    more = f" (and in {len(linked) - 1} more {'pair' if len(linked) == 2 else 'pairs'})" * (len(linked) > 1)
    text = (
        f"Errors in {linked[0][0]!r} and {linked[0][1]!r}{more} go together: if such tags are mistaken "
        "for each other, put them in one of the tag groups, and otherwise recheck whole rows."
    )
    return Finding("warning", text, tuple(dict.fromkeys(tag for pair in linked for tag in pair)), p_value)


def _outside_model(sample: _Sample) -> Finding:
    """Verified errors that have probability zero at any rates within the intervals."""
    counts = []
    for box, true, given in zip(sample.boxes, sample.true, sample.given, strict=True):
        possible = box.extremes().max(axis=0) > 0
        counts.append(int((~possible[true, given] & (true >= 0) & (given >= 0)).sum()))
    if not any(counts):
        return Finding("passed", "The verified rows hold no error of a kind that the model rules out.")
    targets = sample.targets(np.flatnonzero(counts))
    text = (
        f"The model rules out {sum(counts):,} of the verified errors, in {name_some(targets)}: free any rate "
        "that is fixed at 0, and use the model 'group' where a whole group can be missed or added."
    )
    return Finding("warning", text, targets)


def _anchors(estimate: NoiseEstimate) -> Finding:
    def with_evidence(evidence: str) -> tuple[Tag, ...]:
        return tuple(dict.fromkeys(rate.target for rate in estimate.entries if rate.evidence == evidence))

    if lacking := with_evidence("none"):
        text = (
            f"The data cannot tell some rate of {name_some(lacking)}, for want of rows that the classifier "
            f"is sure about: use stronger features, or {_VERIFY}."
        )
        return Finding("warning", text, lacking)
    if pooled := with_evidence("pooled"):
        text = (
            f"Some rate of {name_some(pooled)} is borrowed from other tags, not counted on its own: if such "
            f"tags are labelled differently from the rest, {_VERIFY}."
        )
        return Finding("warning", text, pooled)
    return Finding("passed", "Every estimated rate rests on anchors of its own or on verified rows.")


def _singularity(boxes: list[Box]) -> Finding:
    signals = np.array([np.abs(np.linalg.eigvals(box.block.matrix)).min() for box in boxes])
    weak = tuple(boxes[index].target for index in np.argsort(signals) if signals[index] < WEAK_SIGNAL)
    factor = f"up to {1 / signals.min():.1f} times"
    if not weak:
        text = f"The estimated model is far from singular: correcting magnifies errors {factor}."
        return Finding("passed", text)
    text = (
        f"The labels of {name_some(weak)} are close to random, so correcting them magnifies every error "
        f"{factor}: relabel these tags, or merge those that are confused."
    )
    return Finding("warning", text, weak)
