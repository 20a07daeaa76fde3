"""Embed texts and pictures with pretrained encoders, through the cache."""

import hashlib
import json
import math
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from noisyml._base.messages import Message, Option
from noisyml._base.types import PathLike
from noisyml.features.encoders.cache import Vectors, cached_vectors
from noisyml.features.encoders.model_folders import ModelFolder, loading, open_model
from noisyml.features.pictures import missing_extra, open_picture, picture_checksums, picture_path
from noisyml.labels.names import name_some

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer
    from torch import Tensor
    from torch.nn import Module

DEFAULT_IMAGE_ENCODER = "facebook/dinov2-small"
_RECIPE = 2  # part of the cache's key: raise it with any change to how an input becomes a vector
_TEXT_BATCH = 512  # the library sorts these by length, and runs smaller batches of them
_PICTURE_BATCH = {"cpu": 8, "cuda": 128}
_SHAPE_DEPTH = 2 / 3  # on digits, DINOv2's layers 6 to 10 of 12 do about equally well
_SIZE_SAMPLE = 50  # about how many pictures show whether all are tiny
_READERS = 4  # threads that decode pictures; each may hold a large one
_USUAL_SIZE, _USUAL_MEAN, _USUAL_STD = 224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


def text_model(name: str) -> ModelFolder:
    """The checked folder of a sentence-transformers model."""
    if find_spec("sentence_transformers") is None:
        raise ImportError(
            Message(
                Option("encoder"),
                " needs the package sentence-transformers. Install noisyml with its extra [text], or leave "
                "the option out to use TF-IDF.",
            )
        )
    with _loading_text(name):
        return open_model(name, default_owner="sentence-transformers")


def image_model(name: str) -> ModelFolder:
    """The checked folder of a vision model of transformers."""
    for module, package in (("PIL", "pillow"), ("transformers", "transformers")):
        if find_spec(module) is None:
            raise ImportError(missing_extra(package))
    with _loading_image(name):
        return open_model(name)


def embed_texts(texts: Sequence[str], model: ModelFolder) -> Vectors:
    """Texts × dimensions, each row of length 1."""

    def encode(positions: list[int]) -> Vectors:
        batch = [texts[at] for at in positions]
        vectors = _text_network(model).encode(batch, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)

    checksums = [hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in texts]
    return cached_vectors(
        f"text-{_RECIPE}-{model.contents}", checksums, encode, _TEXT_BATCH, "Encoding texts"
    )


def input_size(cells: Sequence[str], folder: PathLike | None, model: ModelFolder) -> list[int]:
    """The width and height at which to encode these pictures.

    That is the size on which the model was trained. Pictures so tiny that half of it still enlarges them
    twofold get that half, at a quarter of the work, if the model takes any size.
    """
    settings = _settings(model)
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


def embed_pictures(
    cells: Sequence[str],
    folder: PathLike | None,
    column: str,
    model: ModelFolder,
    size: tuple[int, int],
    first: int | None = None,
) -> Vectors:
    """Pictures × dimensions, for cells that each name a picture; or for only the ``first`` of them."""
    from noisyml.cpe.devices import resolve_device  # loads torch, which reading data does not need

    def encode(positions: list[int]) -> Vectors:
        results = _read_pixels([picture_path(cells[at], folder) for at in positions], size)
        pixels = [result for result in results if isinstance(result, np.ndarray)]
        if len(pixels) < len(results):
            _refuse_unreadable(cells, folder, column, size)
        return _encode_pixels(np.stack(pixels), model)

    key = f"image-{_RECIPE}-{size[0]}x{size[1]}-{model.contents}"
    checksums = picture_checksums(cells[:first], folder, column)
    batch_size = _PICTURE_BATCH[resolve_device("auto").type]
    return cached_vectors(key, checksums, encode, batch_size, "Encoding pictures")


def _read_pixels(paths: Sequence[Path], size: tuple[int, int]) -> list[NDArray[np.uint8] | ValueError]:
    """Each whole picture squeezed to ``size``, since a crop could cut off what a tag is about."""
    from PIL.Image import Resampling

    def read(path: Path) -> NDArray[np.uint8] | ValueError:
        try:
            return np.asarray(open_picture(path, max(size)).resize(size, Resampling.BICUBIC, reducing_gap=3))
        except ValueError as error:
            return error

    with warnings.catch_warnings(), ThreadPoolExecutor(_READERS) as pool:  # restores the threads' filters
        return list(pool.map(read, paths))


