"""Fit a model for the true labels: a Featurizer and a learner."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from noisyml._base.files import check_output, protecting
from noisyml._base.messages import Option, errors_starting_with, in_keywords, note, refusal
from noisyml._base.types import PathLike
from noisyml.comparison import make_method
from noisyml.correction import NoisyClassifier, NoisyMulticlassClassifier
from noisyml.correction.base import Learner, TagClassifier
from noisyml.estimation import noise_from_rates
from noisyml.estimation.options import CLASSES
from noisyml.evaluation.overlap import TrainedRows
from noisyml.labels import Labels, Tag, Votes
from noisyml.labels.names import quote
from noisyml.losses.counted import is_counted
from noisyml.readers.folders import TRAIN
from noisyml.readers.read import ARRAY_FORMATS
from noisyml.review.tables import labels_checksum
from noisyml.storage import save
from noisyml.streaming.processes import join_team
from noisyml.workflows.inputs import LABEL_SPELLING, Inputs, describe_witness, read_inputs
from noisyml.workflows.options import FIT, RANDOM, listing, parse_keywords, path
from noisyml.workflows.request import NO_NOISE, Request, first_option


@listing(FIT)
def fit(data: Any, *, out: PathLike | None = None, **options: Any) -> Pipeline:
    """Train a classifier for the true labels, as ``noisyml fit`` does.

    The keywords are that command's flags. Each takes the flag's text, or a plain Python value.

    Parameters
    ----------
    data : path or frame
        A file or folder; or a pandas or polars frame, an Arrow table or a Hugging Face Dataset.
    out : path, default=None
        A file to save the model in. Without it, nothing is written.

    Returns
    -------
    Pipeline
        A ``Featurizer`` and the learner, as ``load`` gives them. It predicts on a frame that has its columns.

    Examples
    --------
    >>> weights = np.random.default_rng(0).normal([4, 30] * 300)
    >>> pets = pd.DataFrame({"weight": weights, "tags": ["cat", "dog"] * 300})
    >>> pets.loc[::10, "tags"] = "dog"
    >>> model = fit(pets, labels="tags", noise="classes")
    >>> model.predict(pets[:2]).tolist()
    ['cat', 'dog']
    """
    with in_keywords():
        return fit_and_describe(data, out, parse_keywords(options, FIT))[0]


def fit_and_describe(
    data: Any, out: PathLike | None, options: dict[str, Any]
) -> tuple[Pipeline, dict[str, Any]]:
    """The model, and what the command prints of it. Of several processes, only the first saves it."""
    request, method = Request.from_keywords(data, options), options["method"]
    if out is not None:
        with errors_starting_with(Option("out"), ": "):
            out = path(out)
        check_output(out, request.files)
    _check_method(method, request.learning)
    with join_team(request.device) as team:
        inputs = read_inputs(request.of_split(TRAIN), team)
        learner = _class_learner(inputs, method) or _method(method, _learner_options(inputs, method))
        extras = _fit_arguments(inputs, learner, method)
        learner.fit(inputs.X, _labels(inputs, learner, method), **extras)
        trained_rows = TrainedRows.of(inputs.X, team.device)
    if learner.estimate_ is not None:
        learner.estimate_ = inputs.with_names(learner.estimate_)
    if inputs.featurizer is not None:
        inputs.featurizer.set_params(device="auto")
    learner.set_params(device="auto", **({} if inputs.proba is None else {"proba": None}))
    if isinstance(learner, NoisyMulticlassClassifier) and _are_numbers(learner.tags_, inputs):
        learner.classes_ = learner.classes_.astype(np.int64)
    model = Pipeline([("features", inputs.featurizer), ("classifier", learner)])
    # As attributes they are saved with the model, for predict and evaluate.
    model.reading_, model.labels_checksum_ = _reading(inputs), labels_checksum(inputs.dataset.labels)
    model.trained_rows_ = trained_rows
    if out is not None and team.writes:
        with protecting(request.files):
            save(model, out)
    return model, _describe(inputs, learner, method)


def _check_method(method: str, learning: Mapping[str, Any]) -> None:
    """Before any data is read."""
    if is_counted(loss := learning.get("loss")) and not isinstance(make_method(method), NoisyClassifier):
        raise refusal(
            f"Only NoisyClassifier trains for {loss}. Leave out ",
            Option("method"),
            ", or choose another ",
            Option("loss"),
            ".",
        )
    _method(method, learning)


def _method(name: str, options: Mapping[str, Any]) -> TagClassifier:
    method = make_method(name)
    if foreign := [option for option in options if option not in method.get_params()]:
        raise _lacking(name, first_option(foreign))
    return method.set_params(**options)


def _lacking(method: str, option: Option) -> ValueError:
    return refusal(f"The method {quote(method)} has no option ", option, ". Leave it out.")


def _describe(inputs: Inputs, learner: Learner, method: str) -> dict[str, Any]:
    estimate = learner.estimate_
    rates: pd.DataFrame | None = inputs.rates if estimate is None else estimate.rates
    return {
        **inputs.describe(),
        "recognised_classes": learner.is_one_class
        and inputs.request.noise_name != CLASSES
        and inputs.has_classes,
        "learner": learner.learner_ or method,
        "reason": learner.reason_,
        "model": learner.cpe_description_,
        "witness": describe_witness(estimate),
        "rates": rates,
        "notes": [] if estimate is None else estimate.notes(),
        "headline": None if estimate is None else inputs.as_of_today(estimate).headline(),
        "loss": learner.aim,
    }


def _labels(inputs: Inputs, learner: Learner, method: str) -> Labels | Votes:
    """Every vote, for a learner that models annotators."""
    if inputs.dataset.votes is None or learner.models_annotators:
        return inputs.Y
    note(f"The method {quote(method)} knows no annotators, so it gets the majority of each row's votes.")
    return inputs.dataset.labels


def _class_learner(inputs: Inputs, method: str) -> NoisyMulticlassClassifier | None:
    """The learner for one class per row, if that is asked for, or the data imply it."""
    options, is_plain = inputs.learning, inputs.noise == NO_NOISE
    is_named = inputs.request.noise_name == CLASSES or inputs.dataset.is_picture_folder
    if not (inputs.noise == CLASSES or (is_plain and (is_named or inputs.has_classes))):
        return None
    learner = NoisyMulticlassClassifier(noise=None if is_plain else "auto")
    foreign = [name for name in options if name not in learner.get_params()]
    foreign += ["method"] * (method.strip().lower() != "auto") + ["proba"] * (inputs.proba is not None)
    if foreign and is_named and not is_plain:
        raise refusal(
            first_option(foreign),
            " does not apply to a model of one class per row. Leave it out, or pass ",
            Option("noise", "auto"),
            " to treat the classes as tags.",
        )
    return None if foreign else learner.set_params(**options)


def _are_numbers(classes: list[Tag], inputs: Inputs) -> bool:
    """Whether a frame holds its classes as whole numbers. They are read as text, which would equal none."""
    data, dataset = inputs.request.data, inputs.dataset
    if not isinstance(data, pa.Table) or dataset.origin is None or dataset.origin.style.class_names:
        return False
    kinds = [field.type for field in data.schema if field.name in dataset.label_columns]
    is_numeric = len(kinds) == 1 and (pa.types.is_integer(kinds[0]) or pa.types.is_floating(kinds[0]))
    return is_numeric and all(str(tag).removeprefix("-").isdecimal() for tag in classes)


def _learner_options(inputs: Inputs, method: str) -> dict[str, Any]:
    options, noise = inputs.learning, inputs.request.noise_name
    if method.strip().lower() == "auto":
        options = inputs.default_groups | options
    if inputs.rates is not None:
        options["noise"] = noise_from_rates(inputs.rates, tags=inputs.dataset.tags)
    elif noise is not None:
        options["noise"] = None if noise == NO_NOISE else noise
    if inputs.proba is not None:
        options["proba"] = inputs.proba
    return options


def _fit_arguments(inputs: Inputs, learner: Learner, method: str) -> dict[str, Any]:
    """The verified cells and the row groups, for a learner that can use them rightly."""
    extras: dict[str, Any] = {}
    verified, settings = inputs.verified, learner.get_params()
    if verified is not None:
        extras["Y_verified"] = verified.cells
        if "verified_sampling" in settings:
            learner.set_params(verified_sampling=verified.sampling)
        elif verified.sampling != RANDOM:
            raise ValueError(f"The method {quote(method)} needs verified rows that were drawn at random.")
    if inputs.dataset.opinions:
        if not has_fit_parameter(learner, "opinions"):
            raise _lacking(method, Option("opinions"))
        extras["opinions"] = inputs.dataset.opinions
    if has_fit_parameter(learner, "row_groups"):
        extras["row_groups"] = inputs.row_groups
    elif inputs.dataset.row_groups is not None:
        raise _lacking(method, Option("fold_by"))
    return extras


def _reading(inputs: Inputs) -> dict[str, object]:
    """The options that ``predict`` and ``evaluate`` fall back on."""
    reading, dataset, format = inputs.request.reading, inputs.dataset, inputs.source.format
    kept = {name: reading[name] for name in ("id", *LABEL_SPELLING) if name in reading}
    if "votes" in reading:
        kept["votes"] = reading["votes"]
    elif dataset.label_columns and format != "matrix":  # there, they name the training labels' file
        kept["labels"] = dataset.label_columns
    is_unnamed = inputs.featurizer is not None and not inputs.featurizer.named_
    has_gaps = dataset.feature_names[-1:] != [f"x{len(dataset.feature_names) - 1}"]
    if is_unnamed and (format not in ARRAY_FORMATS or {"features", "ignore"} & reading.keys() or has_gaps):
        kept["features"] = dataset.feature_names
    return kept
