"""Read data for a saved model, and predict its tags."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisyml._base import progress
from noisyml._base.files import check_output
from noisyml._base.folders import all_or_none
from noisyml._base.messages import Message, message_of, note, refusal
from noisyml.evaluation.overlap import TrainedRows
from noisyml.features import Featurizer
from noisyml.readers.columns import named_by
from noisyml.readers.files import find_format, naming
from noisyml.readers.read import FORMAT_OPTIONS
from noisyml.readers.spreadsheet import table_suffix, write_table
from noisyml.review import predictions_table
from noisyml.storage import load
from noisyml.storage.migrations import as_learned
from noisyml.streaming.processes import Team, join_team
from noisyml.streaming.sources import Source, open_source, raw_features
from noisyml.workflows.inputs import show_source
from noisyml.workflows.request import Request


class SavedModel:
    """A saved learner, its Featurizer if it has one, and how its training data was read."""

    def __init__(self, path: Path, team: Team) -> None:
        model = load(path)
        *steps, learner = model if hasattr(model, "steps") else [model]
        if not hasattr(learner, "tags_"):
            raise ValueError(f"{path.name} holds no fitted classifier. Write one with 'noisyml fit'.")
        self.learner, self._team = learner.set_params(device=team.device), team
        self.featurizer: Featurizer | None = steps[0] if steps else None
        if isinstance(self.featurizer, Featurizer):
            self.featurizer.set_params(device=team.device)
        self.reading: dict[str, Any] = getattr(model, "reading_", {})
        self.labels_checksum: int | None = getattr(model, "labels_checksum_", None)
        self.trained_rows: TrainedRows | None = getattr(model, "trained_rows_", None)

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

    def open(self, request: Request, options: dict[str, Any]) -> Source:
        """Open data for this model. ``options`` are defaults, where they apply to the file's format."""
        with naming(request.data):
            format = find_format(request.data, request.reading.get("format"))
        options = {
            name: value for name, value in options.items() if name in FORMAT_OPTIONS[format] or value == ()
        }
        if "labels" in request.reading or "votes" in request.reading:
            options = {
                name: own for name, own in options.items() if name not in ("labels", "votes") or own == ()
            }
        pictures = None if self.featurizer is None else self.featurizer.image_column_
        columns = self.columns() if pictures is None else self._with_pictures(pictures, request, format)
        try:
            source = open_source(request.data, options | dict(request.reading) | columns, self._team)
        except ValueError as error:
            said = Message(message_of(error))  # it was not the user who named these columns
            raise refusal(said.swapping(list(map(named_by, columns)), "The model needs the column")) from None
        show_source(source, self.featurizer)
        source.dataset = as_learned(source.dataset, self.featurizer)
        if self.featurizer is not None and pictures is not None:
            self.featurizer.set_params(image_folder=request.picture_folder)
            if not source.is_streamed:
                X = pd.DataFrame(source.dataset.X).rename(columns={source.dataset.image_column: pictures})
                source.dataset = replace(source.dataset, X=X, image_column=pictures)
        if self.featurizer is not None and source.is_streamed:  # no single batch need look like the whole
            self.featurizer.check_columns(raw_features(source.sample))
        return source

    def open_with_ids(self, request: Request, options: dict[str, Any]) -> Source:
        """As :meth:`open`, with the id column of the training data, where this data has it too."""
        if "id" not in self.reading or "id" in request.reading:
            return self.open(request, options)
        column = self.reading["id"]
        try:
            return self.open(request, options | {"id": column})
        except ValueError:
            source = self.open(request, options)
        note(f"{request.data.name} has no column {column!r} of distinct ids, so its rows are numbered.")
        return source

    def _with_pictures(self, column: str, request: Request, format: str) -> dict[str, Any]:
        """As :meth:`columns`, where the pictures may come as a folder, or in a column of another name."""
        if format == "pictures":
            return {}
        others = [name for name in self.columns().get("features", ()) if name != column]
        return self.columns() | {"features": others or None, "image": request.reading.get("image", column)}


def predict_file(model: Path, data: Path, out: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """Write each row's predicted tags and probabilities. Of several processes, only the first writes."""
    request = Request.from_keywords(data, options)
    check_output(out, [model, *request.files])
    table_suffix(out)
    with join_team(request.device) as team, progress.task("Predicting"):
        saved = SavedModel(model, team)
        if saved.columns():  # new data needs no labels
            request = replace(request, reading={k: v for k, v in request.reading.items() if k != "labels"})
        source, tags = saved.open_with_ids(request, {"labels": ()}), saved.learner.tags_
        predicted, proba = saved.learner.predict_with_proba(source.features(saved.featurizer))
    if team.writes:
        with all_or_none(out.parent) as drafts:
            write_table(predictions_table(source.dataset, tags, predicted, proba), drafts / out.name)
    counts = pd.DataFrame({"tag": tags, "rows": predicted.sum(axis=0, dtype=np.int64)})
    return {"rows": len(predicted), "predicted": counts}