def _refuse_unreadable(
    cells: Sequence[str], folder: PathLike | None, column: str, size: tuple[int, int]
) -> None:
    """Look at every picture, so that the user learns of all bad ones in one run."""
    picture_checksums(cells, folder, column)  # names the missing ones
    errors: dict[str, ValueError] = {}
    for start in range(0, len(cells), _PICTURE_BATCH["cuda"]):
        batch = cells[start : start + _PICTURE_BATCH["cuda"]]
        results = _read_pixels([picture_path(cell, folder) for cell in batch], size)
        errors |= {cell: r for cell, r in zip(batch, results, strict=True) if isinstance(r, ValueError)}
    first, *others = errors
    also = f" The same goes for {name_some(others, 20)}." if others else ""
    raise ValueError(f"{errors[first]}{also}")


def _encode_pixels(pixels: NDArray[np.uint8], model: ModelFolder) -> Vectors:
    """The last layer's class token and mean, and an earlier layer's mean over each quarter of the picture.

    The first two tell what a picture shows. The quarters keep its shapes and where they are, which the last
    layer has learned to ignore, and which tell drawings, signs and documents apart.
    """
    import torch
    from torch.nn.functional import adaptive_avg_pool2d, normalize

    from noisyml.cpe.modes import default_torch_modes

    settings, (height, width) = _settings(model), pixels.shape[1:3]
    with default_torch_modes(), torch.no_grad():
        network = _image_network(model)
        values = torch.from_numpy(pixels).to(next(network.parameters()).device) / 255
        if settings.get("do_normalize", True):
            values -= values.new_tensor(settings.get("image_mean", _USUAL_MEAN))
            values /= values.new_tensor(settings.get("image_std", _USUAL_STD))
        with _loading_image(str(model.path)):
            outputs = network(pixel_values=values.permute(0, 3, 1, 2), output_hidden_states=True)
        last, layers = outputs.last_hidden_state, outputs.hidden_states
        shapes = _as_grid(layers[round(_SHAPE_DEPTH * (len(layers) - 1))], height, width)
        shapes = normalize(shapes - shapes.mean(dim=1, keepdim=True))  # a few patches have huge values
        parts = [
            *([last[:, 0]] if last.ndim == 3 else []),
            _as_grid(last, height, width).mean(dim=(2, 3)),
            *adaptive_avg_pool2d(shapes, 2).flatten(2).unbind(2),
        ]
        return torch.cat([normalize(part) for part in parts], dim=1).cpu().numpy()


def _as_grid(states: "Tensor", height: int, width: int) -> "Tensor":
    """Pictures × channels × rows × columns. Of a transformer's tokens, the last are the patches in rows."""
    if states.ndim == 4:
        return states
    n_rows = math.isqrt(states.shape[1] * height // width)
    return states[:, -n_rows * (states.shape[1] // n_rows) :].mT.unflatten(2, (n_rows, -1))


@lru_cache(maxsize=1)
def _settings(model: ModelFolder) -> dict[str, Any]:
    """The model's configuration, and how its pictures were prepared in training."""
    files = [model.path / name for name in ("config.json", "preprocessor_config.json")]
    documents = [json.loads(file.read_bytes()) for file in files if file.is_file()]
    return {key: value for document in documents for key, value in document.items()}


@lru_cache(maxsize=1)
def _text_network(model: ModelFolder) -> "SentenceTransformer":
    from sentence_transformers import SentenceTransformer

    with _loading_text(str(model.path)), _quiet_transformers():
        return SentenceTransformer(
            str(model.path), trust_remote_code=False, model_kwargs={"use_safetensors": True}
        )


@lru_cache(maxsize=1)
def _image_network(model: ModelFolder) -> "Module":
    from transformers import AutoModel

    from noisyml.cpe.devices import resolve_device

    with _loading_image(str(model.path)), _quiet_transformers():
        network, report = AutoModel.from_pretrained(
            model.path, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
        if lacking := sorted(name for name in report["missing_keys"] if "pooler" not in name):
            raise ValueError(f"It lacks the weights {name_some(lacking, 3)}.")
        network = getattr(network, "vision_model", network)  # as in CLIP, which also encodes texts
        if getattr(network, "main_input_name", "pixel_values") != "pixel_values":
            raise ValueError("It does not take pictures.")
    return network.float().eval().to(resolve_device("auto"))


def _loading_text(name: str) -> AbstractContextManager[None]:
    return loading(name, "a sentence-transformers model")


def _loading_image(name: str) -> AbstractContextManager[None]:
    return loading(name, "a vision model of transformers")


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Without the library's own progress bar, and its report of the heads that an encoder leaves unused."""
    from transformers.utils import logging

    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
