"""Texts and pictures with their encoders, in the form that fine-tuning takes. This module loads torch."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from noisyml._base.files import cache_folder
from noisyml._base.types import PathLike
from noisyml.cpe.data.inputs import RawInputs
from noisyml.cpe.devices import to_tensor
from noisyml.features.encoders.pictures import ImageEncoder, as_grid
from noisyml.features.encoders.texts import TextEncoder, text_checksums
from noisyml.features.pictures import picture_checksums

MOST_PIECES = 4  # of a long text, evenly spread; training holds all of them in memory at once
# Step sizes. That for texts falls with the width of the network, and is this at 384, as in MiniLM.
TEXT_RATE, TEXT_RATE_WIDTH, PICTURE_RATE = 1e-4, 384, 2e-5


class Cells(Protocol):
    """A text for each row, in memory or on disk."""

    def __getitem__(self, row: int, /) -> str: ...


@dataclass(frozen=True, eq=False)
class _CellInputs(RawInputs):
    """The ``cells`` at some ``positions``."""

    cells: Cells
    positions: NDArray[np.intp]

    def take(self, rows: NDArray[np.intp]) -> Self:
        return replace(self, positions=self.positions[rows])

    @property
    def folder(self) -> Path:
        return cache_folder() / "fine-tuning"

    def _at(self, rows: NDArray[np.intp] | slice) -> list[str]:
        return [self.cells[position] for position in self.positions[rows].tolist()]


def _joined(checksums: Sequence[bytes], *settings: object) -> bytes:
    return hashlib.sha256(b",".join(checksums) + repr(settings).encode()).digest()


@dataclass(frozen=True, eq=False)
class TextInputs(_CellInputs):
    """A text's vector is its last layer's mean and maximum over the tokens."""

    encoder: TextEncoder
    name: str = field(default="encoder of the texts", init=False)

    def network(self) -> Any:
        """The tokens' own vectors stay as they are: they are most of a small model, and few are met."""
        if self.encoder.network.transformers_model is None:
            raise ValueError(
                f"The encoder {self.encoder.name!r} is a table of words, with no layers to train."
            )
        network = copy.deepcopy(self.encoder.network[0]).float().requires_grad_()
        network.auto_model.get_input_embeddings().requires_grad_(False)
        return network

    def vectors(self, network: Any, rows: NDArray[np.intp]) -> Tensor:
        by_text = [self.encoder.pieces(text) for text in self._at(rows)]
        by_text = [pieces[:: -(-len(pieces) // MOST_PIECES)] for pieces in by_text]
        device = next(network.parameters()).device
        outputs = network(self.encoder.tokens([piece for pieces in by_text for piece in pieces], device))
        layer, is_token = outputs["token_embeddings"].float(), outputs["attention_mask"][..., None]
        sums, counts = (layer * is_token).sum(dim=1), is_token.sum(dim=1)
        maxima = layer.masked_fill(is_token == 0, -1e4).amax(dim=1)
        pooled = zip(*(part.split(list(map(len, by_text))) for part in (sums, counts, maxima)), strict=True)
        return torch.stack(
            [torch.cat([own.sum(0) / n.sum().clamp(min=1), top.amax(0)]) for own, n, top in pooled]
        )

    def learning_rate(self, width: int) -> float:
        return TEXT_RATE * min(1, 2 * TEXT_RATE_WIDTH / width)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.array([len(self.cells[position]) for position in self.positions.tolist()])

    @cached_property
    def checksum(self) -> bytes:
        checksums = [text_checksums([self.cells[position]])[0] for position in self.positions.tolist()]
        return _joined(checksums, self.encoder.contents)


@dataclass(frozen=True, eq=False)
class PictureInputs(_CellInputs):
    """A picture's vector is its last layer's mean, and its first token. A row without a picture has zeros."""

    encoder: ImageEncoder
    picture_folder: PathLike | None
    column: str
    size: Sequence[int]
    name: str = field(default="encoder of the pictures", init=False)

    def network(self) -> Any:
        return copy.deepcopy(self.encoder.network).requires_grad_()

    def vectors(self, network: Any, rows: NDArray[np.intp]) -> Tensor:
        cells = self._at(rows)
        has_picture = np.array([bool(cell.strip()) for cell in cells])
        pixels = np.zeros((len(cells), *self.size[::-1], 3), dtype=np.uint8)
        if named := [cell for cell in cells if cell.strip()]:
            pixels[has_picture] = self.encoder.pixels(named, self.picture_folder, self.column, self.size)
        last = self.encoder.run(network, pixels).last_hidden_state.float()
        parts = [
            as_grid(last, *pixels.shape[1:3]).mean(dim=(2, 3)),
            *([last[:, 0]] if last.ndim == 3 else []),
        ]
        return torch.cat(parts, dim=1) * to_tensor(has_picture, last.device)[:, None]

    def learning_rate(self, width: int) -> float:
        return PICTURE_RATE

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.ones(len(self.positions), dtype=np.intp)

    @cached_property
    def checksum(self) -> bytes:
        checksums = picture_checksums(self._at(slice(None)), self.picture_folder, self.column)
        return _joined(checksums, self.encoder.contents, list(self.size))
