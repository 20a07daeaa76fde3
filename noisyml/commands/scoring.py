"""Use a saved model on a file: predict its tags, or score the model on its labels."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisyml import evaluation
from noisyml._files import all_or_none, check_output
from noisyml.commands.inputs import Request
from noisyml.cpe import progress
from noisyml.estimation import noise_from_rates
from noisyml.features.featurizer import Featurizer
from noisyml.labels import Labels, Tag, name_some
from noisyml.labels.names import find_names, name_key
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import settle_conflicts
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import find_format, naming, note, option
from noisyml.readers.read import FORMAT_OPTIONS
from noisyml.readers.spreadsheet import table_suffix, tag_headers, write_table
from noisyml.review.side_files import holds_lists, read_rates, with_tags
from noisyml.review.to_check import labels_checksum
from noisyml.storage.model_file import load, read_metadata
from noisyml.streaming.processes import Team, join_team
from noisyml.streaming.sources import Source, open_source

_RANKING = (evaluation.average_precision, evaluation.one_error, evaluation.coverage, evaluation.ranking_loss)


@dataclass(frozen=True)
class _Saved:
    """A saved learner, its Featurizer if it has one, and how its training data was read."""

    learner: Any
    featurizer: Featurizer | None
    reading: dict[str, Any]
    labels_checksum: int | None

    @classmethod
    def load(cls, path: Path, team: Team) -> "_Saved":
        model = load(path)
        featurizer, learner = (model[0], model[-1]) if hasattr(model, "steps") else (None, model)
        if not hasattr(learner, "tags_"):
            raise ValueError(f"{path.name} holds no fitted classifier. Write one with 'noisyml fit'.")
        featurizer = None if featurizer is learner else featurizer
        learner.set_params(device=team.device)
        metadata = read_metadata(path)
        return cls(learner, featurizer, metadata.get("reading", {}), metadata.get("labels_checksum"))

    def columns(self) -> dict[str, Any]:
        """The options that pick the model's columns, where it knows their names."""
        if self.featurizer is not None and self.featurizer.named_:
            return {
                "features": self.featurizer.used_columns,
                "text": self.featurizer.text_columns_ or None,
                "categories": list(self.featurizer.categories_) or None,
                "ignore": None,
            }
        names = self.reading.get("features", getattr(self.learner, "feature_names_in_", None))
        return {} if names is None else {"features": list(names), "ignore": None}

    def open(self, request: Request, options: dict[str, Any], team: Team, cleanup: ExitStack) -> Source:
        """Open data for this model. ``options`` are defaults, where they apply to the file's format."""
        with naming(request.data):
            format = find_format(request.data, request.reading.get("format"))
        options = {
            name: value for name, value in options.items() if name in FORMAT_OPTIONS[format] or value == ()
        }
        try:
            return open_source(request.data, options | dict(request.reading) | self.columns(), team, cleanup)
        except ValueError as error:
            message = str(error)
            for name in self.columns():
                message = message.replace(f"{option(name)} names", "The model needs the column")
            raise ValueError(message) from None


def predict_file(model: Path, request: Request, out: Path) -> dict[str, Any] | None:
    """Write each row's predicted tags and probabilities. Only the process that writes gets a result."""
    check_output(out, [model, request.data])
    table_suffix(out)
    with ExitStack() as cleanup, join_team(request.device) as team, progress.task("Predicting"):
        saved = _Saved.load(model, team)
        source = _open_unlabelled(saved, request, team, cleanup)
        X, learner = source.features(saved.featurizer), saved.learner
        predicted = learner.predict(X).astype(np.uint8)
        proba = learner.predict_proba(X) if hasattr(learner, "predict_proba") else None
    if not team.writes:
        return None
    with all_or_none(out.parent) as drafts:
        write_table(_predictions(source.dataset, learner.tags_, predicted, proba), drafts / out.name)
    counts = pd.DataFrame({"tag": learner.tags_, "rows": predicted.sum(axis=0, dtype=np.int64)})
    return {"rows": len(predicted), "predicted": counts}


def _open_unlabelled(saved: _Saved, request: Request, team: Team, cleanup: ExitStack) -> Source:
    """New data needs no labels, nor the id column that the training data had."""
    if saved.columns():
        request = replace(request, reading={k: v for k, v in request.reading.items() if k != "labels"})
    if "id" not in saved.reading or "id" in request.reading:
        return saved.open(request, {"labels": ()}, team, cleanup)
    try:
        return saved.open(request, {"labels": (), "id": saved.reading["id"]}, team, cleanup)
    except ValueError:
        source = saved.open(request, {"labels": ()}, team, cleanup)
    note(
        f"{request.data.name} has no column {saved.reading['id']!r} of distinct ids, so its rows are "
        "numbered."
    )
    return source


def _predictions(dataset: Dataset, tags: Sequence[Tag], predicted: Any, proba: Any) -> pd.DataFrame:
    """Row, id, the list of tags, 0/1 for each tag, and each tag's probability."""
    names, proba_names = np.array(list(map(str, tags)), dtype=object), [f"{tag}_probability" for tag in tags]
    about: dict[str, Any] = {"row": np.arange(len(predicted))}
    if dataset.labels.index is not None:
        about["id"] = dataset.labels.index
    about["tags"] = [";".join(names[row > 0]) for row in predicted]
    parts = [pd.DataFrame(about), pd.DataFrame(predicted, columns=tag_headers(tags, [*about, *proba_names]))]
    if proba is not None:
        parts.append(pd.DataFrame(proba.round(6), columns=proba_names))
    return pd.concat(parts, axis=1)


def evaluate_file(model: Path, request: Request, clean: bool) -> dict[str, Any] | None:
    """Score a model on the true labels: directly if the file's are ``clean``, and else through the noise."""
    with ExitStack() as cleanup, join_team(request.device) as team, progress.task("Predicting"):
        saved = _Saved.load(model, team)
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
        X = source.features(saved.featurizer)
        predicted = learner.predict(X)
        ranks = (
            clean and hasattr(learner, "decision_function") and evaluation.ranking.rankable_rows(labels).any()
        )
        scores = learner.decision_function(X) if ranks else None
    if not team.writes:
        return None
    result = {"rows": labels.shape[0], "corrected": not clean, "scores": _scores(labels, predicted, noise)}
    return result | {"ranking": {} if scores is None else {m.__name__: m(labels, scores) for m in _RANKING}}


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


def _scores(labels: Labels, predicted: Any, noise: NoiseModel | None) -> pd.DataFrame:
    """The Hamming loss and F1, each with its 95% interval and its value on the labels as they are."""
    rows = []
    for metric, loss in (("hamming_loss", "hamming"), ("f1", "f1")):
        if loss == "f1" and not labels.known.all(axis=1).any():
            continue
        given = evaluation.corrected_score(labels, predicted, None, loss)
        true = given if noise is None else evaluation.corrected_score(labels, predicted, noise, loss)
        if not 0 <= true <= 1:
            note(
                f"The corrected {metric} fell outside 0 to 1 and was cut to fit: a sign of few rows, or of "
                "wrong rates."
            )
        values = np.clip([true, *true.conf_int(), given], 0, 1)
        rows.append([metric, *(values if loss == "hamming" else 1 - values[[0, 2, 1, 3]])])
    return pd.DataFrame(rows, columns=["metric", "estimate", "lower", "upper", "on_given_labels"])
