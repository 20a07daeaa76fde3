"""Embed pictures with a vision model of transformers."""

import json
import math
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from noisyml._base.messages import Message, Option
from noisyml._base.types import PathLike
from noisyml.features.encoders.base import Encoder
from noisyml.features.encoders.cache import RECIPE, Vectors, cached_vectors
from noisyml.features.pictures import open_picture, picture_checksums, picture_path
from noisyml.labels.names import name_some

if TYPE_CHECKING:
    from torch import Tensor

DEFAULT_IMAGE_ENCODER = "facebook/dinov2-small"
_BATCH = {"cpu": 8, "cuda": 128}
_SHAPE_DEPTH = 2 / 3  # on digits, DINOv2's layers 6 to 10 of 12 do about equally well
_SIZE_SAMPLE = 50  # about how many pictures show whether all are tiny
_READERS = 4  # threads that decode pictures; each may hold a large one
_USUAL_SIZE, _USUAL_MEAN, _USUAL_STD = 224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


class ImageEncoder(Encoder):
    """A vision model of transformers."""

    wanted = "a vision model of transformers"

    def __init__(self, name: str) -> None:
        if find_spec("transformers") is None:
            remedy = "Install noisyml with its extra [image]."
            raise ImportError(Message(Option("image"), " needs the package transformers. ", remedy))
        super().__init__(name)

    def input_size(self, cells: Sequence[str], folder: PathLike | None) -> list[int]:
        """The width and height at which to encode these pictures.

        That is the size on which the model was trained. Pictures so tiny that half of it still enlarges
        them twofold get that half, at a quarter of the work, if the model takes any size.
        """
        settings = self._settings
        size = settings.get("do_center_crop", True) and settings.get("crop_size")
        size = size or settings.get("size") or settings.get("image_size") or _USUAL_SIZE
        if not isinstance(size, dict):
            size = {"shortest_edge": size[0] if isinstance(size, list) else size}
        sides = [size.get(side) or size.get("shortest_edge") or _USUAL_SIZE for side in ("width", "height")]
        if not str(settings.get("model_type")).startswith("dinov2") or min(sides) < _USUAL_SIZE:
            return sides
        for cell in cells[:: 1 + len(cells) // _SIZE_SAMPLE]:
            with suppress(ValueError):  # it is named when it is encoded
                if 4 * max(open_picture(picture_path(cell, folder), max(sides)).size) > min(sides):
                    return sides
        return [side // 2 for side in sides]

    def embed(
        self,
        cells: Sequence[str],
        folder: PathLike | None,
        column: str,
        size: Sequence[int],
        first: int | None,
    ) -> Vectors:
        """Pictures × dimensions, for cells that each name a picture; or for only the ``first`` of them."""
        from noisyml.cpe.devices import resolve_device  # loads torch, which reading data does not need

        def encode(positions: list[int]) -> Vectors:
            return self._encode_pixels(self.pixels(cells, folder, column, size, positions))

        key = f"image-{RECIPE}-{size[0]}x{size[1]}-{self.contents}"
        checksums = picture_checksums(cells[:first], folder, column)
        return cached_vectors(
            key, checksums, encode, _BATCH[resolve_device("auto").type], "Encoding pictures"
        )

    def pixels(
        self,
        cells: Sequence[str],
        folder: PathLike | None,
        column: str,
        size: Sequence[int],
        positions: Sequence[int] | None = None,
    ) -> NDArray[np.uint8]:
        """Pictures × height × width × 3, of the cells at these ``positions``, or of all."""
        chosen = cells if positions is None else [cells[at] for at in positions]
        results = _read_pixels([picture_path(cell, folder) for cell in chosen], size)
        pixels = [result for result in results if isinstance(result, np.ndarray)]
        if len(pixels) < len(results):
            _refuse_unreadable(cells, folder, column, size)
        return np.stack(pixels)

    def run(self, network: Any, pixels: NDArray[np.uint8]) -> Any:
        """The outputs of ``network``, which is this encoder's own or a copy of it."""
        import torch

        settings = self._settings
        values = torch.from_numpy(pixels).to(next(network.parameters()).device) / 255
        if settings.get("do_normalize", True):
            values -= values.new_tensor(settings.get("image_mean", _USUAL_MEAN))
            values /= values.new_tensor(settings.get("image_std", _USUAL_STD))
        return network(pixel_values=values.permute(0, 3, 1, 2), output_hidden_states=True)

    def _encode_pixels(self, pixels: NDArray[np.uint8]) -> Vectors:
        """The last layer's class token and mean, and an earlier layer's mean over each quarter of a picture.

        The first two tell what a picture shows. The quarters keep its shapes and where they are, which the
        last layer has learned to ignore, and which tell drawings, signs and documents apart.
        """
        import torch
        from torch.nn.functional import adaptive_avg_pool2d, normalize

        from noisyml.cpe.devices import default_torch_modes

        height, width = pixels.shape[1:3]
        with default_torch_modes(), torch.no_grad():
            network = self.network
            with self._loading():
                outputs = self.run(network, pixels)
            last, layers = outputs.last_hidden_state, outputs.hidden_states
            shapes = as_grid(layers[round(_SHAPE_DEPTH * (len(layers) - 1))], height, width)
            shapes = normalize(shapes - shapes.mean(dim=1, keepdim=True))  # a few patches have huge values
            parts = [
                *([last[:, 0]] if last.ndim == 3 else []),
                as_grid(last, height, width).mean(dim=(2, 3)),
                *adaptive_avg_pool2d(shapes, 2).flatten(2).unbind(2),
            ]
            return torch.cat([normalize(part) for part in parts], dim=1).cpu().numpy()

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """The model's configuration, and how its pictures were prepared in training."""
        files = [self.path / name for name in ("config.json", "preprocessor_config.json")]
        documents = [json.loads(file.read_bytes()) for file in files if file.is_file()]
        return {key: value for document in documents for key, value in document.items()}

    def _load(self) -> Any:
        from transformers import AutoModel

        from noisyml.cpe.devices import resolve_device

        network, report = AutoModel.from_pretrained(
            self.path, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
        if lacking := sorted(name for name in report["missing_keys"] if "pooler" not in name):
            raise ValueError(f"It lacks the weights {name_some(lacking, 3)}.")
        network = getattr(network, "vision_model", network)  # as in CLIP, which also encodes texts
        if getattr(network, "main_input_name", "pixel_values") != "pixel_values":
            raise ValueError("It does not take pictures.")
        return network.float().eval().to(resolve_device("auto"))


def _read_pixels(paths: Sequence[Path], size: Sequence[int]) -> list[NDArray[np.uint8] | ValueError]:
    """Each whole picture squeezed to ``size``, since a crop could cut off what a tag is about."""
    from PIL.Image import Resampling

    def read(path: Path) -> NDArray[np.uint8] | ValueError:
        try:
            picture = open_picture(path, max(size))
            return np.asarray(picture.resize((size[0], size[1]), Resampling.BICUBIC, reducing_gap=3))
        except ValueError as error:
            return error

    with warnings.catch_warnings(), ThreadPoolExecutor(_READERS) as pool:  # restores the threads' filters
        return list(pool.map(read, paths))


def _refuse_unreadable(
    cells: Sequence[str], folder: PathLike | None, column: str, size: Sequence[int]
) -> None:
    """Look at every picture, so that the user learns of all bad ones in one run."""
    picture_checksums(cells, folder, column)  # names the missing ones
    errors: dict[str, ValueError] = {}
    for start in range(0, len(cells), _BATCH["cuda"]):
        batch = cells[start : start + _BATCH["cuda"]]
        results = _read_pixels([picture_path(cell, folder) for cell in batch], size)
        errors |= {cell: r for cell, r in zip(batch, results, strict=True) if isinstance(r, ValueError)}
    first, *others = errors
    also = f" The same goes for {name_some(others, 20)}." if others else ""
    raise ValueError(f"{errors[first]}{also}")


def as_grid(states: "Tensor", height: int, width: int) -> "Tensor":
    """Pictures × channels × rows × columns. Of a transformer's tokens, the last are the patches in rows."""
    if states.ndim == 4:
        return states
    n_rows = math.isqrt(states.shape[1] * height // width)
    return states[:, -n_rows * (states.shape[1] // n_rows) :].mT.unflatten(2, (n_rows, -1))
