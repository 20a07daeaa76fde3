"""Fit a model on a data file, and save it."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from noisyml._files import check_output
from noisyml.commands.inputs import LABEL_SPELLING, NO_NOISE, DataSummary, Inputs, Request
from noisyml.comparison import make_method
from noisyml.correction.base import TagClassifier
from noisyml.estimation import noise_from_rates
from noisyml.labels.names import quote
from noisyml.readers.read import ARRAY_FORMATS
from noisyml.review.to_check import labels_checksum
from noisyml.storage.model_file import save
from noisyml.streaming.processes import join_team


class FitResult(DataSummary):
    learner: str
    reason: str | None
    rates: pd.DataFrame | None
    notes: list[str]


def fit_model(request: Request, out: Path, method: str) -> FitResult | None:
    """Fit a Featurizer and a learner, and save them. Only the process that writes gets a result."""
    check_output(out, request.files)
    make_method(method, **request.learning)
    with ExitStack() as cleanup, join_team(request.device) as team:
        inputs = Inputs(request, team, cleanup)
        learner, dataset = make_method(method, **_learner_options(inputs)), inputs.dataset
        extras = _fit_arguments(inputs, learner, method)
        learner.fit(inputs.X, dataset.labels, **extras)
    if not team.writes:
        return None
    learner.set_params(device="auto", **({} if inputs.proba is None else {"proba": None}))
    save(
        Pipeline([("features", inputs.featurizer), ("classifier", learner)]), out, metadata=_metadata(inputs)
    )
    estimate = getattr(learner, "estimate_", None)
    rates: pd.DataFrame | None = inputs.rates if estimate is None else estimate.rates
    return {
        **inputs.describe(),
        "learner": getattr(learner, "learner_", method),
        "reason": getattr(learner, "reason_", None),
        "rates": rates,
        "notes": [] if estimate is None else estimate.notes(),
    }


def _learner_options(inputs: Inputs) -> dict[str, Any]:
    options, noise = inputs.learning, inputs.request.noise
    if inputs.rates is not None:
        options["noise"] = noise_from_rates(inputs.rates, tags=inputs.dataset.tags)
    elif noise is not None:
        options["noise"] = None if noise.lower() == NO_NOISE else noise.lower()
    if inputs.proba is not None:
        options["proba"] = inputs.proba
    return options


def _fit_arguments(inputs: Inputs, learner: TagClassifier, method: str) -> dict[str, object]:
    """The verified cells and the row groups, for a learner that can use them rightly."""
    extras: dict[str, object] = {}
    verified, settings = inputs.verified, learner.get_params()
    if verified is not None:
        extras["Y_verified"] = verified.cells
        if "verified_sampling" in settings:
            learner.set_params(verified_sampling=verified.sampling)
        elif verified.sampling != "random":
            raise ValueError(f"The method {quote(method)} needs verified rows that were drawn at random.")
    if inputs.dataset.row_groups is not None:
        if "row_groups" not in settings:
            raise ValueError(f"The method {quote(method)} has no option --fold-by. Leave it out.")
        extras["row_groups"] = inputs.dataset.row_groups
    return extras


def _metadata(inputs: Inputs) -> dict[str, object]:
    """The options that ``predict`` and ``evaluate`` fall back on."""
    reading, dataset, format = inputs.request.reading, inputs.dataset, inputs.source.format
    kept = {name: reading[name] for name in ("id", *LABEL_SPELLING) if name in reading}
    if dataset.label_columns and format != "matrix":  # there, they name the training labels' file
        kept["labels"] = dataset.label_columns
    is_unnamed = inputs.featurizer is not None and not inputs.featurizer.named_
    if is_unnamed and (format not in ARRAY_FORMATS or {"features", "ignore"} & reading.keys()):
        kept["features"] = dataset.feature_names
    return {"reading": kept, "labels_checksum": labels_checksum(dataset.labels), "percent_as_share": True}
