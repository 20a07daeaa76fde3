"""The report: one HTML file that needs no network."""

import shlex
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from noisyml._base.files import write_whole
from noisyml._base.messages import Option, Terms
from noisyml._base.types import PathLike
from noisyml._version import __version__
from noisyml.diagnostics import RateCost, check_assumptions
from noisyml.diagnostics.bounds.given_rates import has_sensitivity
from noisyml.diagnostics.bounds.rate_cost import leading_shares, loss_text
from noisyml.diagnostics.given_labels import read_labels
from noisyml.diagnostics.suspects import Suspects
from noisyml.estimation import ClassEstimate, Estimate, NoiseEstimate
from noisyml.estimation.rates.rate import MEASURED
from noisyml.estimation.wording import groups_value
from noisyml.labels import LabelsLike, Votes, check_rows
from noisyml.report.annotators import annotators_section
from noisyml.report.confusion_plot import confusion_grid
from noisyml.report.figures import data_uri
from noisyml.report.rates_section import RATE_WORDS, anchor_curve, describe_targets
from noisyml.report.sensitivity_section import sensitivity_section
from noisyml.report.slices import slices_section
from noisyml.report.suspects_section import (
    RowValues,
    RowViews,
    Thumbnails,
    copies_section,
    direction,
    suspects_section,
)
from noisyml.report.verdict import verdict

if TYPE_CHECKING:
    from noisyml.cpe.data.features import FeaturesLike

_MIX_UP_COLUMNS = {"true": "tag", "given": "given_as", "estimate": "rate"}  # those of classes, and of tags


def write_report(
    estimate: Estimate,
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
    slices: pd.DataFrame | None = None,
    found_slices: pd.DataFrame | None = None,
    name: str | None = None,
    folder: PathLike | None = None,
    gate: str | None = None,
) -> Path:
    """Write how many labels are wrong, the noise rates, and the likeliest label errors as one HTML file.

    Parameters
    ----------
    estimate : Estimate
        The result of ``estimate_noise``. Votes use no ``classifier``, ``X`` or ``cost``.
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
    slices, found_slices : DataFrame, default=None
        The results of ``slice_errors`` and ``find_slices``.
    name : str, default=None
        The data's name, for the title.
    folder : path, default=None
        The audit's folder. The next step is then the command that reviews it.
    gate : str, default=None
        The reason of a quality gate, for the first screen.

    Returns
    -------
    Path
        The file that was written.
    """
    labels, annotators = read_labels(estimate, Y), estimate.annotators
    if isinstance(Y, Votes) and annotators is None:
        raise ValueError(
            "Y holds votes, but the estimate was made from one label per row. Pass those labels."
        )
    for argument, column in (("texts", texts), ("ids", ids)):
        if column is not None:
            check_rows(column, labels, argument)
    views = RowViews(labels.row_ids if ids is None else ids, texts, thumbnail)

    suspects = votes = checks = sensitivity = confusion = None
    if estimate.proba is not None or annotators is not None or estimate.is_one_class:
        suspects = suspects_section(Suspects.of(estimate, labels), views)
    if isinstance(estimate, NoiseEstimate) and (votes := estimate.votes) is None:
        checks = check_assumptions(estimate, labels, X=X)
    if has_sensitivity(estimate):
        sensitivity = sensitivity_section(estimate, labels, classifier, X, cost)
    if isinstance(estimate, ClassEstimate):
        confusion = confusion_grid(estimate)
    n_flagged = np.zeros(labels.shape[1]) if suspects is None else suspects["n_flagged"]
    targets = describe_targets(estimate, labels, n_flagged)
    page = template("report.html").render(
        estimate=estimate,
        n_verified=0 if estimate.verified is None else int(estimate.verified.known.any(axis=1).sum()),
        name=name,
        groups_option=Option("groups", groups_value(estimate)).spelled(Terms.FLAGS),
        gate=gate,
        verdict=verdict(estimate, targets, checks, None if suspects is None else suspects["n_unchecked"]),
        command=None if folder is None else f"noisyml review {shlex.quote(str(folder))}",
        slices=[] if slices is None else slices_section(slices),
        found_slices=[] if found_slices is None else found_slices.to_dict("records"),
        targets=targets,
        has_slips=bool(estimate.n_uncovered) or not all(target.counts_all for target in targets),
        all_rates=[rate for target in targets for rate in target.rates],
        annotators=None if annotators is None else annotators_section(annotators, votes, views),
        mix_ups=estimate.mix_ups.rename(columns=_MIX_UP_COLUMNS).to_dict("records"),
        confusion=confusion,
        sensitivity=sensitivity,
        checks=None if checks is None else checks.to_dict("records"),
        suspects=suspects,
        copies=None if copies is None else copies_section(copies, labels, views),
    )
    return write_whole(path, page.encode("utf-8", errors="replace"))


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    """One for all reports, since it keeps the compiled templates."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("noisyml.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, anchor_curve=anchor_curve, MEASURED=MEASURED)
    environment.filters.update(
        data_uri=data_uri, loss_text=loss_text, leading_shares=leading_shares, direction=direction
    )
    environment.filters.update(
        percent=lambda share: "–" if np.isnan(share) else f"{share:.1%}",
        as_odds=lambda log_odds: f"{np.exp(log_odds):,.{int(log_odds < np.log(10))}f}",
        whole="{:,.0f}".format,
        width=lambda figure: round(72 * figure.get_figwidth()),
        short="{:.3g}".format,
        in_words=lambda rate: RATE_WORDS.get(rate.parameter, rate.parameter),
    )
    return environment
