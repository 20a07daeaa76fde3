"""The report: one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from noisyml._files import write_whole
from noisyml._types import PathLike
from noisyml._version import __version__
from noisyml.diagnostics import check_assumptions, plug_in_algorithm, prediction_changes, sensitivity
from noisyml.diagnostics.label_errors import expected_errors, list_errors, read_labels
from noisyml.diagnostics.worst_case import final_step
from noisyml.estimation.estimate import NoiseEstimate
from noisyml.estimation.posterior import Posterior
from noisyml.labels import Labels, LabelsLike, check_rows
from noisyml.labels.matrix import is_missing
from noisyml.losses import Hamming
from noisyml.noise import Block
from noisyml.report.figures import data_uri
from noisyml.report.rates import describe_targets
from noisyml.report.sensitivity_plots import plot_prediction_changes, plot_sensitivity
from noisyml.report.verdict import verdict

if TYPE_CHECKING:  # it loads torch
    from noisyml.cpe.features import FeaturesLike

LISTED_ERRORS = 100  # the page lists this many; label_errors.csv has them all
FLAGGED = 0.5  # a label is flagged once it is at least as likely wrong as right
LONGEST_TEXT = 300  # characters of a row's text that are shown

RowValues: TypeAlias = (
    Sequence[object] | np.ndarray | pd.Series | pd.Index | pd.DataFrame
)  # one entry per row
Fields: TypeAlias = dict[str, object]  # values for the template, by name


class _LabelErrors(TypedDict):
    n_flagged: NDArray[np.int64]
    likeliest: list[Fields]
    n_confirmed: int
    confirmed: list[Fields]


def write_report(
    estimate: NoiseEstimate,
    Y: LabelsLike,
    path: PathLike,
    *,
    texts: RowValues | None = None,
    ids: RowValues | None = None,
    classifier: BaseEstimator | None = None,
    X: "FeaturesLike | None" = None,
) -> Path:
    """Write the rates, their evidence, the checks and the likeliest label errors as one HTML file.

    Parameters
    ----------
    estimate : NoiseEstimate
        The result of ``estimate_noise``.
    Y : labels
        The labels that the estimate was made from.
    path : path
        The file to write. An earlier file is replaced only once the new one is complete.
    texts : sequence of str, default=None
        One per row, shown beside the label errors.
    ids : sequence, default=None
        One name per row. Without them, rows go by the index of ``Y``.
    classifier : classifier or Pipeline, default=None
        A fitted classifier. The bounds are then for its learner and loss.
    X : array-like of shape (n_rows, n_features), default=None
        The features, to check whether the noise depends on them, and to count the classifier's predictions
        that other rates would change.

    Returns
    -------
    Path
        The file that was written.
    """
    labels = read_labels(estimate, Y)
    for name, column in (("texts", texts), ("ids", ids)):
        if column is not None:
            check_rows(column, labels, name)
    checks = check_assumptions(estimate, labels, X=X)
    errors = _label_errors(estimate, labels, texts, ids)
    n_flagged = np.zeros(labels.shape[1]) if errors is None else errors["n_flagged"]
    targets = describe_targets(estimate, expected_errors(estimate.noise.blocks, labels), n_flagged)
    n_cells = int(np.count_nonzero(labels.known))
    page = _template().render(
        version=__version__,
        estimate=estimate,
        n_verified=0 if estimate.verified is None else int(estimate.verified.known.any(axis=1).sum()),
        verdict=verdict(targets, n_cells, checks, None if errors is None else int(n_flagged.sum())),
        targets=targets,
        bounds=_bounds(estimate, classifier),
        changes=_changes(estimate, classifier, X),
        checks=checks.to_dict("records"),
        errors=errors,
        has_texts=texts is not None,
    )
    return write_whole(path, page.encode("utf-8", errors="replace"))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("noisyml.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent="{:.1%}".format, whole="{:,.0f}".format, short="{:.3g}".format)
    return environment.get_template("report.html")


def _label_errors(
    estimate: NoiseEstimate, labels: Labels, texts: RowValues | None, ids: RowValues | None
) -> _LabelErrors | None:
    """Each tag's flagged cells, the likeliest errors and the verified ones; None without probabilities."""
    if estimate.proba is None:
        return None
    verified = estimate.verified
    posterior = Posterior.of(estimate, replace(labels, index=None), estimate.proba, verified)

    def listed(among: NDArray[np.bool_] | None) -> list[Fields]:
        errors: dict[tuple[object, ...], Fields] = {}
        for cell in list_errors(posterior, np.finfo(float).tiny, 2 * LISTED_ERRORS, among).to_dict("records"):
            row, swap = cell["row"], [cell["tag"], cell["swap_with"]][:: 1 if cell["given"] else -1]
            cell["tags"] = swap if cell["fix"] == "swap" else [cell["tag"]]
            cell["id"] = _text(labels.row_ids if ids is None else ids, row)
            cell["text"] = "" if texts is None else _text(texts, row)
            errors.setdefault((row, *cell["tags"]), cell)  # the two cells of a swap are shown once
        return list(errors.values())[:LISTED_ERRORS]

    confirmed = (
        None if verified is None else verified.known & labels.known & (verified.values != labels.values)
    )
    return {
        "n_flagged": np.sum([(wrong >= FLAGGED).sum(axis=0) for _, wrong in posterior.chunks()], axis=0),
        "likeliest": listed(None if verified is None else ~verified.known),
        "n_confirmed": 0 if confirmed is None else int(np.count_nonzero(confirmed)),
        "confirmed": [] if confirmed is None else listed(confirmed),
    }


def _text(column: RowValues, row: int) -> str:
    """The entry of one row, cut to a readable length; the columns of a table are joined."""
    value = column.iloc[row] if hasattr(column, "iloc") else column[row]
    parts = value if isinstance(value, pd.Series | np.ndarray | list | tuple) else [value]
    text = " · ".join(str(part) for part in parts if not is_missing(part))
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"


def _bounds(estimate: NoiseEstimate, classifier: BaseEstimator | None) -> Fields:
    learner = None if classifier is None else final_step(classifier)
    algorithm, loss = ("ncplug", Hamming()) if learner is None else (learner.learner_, learner.loss_)
    if algorithm == "ncplug":
        algorithm = plug_in_algorithm(estimate.noise, loss)
    within_intervals = sensitivity(algorithm, estimate, loss=loss)
    along_errors = sensitivity(
        algorithm, estimate, loss=loss, per_target=False, rate_errors=np.linspace(0, 0.1, 6)
    )
    return {
        "algorithm": algorithm,
        "loss": loss.title,
        "reason": getattr(learner, "reason_", None),
        "worst": within_intervals.iloc[0].to_dict(),
        "curve": data_uri(plot_sensitivity(along_errors)),
        "costs": data_uri(plot_sensitivity(within_intervals)),
    }


def _changes(
    estimate: NoiseEstimate, classifier: BaseEstimator | None, X: "FeaturesLike | None"
) -> Fields | None:
    """The measured side, for a classifier with probabilities and the same groups as the estimate."""
    if classifier is None or X is None or not hasattr(classifier, "predict_proba"):
        return None
    own = final_step(classifier).noise_
    if own is not None and _groups(own.for_tags(estimate.tags).blocks) != _groups(estimate.noise.blocks):
        return None
    table = prediction_changes(classifier, X, estimate=estimate)
    return table.iloc[0].to_dict() | {"plot": data_uri(plot_prediction_changes(table))}


def _groups(blocks: Sequence[Block]) -> set[frozenset[int]]:
    return {frozenset(block.columns) for block in blocks}
