"""What ``predict`` and ``evaluate`` share: a saved model, and reading data for it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from noisyml._base.messages import Terms, message_of, spell
from noisyml.features.featurizer import Featurizer
from noisyml.readers.dataset import in_percent
from noisyml.readers.files import find_format, naming
from noisyml.readers.read import FORMAT_OPTIONS
from noisyml.storage.migrations import Format1Featurizer
from noisyml.storage.model_file import load, read_metadata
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
    counts_in_percent: bool = False  # fitted by a release that read 45% as 45

    @classmethod
    def load(cls, path: Path, team: Team) -> "SavedModel":
        model = load(path)
        featurizer, learner = (model[0], model[-1]) if hasattr(model, "steps") else (None, model)
        if not hasattr(learner, "tags_"):
            raise ValueError(f"{path.name} holds no fitted classifier. Write one with 'noisyml fit'.")
        featurizer = None if featurizer is learner else featurizer
        learner.set_params(device=team.device)
        metadata = read_metadata(path)
        is_older = isinstance(featurizer, Format1Featurizer) and not featurizer.profiles_
        counts_in_percent = is_older or ("reading" in metadata and not metadata.get("percent_as_share"))
        return cls(
            learner,
            featurizer,
            getattr(model, "reading_", metadata.get("reading", {})),
            getattr(model, "labels_checksum_", metadata.get("labels_checksum")),
            counts_in_percent,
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
            message = spell(message_of(error), Terms.FLAGS)
            for name in columns:
                message = message.replace(f"--{name} names", "The model needs the column")
            raise ValueError(message) from None
        show_source(source, self.featurizer)
        if self.counts_in_percent:
            source.dataset = in_percent(source.dataset)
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
