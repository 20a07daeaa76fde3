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
_OWN_FILES, _PROCESSOR_FILE = ("config.json", "preprocessor_config.json"), "processor_config.json"
_TAKE_BGR = ("mobilevit", "mobilevitv2")
_USUAL_SIZE, _USUAL_MEAN, _USUAL_STD = 224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


class ImageEncoder(Encoder):
    """A vision model of transformers."""

    wanted = "a vision model of transformers"

    def __init__(self, name: str, device: str = "auto") -> None:
        if find_spec("transformers") is None:
            remedy = "Install noisyml with its extra [image]."
            raise ImportError(Message(Option("image"), " needs the package transformers. ", remedy))
        super().__init__(name, device)
        self.has_plain_colours = False  # as the models of formats 1 and 2 were trained

    def input_size(self, cells: Sequence[str], folder: PathLike | None) -> list[int]:
        """The width and height at which to encode these pictures.

        That is the size on which the model was trained. Pictures so tiny that half of it still enlarges
        them twofold get that half, at a quarter of the work, if the model takes any size.
        """
        settings = self._read_settings((*_OWN_FILES, _PROCESSOR_FILE))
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
        from noisyml.cpe.devices import resolve_device

        def encode(positions: list[int]) -> Vectors:
            return self._encode_pixels(self.pixels(cells, folder, column, size, positions))

        colours = "plain" if self.has_plain_colours else "own"
        key = f"{colours}-colours-{RECIPE}-{size[0]}x{size[1]}-{self.contents}"
        checksums = picture_checksums(cells[:first], folder, column)
        return cached_vectors(
            key, checksums, encode, _BATCH[resolve_device(self.device).type], "Encoding pictures"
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

        values = torch.from_numpy(pixels).to(next(network.parameters()).device) / 255
        colours = values.new_tensor(
            self._stated_colours(_OWN_FILES) if self.has_plain_colours else self._colours
        )
        extras = {}
        if hasattr(config := network.config, "mask_ratio"):  # it would hide patches and shuffle the others
            config.mask_ratio, n_patches = 0.0, pixels[0, ..., 0].size // config.patch_size**2
            extras["noise"] = torch.arange(n_patches, device=values.device).expand(len(pixels), -1).float()
        values = (values @ colours[1:] + colours[0]).permute(0, 3, 1, 2)
        return network(pixel_values=values, output_hidden_states=True, **extras)

    @cached_property
    def _colours(self) -> NDArray[np.float32]:
        """4 × 3: the network's input for black, and what full red, green and blue each add to that.

        The model's own processor shows it on plain pictures. Its crop is not wanted.
        """
        from PIL import Image
        from transformers import AutoImageProcessor

        try:
            processor = AutoImageProcessor.from_pretrained(self.path, trust_remote_code=False)
        except (OSError, ValueError, ImportError):  # it has none, or that needs another package
            return self._stated_colours((*_OWN_FILES, _PROCESSOR_FILE))
        probes = np.vstack([np.zeros(3), 255 * np.eye(3), np.full(3, 51)]).astype(int).tolist()
        pictures = [Image.new("RGB", (_USUAL_SIZE, _USUAL_SIZE), tuple(colour)) for colour in probes]
        values = np.asarray(processor(images=pictures, return_tensors="np")["pixel_values"], dtype=np.float32)
        if values.ndim == 4 and values.shape[1] == 3:
            black, *full, grey = values[:, :, values.shape[2] // 2, values.shape[3] // 2]
            if np.allclose(
                grey, black + (full - black).sum(axis=0) / 5, atol=1e-3 * np.abs(full - black).max()
            ):
                return np.vstack([black, full - black])
        raise ValueError("Its processor does more than to scale a picture and its colours.")

    def _stated_colours(self, files: Sequence[str]) -> NDArray[np.float32]:
        """The same, by the settings in these files."""
        settings, is_plain = self._read_settings(files), _PROCESSOR_FILE not in files
        flips = not is_plain and settings.get(
            "do_flip_channel_order", settings.get("model_type") in _TAKE_BGR
        )
        mean, std = (settings.get("image_mean", _USUAL_MEAN), settings.get("image_std", _USUAL_STD))
        if not settings.get("do_normalize", not flips):
            mean, std = 0, 1
        colours = np.vstack([np.zeros(3) - mean, np.eye(3)]) / std
        return (colours[:, ::-1] if flips else colours).astype(np.float32)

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

    def _read_settings(self, names: Sequence[str]) -> dict[str, Any]:
        """The model's configuration, and how its pictures were prepared in training."""
        documents = [json.loads(file.read_bytes()) for name in names if (file := self.path / name).is_file()]
        documents += [
            own["image_processor"] for own in documents if isinstance(own.get("image_processor"), dict)
        ]
        return {key: value for document in documents for key, value in document.items()}

    def _load(self) -> Any:
        from transformers import AutoModel

        from noisyml.cpe.devices import resolve_device

        network = self._load_whole(AutoModel, self.path)
        network = getattr(network, "vision_model", network)  # as in CLIP, which also encodes texts
        if getattr(network, "main_input_name", "pixel_values") != "pixel_values":
            raise ValueError("It does not take pictures.")
        return network.float().eval().to(resolve_device(self.device))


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
