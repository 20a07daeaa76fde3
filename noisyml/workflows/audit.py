"""An audit: how many of a data set's labels are wrong, and which. An earlier one can be given new answers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from noisyml._base.messages import Message, Option, in_keywords, message_of, note, refusal
from noisyml._base.types import PathLike
from noisyml.estimation import Estimate, estimate_noise
from noisyml.estimation.known import estimate_from_rates
from noisyml.estimation.options import CLASSES
from noisyml.review import read_verified
from noisyml.review.live_sheet import SHEET
from noisyml.review.verified import joined
from noisyml.storage import data_checksum
from noisyml.streaming.processes import join_team
from noisyml.workflows.audit_result import AuditResult, check_folder
from noisyml.workflows.inputs import Inputs, read_inputs
from noisyml.workflows.options import AUDIT, listing, parse_keywords
from noisyml.workflows.request import NO_NOISE, Request, first_option

_ABOUT_TAGS = ("tag_groups", "false_positive", "false_negative", "shared_rates")


@listing(AUDIT)
def audit(data: Any, *, out: PathLike | None = None, **options: Any) -> AuditResult:
    """Estimate how many labels are wrong, and list the suspects, as ``noisyml audit`` does.

    The keywords are that command's flags. Each takes the flag's text, or a plain Python value.

    Parameters
    ----------
    data : path or frame
        A file or folder; or a pandas or polars frame, an Arrow table or a Hugging Face Dataset.
    out : path, default=None
        A folder to save the audit in. Without it, nothing is written. The answers of an earlier review in it
        are used.

    Returns
    -------
    AuditResult
        The estimate and the suspects. In a notebook it shows the verdict.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> weights = np.random.default_rng(0).normal([4, 30] * 300)
    >>> pets = pd.DataFrame({"weight": weights, "tags": ["cat", "dog"] * 300})
    >>> pets.loc[::10, "tags"] = "dog"
    >>> found = audit(pets, labels="tags", noise="classes")
    >>> len(found.suspects), set(found.suspects["suggested"])
    (60, {'cat'})
    """
    with in_keywords():
        request = Request.from_keywords(data, parse_keywords(options, AUDIT))
        _check(request)
        folder = None if out is None else check_folder(out, request)
        with join_team(request.device) as team:
            inputs = read_inputs(request, team, for_audit=True)
            if folder is not None:
                inputs = _with_review(inputs, folder / SHEET)
            # Now, since the file may be edited during a long estimate.
            checksum = data_checksum(request.data) if team.writes and isinstance(request.data, Path) else None
            result = AuditResult(inputs, estimate_inputs(inputs), checksum)
        if folder is not None:
            result._write(folder)
        return result


def _check(request: Request) -> None:
    if request.noise_name == NO_NOISE:
        raise refusal("An audit looks for noise, so ", Option("noise"), " cannot be 'none'. Leave it out.")
    clashing = [name for name in _ABOUT_TAGS if name in request.learning]
    clashing += ["opinions"] * ("opinions" in request.reading)
    if request.rates is not None and clashing:
        name = request.rates.name if isinstance(request.rates, Path) else "The table of rates"
        raise refusal(f"{name} sets every rate and group. Leave out ", first_option(clashing), ".")


def _with_review(inputs: Inputs, sheet: Path) -> Inputs:
    """With the answers that a review has saved in the audit's folder, beside any others."""
    request, given = inputs.request, inputs.verified
    if not sheet.is_file() or (isinstance(request.verified, Path) and sheet.samefile(request.verified)):
        return inputs
    try:
        answers = read_verified(sheet, inputs.dataset, inputs.texts)
    except ValueError as error:
        note(f"The answers in {SHEET} were not used. ", message_of(error))
        return inputs
    if given is None:
        return replace(
            inputs, request=replace(request, verified=sheet.absolute()), verified=answers, review=sheet
        )
    return replace(inputs, verified=joined(given, answers), review=sheet)


def estimate_inputs(inputs: Inputs) -> Estimate:
    """The estimate for the inputs' labels, from their features or ``proba``, and their ``verified`` cells."""
    verified, options = inputs.verified, inputs.learning
    if inputs.noise == CLASSES and (clashing := [n for n in (*_ABOUT_TAGS, "on_conflict") if n in options]):
        remedy = Message("Leave it out with ", Option("noise", CLASSES), ".")
        raise refusal(first_option(clashing), " is for rows with several tags. ", remedy)
    if verified is not None:
        options |= {"Y_verified": verified.cells, "verified_sampling": verified.sampling}
    options |= {
        "proba": inputs.earlier or inputs.proba,
        "row_groups": inputs.row_groups,
        "opinions": inputs.dataset.opinions or None,
    }
    if inputs.rates is None:
        estimate = estimate_noise(
            inputs.X, inputs.Y, inputs.noise or "auto", **inputs.default_groups | options
        )
        return inputs.as_of_today(inputs.with_names(estimate))
    if inputs.dataset.votes is not None:
        raise ValueError("A file of rates is for one label per row, not for annotators' votes. Leave it out.")
    return inputs.with_names(estimate_from_rates(inputs.X, inputs.dataset.labels, inputs.rates, **options))
