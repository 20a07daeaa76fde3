"""What ``predict`` and ``evaluate`` share: a saved model, and reading data for it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from noisyml._base.messages import Message, message_of, refusal
from noisyml.features import Featurizer
from noisyml.readers.columns import named_by
from noisyml.readers.files import find_format, naming
from noisyml.readers.read import FORMAT_OPTIONS
from noisyml.storage import load
from noisyml.storage.migrations import as_learned
from noisyml.streaming.processes import Team
from noisyml.streaming.sources import Source, open_source, raw_features
from noisyml.workflows.inputs import show_source
from noisyml.workflows.request import Request


@dataclass(frozen=True)
class SavedModel:
    """A saved learner, its Featurizer if it has one, and how its training data was read."""

    learner: Any
    featurizer: Featurizer | None
    reading: dict[str, Any]
    labels_checksum: int | None

    @classmethod
    def load(cls, path: Path, team: Team) -> "SavedModel":
        model = load(path)
        featurizer, learner = (model[0], model[-1]) if hasattr(model, "steps") else (None, model)
        if not hasattr(learner, "tags_"):
            raise ValueError(f"{path.name} holds no fitted classifier. Write one with 'noisyml fit'.")
        featurizer = None if featurizer is learner else featurizer
        learner.set_params(device=team.device)
        return cls(
            learner, featurizer, getattr(model, "reading_", {}), getattr(model, "labels_checksum_", None)
        )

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

    def open(self, request: Request, options: dict[str, Any], team: Team) -> Source:
        """Open data for this model. ``options`` are defaults, where they apply to the file's format."""
        with naming(request.data):
            format = find_format(request.data, request.reading.get("format"))
        options = {
            name: value for name, value in options.items() if name in FORMAT_OPTIONS[format] or value == ()
        }
        pictures = None if self.featurizer is None else self.featurizer.image_column_
        columns = self.columns() if pictures is None else self._with_pictures(pictures, request, format)
        try:
            source = open_source(request.data, options | dict(request.reading) | columns, team)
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

    def _with_pictures(self, column: str, request: Request, format: str) -> dict[str, Any]:
        """As :meth:`columns`, where the pictures may come as a folder, or in a column of another name."""
        if format == "pictures":
            return {}
        others = [name for name in self.columns().get("features", ()) if name != column]
        return self.columns() | {"features": others or None, "image": request.reading.get("image", column)}
