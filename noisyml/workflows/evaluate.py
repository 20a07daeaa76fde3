"""Score a saved model on the labels of a file."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from noisyml._base import progress
from noisyml._base.messages import Option, note, refusal
from noisyml.estimation import noise_from_rates
from noisyml.evaluation import evaluate_model, match_tags
from noisyml.evaluation.scored import ASSUMES_CLEAN, ASSUMES_SAMPLE
from noisyml.evaluation.slips import noise_for_scores
from noisyml.labels import Labels, Tag, Votes
from noisyml.labels.names import are_names
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import settle_conflicts
from noisyml.readers import Dataset
from noisyml.readers.folders import TEST
from noisyml.review import Verified, read_rates
from noisyml.review.side_files import holds_lists
from noisyml.review.tables import labels_checksum
from noisyml.streaming.processes import join_team
from noisyml.streaming.sources import Source
from noisyml.workflows.inputs import LABEL_SPELLING, read_answers
from noisyml.workflows.predict import SavedModel
from noisyml.workflows.request import Request


def evaluate_file(model: Path, data: Path, clean: bool, options: Mapping[str, Any]) -> dict[str, Any]:
    """Score a model on the file's labels; or on the true ones, given verified rows or rates of slips."""
    request = Request.from_keywords(data, options).of_split(TEST)
    with join_team(request.device) as team, progress.task("Predicting"):
        saved = SavedModel(model, team)
        source = _open_labelled(saved, request)
        matched, votes = partial(_matched, source.dataset, saved.learner.tags_), source.dataset.votes
        labels = matched(source.dataset.labels)
        X = source.features(saved.featurizer)
        _warn_of_training_rows(saved, X, labels)
        verified = (
            None
            if request.verified is None and source.dataset.verified is None
            else _verified(request, source, matched)
        )
        noise, why = (None, "") if request.noise is None else _noise(saved, request)
        given = labels if votes is None else matched(votes.Y)
        if votes is None and verified is not None and verified.as_drawn is not None:  # the sample is of these
            given = matched(verified.as_drawn)
        if isinstance(noise, NoiseModel):
            on_conflict = request.learning.get("on_conflict", getattr(saved.learner, "on_conflict", "error"))
            given = settle_conflicts(noise.blocks, given, on_conflict)
        Y: Labels | Votes = given
        if votes is not None:
            Y = Votes(votes.rows, votes.annotators, given, len(votes), index=votes.index)
        scores = evaluate_model(
            saved.learner,
            X,
            Y,
            noise,
            Y_verified=None if verified is None else verified.cells,
            verified_sampling="random" if verified is None else verified.sampling,
        )
    n_measuring = len(verified.rows) if verified is not None and scores.assumes == ASSUMES_SAMPLE else 0
    is_corrected = scores.assumes != ASSUMES_CLEAN
    notes = ["Each row's given labels are the majority of its votes."] * (
        votes is not None and not is_corrected
    )
    return {
        "rows": labels.shape[0],
        "corrected": is_corrected,
        "basis": "true labels" if clean or is_corrected else "agreement with the given labels",
        "scores": scores.scores,
        "ranking": scores.ranking if clean else {},
        "per_tag": scores.per_tag,
        "verified_rows": n_measuring,
        "assumes": scores.assumes,
        "notes": [why] * bool(why) + notes,
    }


def _open_labelled(saved: SavedModel, request: Request) -> Source:
    """Read as the training data was. Its id column is looked for only where votes or answers need one."""
    needed = ["labels", *LABEL_SPELLING] + ["id"] * bool({"annotator", "merge_rows"} & request.reading.keys())
    defaults = {name: saved.reading[name] for name in needed if name in saved.reading}
    return (saved.open if request.verified is None else saved.open_with_ids)(request, defaults)


def _matched(dataset: Dataset, tags: list[Tag], labels: Labels) -> Labels:
    """Labels that have the data's tags, with the model's."""
    if dataset.origin is not None and dataset.origin.style.class_names and not are_names(tags):
        labels = replace(labels, tags=tuple(range(labels.shape[1])))  # the model knows the classes' numbers
    return match_tags(labels, tags, from_lists=holds_lists(dataset))


def _verified(request: Request, source: Source, matched: Callable[[Labels], Labels]) -> Verified:
    verified = read_answers(request, source.dataset, source.texts(source.dataset.text_columns))
    assert verified is not None
    cells = matched(verified.cells)
    known = cells.known & verified.cells.known.any(axis=1, keepdims=True)  # of a tag that the data lacks
    return replace(verified, cells=replace(cells, known=known))


def _warn_of_training_rows(saved: SavedModel, X: Any, labels: Labels) -> None:
    share = 0.0 if saved.trained_rows is None else saved.trained_rows.share_among(X, saved.learner.device)
    if labels_checksum(labels) == saved.labels_checksum:
        note("The model was fitted on these very rows, so the scores flatter it. Use other rows.")
    elif share:
        note(f"The model was fitted on about {share:.0%} of these rows, so the scores flatter it.")


def _noise(saved: SavedModel, request: Request) -> tuple[NoiseModel | pd.DataFrame | None, str]:
    """The slips to correct for, and why they are not all of the model's rates."""
    if request.noise_name not in (None, "auto"):
        raise refusal(Option("noise"), " takes a file of rates here, or auto for the model's own.")
    if request.rates is None:
        return noise_for_scores(saved.learner)
    if saved.learner.is_one_class:
        why = "This model has one class per row, and a file of rates is for tags. Pass "
        raise refusal(why, Option("noise", "auto"), ", or ", Option("verified"), " with checked rows.")
    return noise_from_rates(read_rates(request.rates, saved.learner.tags_), tags=saved.learner.tags_), ""
