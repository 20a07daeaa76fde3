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
from noisyml.evaluation import evaluate_model, match_tags, noise_for_scores
from noisyml.labels import Labels, Tag, Votes
from noisyml.labels.names import are_names
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import settle_conflicts
from noisyml.readers import Dataset
from noisyml.review import Verified, read_rates
from noisyml.review.side_files import holds_lists
from noisyml.review.tables import labels_checksum
from noisyml.streaming.processes import join_team
from noisyml.streaming.sources import Source
from noisyml.workflows.inputs import LABEL_SPELLING, read_answers
from noisyml.workflows.predict import SavedModel
from noisyml.workflows.request import Request


def evaluate_file(model: Path, data: Path, clean: bool, options: Mapping[str, Any]) -> dict[str, Any]:
    """Score a model on the true labels: the file's if ``clean``, and else by verified rows or the noise."""
    request = Request.from_keywords(data, options)
    with join_team(request.device) as team, progress.task("Predicting"):
        saved = SavedModel(model, team)
        source = _open_labelled(saved, request)
        matched, votes = partial(_matched, source.dataset, saved.learner.tags_), source.dataset.votes
        labels = matched(source.dataset.labels)
        if labels_checksum(labels) == saved.labels_checksum:
            note("The model was fitted on these very rows, so the scores flatter it. Use other rows.")
        verified = None if request.verified is None else _verified(request, source, matched)
        n_measuring = 0 if verified is None or verified.sampling == "selected" else len(verified.rows)
        noise, why = (None, "") if clean or n_measuring else _noise(saved, request)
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
            source.features(saved.featurizer),
            Y,
            noise,
            Y_verified=None if verified is None else verified.cells,
            verified_sampling="random" if verified is None else verified.sampling,
        )
    notes = [why] if why else []
    if votes is not None and noise is None and not n_measuring:
        notes.append("Each row's given labels are the majority of its votes.")
    return {
        "rows": labels.shape[0],
        "corrected": noise is not None or n_measuring > 0,
        "scores": scores.scores,
        "ranking": scores.ranking if clean else {},
        "per_tag": scores.per_tag,
        "verified_rows": n_measuring,
        "assumes": scores.assumes,
        "notes": notes,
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


def _noise(saved: SavedModel, request: Request) -> tuple[NoiseModel | pd.DataFrame | None, str]:
    if request.noise is None:
        return noise_for_scores(saved.learner)
    if saved.learner.is_one_class:
        raise refusal(
            "This model has one class per row, and ",
            Option("noise"),
            " takes the rates of tags. Leave it out, or pass ",
            Option("verified"),
            " with checked rows.",
        )
    return noise_from_rates(read_rates(request.rates, saved.learner.tags_), tags=saved.learner.tags_), ""
