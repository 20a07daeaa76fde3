"""Score a saved model on the labels of a file."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import pandas as pd

from noisyml.commands.inputs import LABEL_SPELLING, Request
from noisyml.commands.saved_model import SavedModel
from noisyml.correction.base import TagClassifier
from noisyml.cpe import progress
from noisyml.estimation import noise_from_rates
from noisyml.evaluation import evaluate_model, match_tags
from noisyml.labels.names import are_names
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import settle_conflicts
from noisyml.readers.files import note
from noisyml.review.side_files import holds_lists, read_rates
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
        defaults: dict[str, object] = {
            name: saved.reading[name] for name in ("labels", *LABEL_SPELLING) if name in saved.reading
        }
        source, learner = saved.open(request, defaults, team, cleanup), saved.learner
        labels, origin = source.dataset.labels, source.dataset.origin
        if origin is not None and origin.style.class_names and not are_names(learner.tags_):
            labels = replace(
                labels, tags=tuple(range(labels.shape[1]))
            )  # the model knows the classes' numbers
        labels = match_tags(labels, learner.tags_, from_lists=holds_lists(source.dataset))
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


def _noise(learner: TagClassifier, request: Request) -> NoiseModel:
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
