"""Score a saved model on the labels of a file."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import pandas as pd

from noisyml.commands.inputs import Request
from noisyml.commands.saved_model import SavedModel
from noisyml.cpe import progress
from noisyml.estimation import noise_from_rates
from noisyml.evaluation.model import evaluate_model
from noisyml.labels import Labels, Tag, name_some
from noisyml.labels.names import find_names, name_key
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import settle_conflicts
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import note, option
from noisyml.review.side_files import holds_lists, read_rates, with_tags
from noisyml.review.to_check import labels_checksum
from noisyml.streaming.processes import join_team


class EvaluateResult(TypedDict):
    rows: int
    corrected: bool
    scores: pd.DataFrame
    ranking: dict[str, float]


def evaluate_file(model: Path, request: Request, clean: bool) -> EvaluateResult | None:
    """Score a model on the true labels: directly if the file's are ``clean``, and else through the noise."""
    with ExitStack() as cleanup, join_team(request.device) as team, progress.task("Predicting"):
        saved = SavedModel.load(model, team)
        defaults: dict[str, Any] = {
            name: saved.reading[name]
            for name in ("labels", "tag_separator", "blank")
            if name in saved.reading
        }
        source, learner = saved.open(request, defaults, team, cleanup), saved.learner
        labels = _model_labels(source.dataset, learner.tags_)
        if labels_checksum(labels) == saved.labels_checksum:
            note("The model was fitted on these very rows, so the scores flatter it. Use other rows.")
        noise = None if clean else _noise(learner, request)
        if noise is not None:
            on_conflict = request.learning.get("on_conflict", getattr(learner, "on_conflict", "error"))
            labels = settle_conflicts(noise.blocks, labels, on_conflict)
        scores = evaluate_model(learner, source.features(saved.featurizer), labels, noise)
    if not team.writes:
        return None
    return {
        "rows": labels.shape[0],
        "corrected": not clean,
        "scores": scores.scores,
        "ranking": scores.ranking,
    }


def _noise(learner: Any, request: Request) -> NoiseModel:
    if request.noise is not None:
        return noise_from_rates(
            read_rates(Path(request.noise).expanduser(), learner.tags_), tags=learner.tags_
        )
    if not isinstance(noise := getattr(learner, "noise_", None), NoiseModel):
        raise ValueError(
            "This model has no noise rates to correct the scores with. Pass --noise with the rates.csv of an "
            "audit, or --clean if the labels are right."
        )
    return noise


def _model_labels(dataset: Dataset, tags: Sequence[Tag]) -> Labels:
    """The file's labels as the model's tags. Columns may also be named like ``joy_true`` for ``joy``."""
    labels, is_lists = dataset.labels, holds_lists(dataset) and dataset.labels.named
    if not labels.named and labels.shape[1] == len(tags):
        return replace(labels, tags=tuple(tags))
    if not is_lists and set(find_names(labels.tags, tags)) == {None}:
        inside = [[tag for tag in tags if name_key(tag) in name_key(name)] for name in labels.tags]
        renamed = tuple(max(own, key=lambda tag: len(str(tag))) for own in inside if own)
        if len(set(renamed)) == len(labels.tags) == len(tags):
            note(f"The columns {name_some(labels.tags, 3)} are taken for the tags {name_some(renamed, 3)}.")
            labels = replace(labels, tags=renamed)
    lacking = [tag for tag, at in zip(tags, find_names(tags, labels.tags), strict=True) if at is None]
    if len(lacking) == len(tags) or (lacking and not holds_lists(dataset)):
        raise ValueError(
            f"The labels lack the model's tag {name_some(lacking)}; they have {name_some(labels.tags, 10)}. "
            f"Check {option('labels')}."
        )
    if extra := [
        tag for tag, at in zip(labels.tags, find_names(labels.tags, tags), strict=True) if at is None
    ]:
        note(f"The model does not know the tag {name_some(extra)}, which is left out of the scores.")
    return with_tags(labels, tags)
