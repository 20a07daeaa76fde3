"""The part of a Featurizer that knows its pretrained encoders: where they are, and what they give."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Option, note, refusal
from noisyml._base.types import PathLike
from noisyml.features.encoders import models as encoders
from noisyml.features.encoders.model_folders import ModelFolder
from noisyml.features.kinds import as_texts
from noisyml.labels.names import quote


class EmbeddingMixin:
    """Embed the text columns and the column of pictures, as the Featurizer's parameters say."""

    encoder: str | None
    image_encoder: str | None
    image_folder: PathLike | None
    text_columns_: list[str]
    image_column_: str | None
    encoder_weights_: dict[str, str]  # a checksum for each encoder's name
    full_paths_: dict[str, str]  # where the folders among the parameters were

    def _fit_encoders(self, X: pd.DataFrame, image_column: str | None) -> None:
        """Note where the encoders are, what their weights are, and how many features they give."""
        folders = [Path(path) for path in (self.encoder, self.image_encoder, self.image_folder) if path]
        self.full_paths_ = {str(path): str(path.absolute()) for path in folders if path.is_dir()}
        weights: dict[str, str] = {}
        self.encoder_weights_ = weights
        self.image_column_, self.image_width_, self.n_embedded_ = image_column, 0, 0
        if self.encoder is not None:
            weights[str(self.encoder)] = self._model(self.encoder, encoders.text_model).weights
            self.n_embedded_ = len(self.text_columns_) * self._embed_texts([""]).shape[1]
        if image_column is not None:
            if not (cells := [cell for cell in as_texts(X[image_column]) if cell.strip()]):
                raise refusal(f"The column {quote(image_column)} is empty. Check ", Option("image"), ".")
            name = self.image_encoder or encoders.DEFAULT_IMAGE_ENCODER
            model = self._model(name, encoders.image_model)
            weights[str(name)] = model.weights
            self.image_size_ = encoders.input_size(cells, self._found(self.image_folder), model)
            self.image_width_ = self._embed_pictures(cells, first=1).shape[1]
            self.n_embedded_ += self.image_width_

    def _found(self, path: PathLike | None) -> str:
        """A folder as it was named; or where it was in ``fit``, if there is none of that name from here."""
        given = str(path or "")
        return given if Path(given).is_dir() else self.full_paths_.get(str(Path(given)), given)

    def _model(self, name: str, open_model: Callable[[str], ModelFolder]) -> ModelFolder:
        model = open_model(self._found(name))
        if self.encoder_weights_.get(str(name), model.weights) != model.weights:
            note(f"The encoder {quote(name, 200)} has other weights than in training. Fit the model again.")
        return model

    def _embed_texts(self, texts: list[str]) -> NDArray[np.float32]:
        return encoders.embed_texts(texts, self._model(str(self.encoder), encoders.text_model))

    def _embed_pictures(self, cells: list[str], first: int | None = None) -> NDArray[np.float32]:
        model = self._model(self.image_encoder or encoders.DEFAULT_IMAGE_ENCODER, encoders.image_model)
        folder, (width, height) = self._found(self.image_folder), self.image_size_
        return encoders.embed_pictures(cells, folder, str(self.image_column_), model, (width, height), first)

    def _transform_pictures(self, column: pd.Series) -> NDArray[np.float32]:
        cells, vectors = as_texts(column), np.zeros((len(column), self.image_width_), dtype=np.float32)
        if filled := [row for row, cell in enumerate(cells) if cell.strip()]:
            vectors[filled] = self._embed_pictures([cells[row] for row in filled])
        if len(filled) < len(cells):
            note(f"Column {quote(column.name)} names no picture in {len(cells) - len(filled):,} row(s).")
        return vectors
