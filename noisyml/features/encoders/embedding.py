"""The part of a Featurizer that knows its pretrained encoders: where they are, and what they give."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Option, note, refusal
from noisyml._base.types import PathLike
from noisyml.features.encoders.base import Encoder
from noisyml.features.encoders.pictures import DEFAULT_IMAGE_ENCODER, ImageEncoder
from noisyml.features.encoders.texts import TextEncoder
from noisyml.features.kinds import as_texts
from noisyml.labels.names import quote

if TYPE_CHECKING:
    from noisyml.features.encoders.tuning import Cells

SETTINGS = " (all files)"
SomeEncoder = TypeVar("SomeEncoder", bound=Encoder)


class EmbeddingMixin:
    """Embed the text columns and the column of pictures, as the Featurizer's parameters say."""

    encoder: str | None
    image_encoder: str | None
    image_folder: PathLike | None
    fine_tune: bool
    device: str
    text_columns_: list[str]
    image_column_: str | None
    encoder_weights_: dict[str, str]  # a checksum for each encoder's name, and one of its SETTINGS
    full_paths_: dict[str, str]  # where the folders among the parameters were

    def _fit_encoders(self, X: pd.DataFrame, image_column: str | None) -> None:
        """Note where the encoders are, what their weights are, and how many features they give."""
        folders = [Path(path) for path in (self.encoder, self.image_encoder, self.image_folder) if path]
        self.full_paths_ = {str(path): str(path.absolute()) for path in folders if path.is_dir()}
        self.encoder_weights_ = {}
        self.image_column_, self.image_width_, self.n_embedded_ = image_column, 0, 0
        if self.encoder is not None:
            self._remember(self._open(TextEncoder, self.encoder), self.encoder)
            self.n_embedded_ = len(self.text_columns_) * self._embed_texts([""]).shape[1]
        if image_column is not None:
            if not (cells := [cell for cell in as_texts(X[image_column]) if cell.strip()]):
                raise refusal(f"The column {quote(image_column)} is empty. Check ", Option("image"), ".")
            encoder = self._open(ImageEncoder, name := self.image_encoder or DEFAULT_IMAGE_ENCODER)
            self._remember(encoder, name)
            self.image_size_ = encoder.input_size(cells, self._found(self.image_folder))
            self.image_width_ = self._embed_pictures(cells, first=1).shape[1]
            self.n_embedded_ += self.image_width_

    def _remember(self, encoder: Encoder, name: str) -> None:
        self.encoder_weights_ |= {str(name): encoder.weights, f"{name}{SETTINGS}": encoder.contents}

    def __sklearn_clone__(self) -> Self:
        """The clones of one job, such as those for its folds, use the same open encoders."""
        twin = super().__sklearn_clone__()  # type: ignore[misc]
        twin._encoders = self._encoders
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """No network is pickled or copied."""
        state: Any = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_encoders"}

    @cached_property
    def _encoders(self) -> dict[tuple[type, str], Any]:
        """The open encoders, which hold their networks, by kind and name."""
        return {}

    def _found(self, path: PathLike | None) -> str:
        """A folder as it was named; or where it was in ``fit``, if there is none of that name from here."""
        given = str(path or "")
        return given if Path(given).is_dir() else self.full_paths_.get(str(Path(given)), given)

    def _open(self, kind: type[SomeEncoder], name: str) -> SomeEncoder:
        found = self._found(name)
        encoder = self._encoders.get((kind, found))
        if encoder is None or encoder.has_changed() or encoder.device != str(self.device):
            encoder = self._encoders[kind, found] = kind(found, str(self.device))
        if isinstance(encoder, ImageEncoder):
            encoder.has_plain_colours = (
                str(name) in self.encoder_weights_ and f"{name}{SETTINGS}" not in self.encoder_weights_
            )
        if self.encoder_weights_.get(str(name), encoder.weights) != encoder.weights:
            note(f"The encoder {quote(name, 200)} has other weights than in training. Fit the model again.")
        elif self.encoder_weights_.get(f"{name}{SETTINGS}", encoder.contents) != encoder.contents:
            note(
                f"The encoder {quote(name, 200)} has other settings than in training, such as its pooling. "
                "Fit the model again."
            )
        return encoder

    def _embed_texts(self, texts: list[str]) -> NDArray[np.float32]:
        return self._open(TextEncoder, str(self.encoder)).embed(texts)

    def with_inputs(self, features: Any, texts: "Cells | None", pictures: "Cells | None") -> Any:
        """The features, with each row's text and picture if the encoders are to be trained.

        Parameters
        ----------
        features : matrix or RowSource
            What ``transform_batch`` gave, for all rows.
        texts, pictures : sequence of str or None
            Each row's text columns, joined by line breaks; and the path of its picture.
        """
        if not self.fine_tune:
            return features
        from noisyml.cpe.data.inputs import RawInputs, WithInputs  # these load torch
        from noisyml.features.encoders.tuning import PictureInputs, TextInputs

        rows, inputs = np.arange(features.shape[0]), list[RawInputs]()
        if texts is not None and self.encoder is not None:
            inputs.append(TextInputs(texts, rows, self._open(TextEncoder, self.encoder)))
        if pictures is not None:
            encoder = self._open(ImageEncoder, self.image_encoder or DEFAULT_IMAGE_ENCODER)
            place = self._found(self.image_folder), str(self.image_column_)
            inputs.append(PictureInputs(pictures, rows, encoder, *place, self.image_size_))
        return WithInputs(features, tuple(inputs))

    def _embed_pictures(self, cells: list[str], first: int | None = None) -> NDArray[np.float32]:
        encoder = self._open(ImageEncoder, self.image_encoder or DEFAULT_IMAGE_ENCODER)
        return encoder.embed(
            cells, self._found(self.image_folder), str(self.image_column_), self.image_size_, first
        )

    def _transform_pictures(self, column: pd.Series) -> NDArray[np.float32]:
        cells, vectors = as_texts(column), np.zeros((len(column), self.image_width_), dtype=np.float32)
        if filled := [row for row, cell in enumerate(cells) if cell.strip()]:
            vectors[filled] = self._embed_pictures([cells[row] for row in filled])
        if len(filled) < len(cells):
            note(f"Column {quote(column.name)} names no picture in {len(cells) - len(filled):,} row(s).")
        return vectors
