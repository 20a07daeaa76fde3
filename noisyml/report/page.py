"""The report: one HTML file that needs no network."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from noisyml._base.files import write_whole
from noisyml._base.types import PathLike
from noisyml._version import __version__
from noisyml.diagnostics import RateCost, check_assumptions
from noisyml.diagnostics.class_errors import read_classes
from noisyml.diagnostics.given_labels import read_labels
from noisyml.diagnostics.label_errors import list_errors
from noisyml.estimation import ClassEstimate, NoiseEstimate
from noisyml.estimation.posterior import Posterior
from noisyml.features.copies import differing_copies
from noisyml.labels import Labels, LabelsLike, Votes, check_rows
from noisyml.labels.matrix import is_missing
from noisyml.report.rates import describe_targets
from noisyml.report.sensitivity_section import sensitivity_section
from noisyml.report.verdict import verdict
from noisyml.report.votes_section import votes_section

if TYPE_CHECKING:  # it loads torch
    from noisyml.cpe.data.features import FeaturesLike

LISTED_ERRORS = 100  # the page lists this many; label_errors.csv has them all
LISTED_COPIES = 50  # groups of copies; copies.csv has them all
COPIES_OF_A_ROW = 6  # the most rows that are shown of one group
FLAGGED = 0.5  # a label is flagged once it is at least as likely wrong as right
LONGEST_TEXT = 300  # characters of a row's text that are shown

RowValues: TypeAlias = (
    Sequence[object] | np.ndarray | pd.Series | pd.Index | pd.DataFrame
)  # one entry per row
Fields: TypeAlias = dict[str, object]  # values for the template, by name
Thumbnails: TypeAlias = Callable[[int], str | None]  # from a row's position to its picture as a data: URI


class _LabelErrors(TypedDict):
    n_flagged: NDArray[np.int64]
    n_unchecked: int
    likeliest: list[Fields]
    n_confirmed: int
    confirmed: list[Fields]


def write_report(
    estimate: NoiseEstimate | ClassEstimate,
    Y: LabelsLike | Votes,
    path: PathLike,
    *,
    texts: RowValues | None = None,
    ids: RowValues | None = None,
    classifier: BaseEstimator | None = None,
    X: "FeaturesLike | None" = None,
    thumbnail: Thumbnails | None = None,
    copies: ArrayLike | None = None,
    cost: RateCost | None = None,
) -> Path:
    """Write how many labels are wrong, each tag's rates, and the likeliest label errors as one HTML file.

    Parameters
    ----------
    estimate : NoiseEstimate or ClassEstimate
        The result of ``estimate_noise``. Classes use only ``texts``, ``ids`` and ``thumbnail``.
    Y : labels or Votes
        The labels that the estimate was made from. An estimate from votes adds a section on the annotators.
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
    thumbnail : callable, default=None
        From a row's position to its picture, such as ``thumbnail_uri(paths[row])``, or to None. It is called
        only for the rows that are shown.
    copies : array-like of shape (n_rows,), default=None
        A value per row that copies share, as from ``find_copies``. Those whose labels differ are listed.
    cost : RateCost, default=None
        The result of ``rate_cost(estimate)``, if you have it already. It saves working that out again.

    Returns
    -------
    Path
        The file that was written.
    """
    if isinstance(estimate, ClassEstimate):
        from noisyml.report.classes import write_class_report  # it imports this module

        read_classes(estimate, Y)
        return write_class_report(estimate, path, texts=texts, ids=ids, thumbnail=thumbnail)
    labels = read_labels(estimate, Y)
    if isinstance(Y, Votes) and estimate.votes is None:
        raise ValueError(
            "Y holds votes, but the estimate was made from one label per row. Pass those labels."
        )
    for name, column in (("texts", texts), ("ids", ids)):
        if column is not None:
            check_rows(column, labels, name)

    @cache
    def describe_row(row: int) -> Fields:
        return {
            "id": _text(labels.row_ids if ids is None else ids, row),
            "text": "" if texts is None else _text(texts, row),
            "picture": None if thumbnail is None else thumbnail(row),
        }

    votes, errors = estimate.votes, _label_errors(estimate, labels, describe_row)
    checks = check_assumptions(estimate, labels, X=X) if votes is None else None
    n_flagged = np.zeros(labels.shape[1]) if errors is None else errors["n_flagged"]
    targets = describe_targets(estimate, labels, n_flagged)
    page = _template().render(
        version=__version__,
        estimate=estimate,
        n_verified=0 if estimate.verified is None else int(estimate.verified.known.any(axis=1).sum()),
        verdict=verdict(estimate, targets, checks, None if errors is None else errors["n_unchecked"]),
        targets=targets,
        mix_ups=estimate.mix_ups.to_dict("records"),
        annotators=None if votes is None else votes_section(votes, describe_row),
        sensitivity=sensitivity_section(estimate, labels, classifier, X, cost) if votes is None else None,
        checks=None if checks is None else checks.to_dict("records"),
        errors=errors,
        copies=None if copies is None else _copies(copies, labels, describe_row),
        has_texts=texts is not None,
    )
    return write_whole(path, page.encode("utf-8", errors="replace"))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("noisyml.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=_percent, whole="{:,.0f}".format, short="{:.3g}".format)
    return environment.get_template("report.html")


def _percent(share: float) -> str:
    return "–" if np.isnan(share) else f"{share:.1%}"


def _copies(copies: ArrayLike, labels: Labels, describe_row: Callable[[int], Fields]) -> Fields | None:
    """The first groups of copies whose labels differ, each with a row for every way that it is labelled."""
    found = differing_copies(copies, replace(labels, index=None))
    if found.empty:
        return None
    names = found["group"].unique()
    shown = found[found["group"].isin(names[:LISTED_COPIES])].assign(given=lambda f: f["given"].map(tuple))
    shown = shown.drop_duplicates(["group", "given"]).groupby("group").head(COPIES_OF_A_ROW)
    groups = [
        [line | describe_row(line["row"]) for line in group.to_dict("records")]
        for _, group in shown.groupby("group", sort=False)
    ]
    return {"n_rows": len(found), "n_groups": len(names), "groups": groups}


def _label_errors(
    estimate: NoiseEstimate, labels: Labels, describe_row: Callable[[int], Fields]
) -> _LabelErrors | None:
    """Each tag's flagged cells, the likeliest errors and the verified ones; None without probabilities."""
    if estimate.proba is None and estimate.votes is None:
        return None
    verified = estimate.verified
    posterior = Posterior.of(estimate, replace(labels, index=None), estimate.proba, verified)

    def listed(among: NDArray[np.bool_] | None) -> list[Fields]:
        errors: dict[tuple[object, ...], dict[str, Any]] = {}
        for cell in list_errors(posterior, np.finfo(float).tiny, 2 * LISTED_ERRORS, among).to_dict("records"):
            row, swap = cell["row"], [cell["tag"], cell["swap_with"]][:: 1 if cell["given"] else -1]
            cell["tags"] = swap if cell["fix"] == "swap" else [cell["tag"]]
            errors.setdefault((row, *cell["tags"]), cell)  # the two cells of a swap are shown once
        return [cell | describe_row(cell["row"]) for cell in list(errors.values())[:LISTED_ERRORS]]

    confirmed = (
        None if verified is None else verified.known & labels.known & (verified.values != labels.values)
    )
    n_flagged = np.sum([(wrong >= FLAGGED).sum(axis=0) for _, wrong in posterior.chunks()], axis=0)
    n_confirmed = 0 if confirmed is None else int(np.count_nonzero(confirmed))
    return {
        "n_flagged": n_flagged,
        "n_unchecked": int(n_flagged.sum()) - n_confirmed,
        "likeliest": listed(None if verified is None else ~verified.known),
        "n_confirmed": n_confirmed,
        "confirmed": [] if confirmed is None else listed(confirmed),
    }


def _text(column: RowValues, row: int) -> str:
    """The entry of one row, cut to a readable length; the columns of a table are joined."""
    value = column.iloc[row] if hasattr(column, "iloc") else column[row]
    parts = value if isinstance(value, pd.Series | np.ndarray | list | tuple) else [value]
    text = " · ".join(str(part) for part in parts if not is_missing(part))
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"
