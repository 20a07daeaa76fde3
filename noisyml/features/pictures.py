"""Open pictures as a viewer shows them, and make thumbnails. Files are only ever read."""

import base64
import hashlib
import io
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from noisyml._base.docstrings import shares_parameters
from noisyml._base.types import PathLike
from noisyml.labels.names import quote

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 150_000_000  # more than a camera's; decoding this many takes about a gigabyte
# Pillow reads more, but hands some formats, such as EPS, to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF", "JPEG2000", "ICO", "TGA")
_ORIENTATION = 0x0112  # the EXIF tag, whose values from 2 on mean these
_TURNS = dict(
    enumerate(
        [
            "FLIP_LEFT_RIGHT",
            "ROTATE_180",
            "FLIP_TOP_BOTTOM",
            "TRANSPOSE",
            "ROTATE_270",
            "TRANSVERSE",
            "ROTATE_90",
        ],
        2,
    )
)
_NO_DATA_GAP = 20  # a value this many times the others' range away from them marks a pixel without data
_BACKDROP = (128, 128, 128, 255)  # what shows through transparency: black and white shapes both stand out
_THUMBNAIL_QUALITY = 80
_LONGEST_PATH = 300  # characters of a path in a message


def picture_folder(data: PathLike) -> Path:
    """Where the relative paths of a data file, or of a folder of data, start."""
    path = Path(data).absolute()
    return path if path.is_dir() else path.parent


def picture_path(cell: str, folder: PathLike | None) -> Path:
    """Where a cell points. A relative path starts from ``folder``; backslashes of Windows are understood."""
    base = Path(folder or "").expanduser()
    written = base / cell
    return written if written.is_file() else base / Path(cell.strip().replace("\\", "/")).expanduser()


def picture_checksums(cells: Iterable[str], folder: PathLike | None, column: str) -> list[bytes]:
    """The SHA-256 of each picture's file. An empty cell gets an empty one."""
    checksums, missing = [], []
    for cell in cells:
        if not cell.strip():
            checksums.append(b"")
        elif (path := picture_path(cell, folder)).is_file():
            with _naming(path), path.open("rb") as file:
                checksums.append(hashlib.file_digest(file, "sha256").digest())
        else:
            missing.append(cell)
    if missing:
        remedy = f"Relative paths start from {Path(folder or '').absolute()}."
        if "://" in missing[0]:
            remedy = "Nothing is downloaded: save the pictures as files."
        raise ValueError(
            f"Column {quote(column)} names {len(missing):,} picture(s) that do not exist, such as "
            f"{quote(missing[0], _LONGEST_PATH)}. {remedy}"
        )
    return checksums


def open_picture(path: Path, size: int) -> "Image":
    """The picture upright and in 8-bit RGB. A JPEG may be decoded smaller, down to twice ``size``."""
    from PIL import Image

    Image.init()
    with _naming(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # of sizes and metadata; the pixels are checked here
        try:
            file = Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN])
        except Image.DecompressionBombError:
            raise ValueError(f"it has more than {MAX_PIXELS:,} pixels; scale it down") from None
        with file:
            if file.width * file.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels; scale it down")
            file.draft(None, (2 * size, 2 * size))
            picture = file.copy()
            # Pillow's own exif_transpose writes all metadata anew, and fails on what cameras get wrong.
            if turn := _TURNS.get(file.getexif().get(_ORIENTATION, 1)):
                picture = picture.transpose(Image.Transpose[turn])
        if picture.mode.startswith(("I", "F")):
            picture = Image.fromarray(_to_8_bits(np.asarray(picture, dtype=np.float32)))
        if picture.has_transparency_data:
            backdrop = Image.new("RGBA", picture.size, _BACKDROP)
            picture = Image.alpha_composite(backdrop, picture.convert("RGBA"))
        return picture.convert("RGB")


def thumbnail(path: PathLike, size: int = 160) -> bytes:
    """A small copy of a picture, upright and without its metadata.

    Parameters
    ----------
    path : str or path-like
        The picture. A ValueError names it if it is missing, damaged or oversized.
    size : int, default=160
        The most pixels on either side. A smaller picture keeps its size.

    Returns
    -------
    bytes
        A JPEG file.
    """
    picture, file = open_picture(Path(path), size), io.BytesIO()
    picture.thumbnail((size, size))
    picture.info.clear()
    picture.save(file, "JPEG", quality=_THUMBNAIL_QUALITY)
    return file.getvalue()


@shares_parameters(thumbnail.__doc__)
def thumbnail_uri(path: PathLike, size: int = 160) -> str:
    """A :func:`thumbnail` to embed in a page.

    Returns
    -------
    str
        A ``data:image/jpeg`` URI.
    """
    return f"data:image/jpeg;base64,{base64.b64encode(thumbnail(path, size)).decode()}"


def _to_8_bits(values: np.ndarray) -> np.ndarray:
    """Stretch a deep picture over its own range, since scanners fill 10, 12 or 16 of the bits."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    levels = np.unique(values).astype(np.float64)
    if len(levels) > _NO_DATA_GAP:
        gaps = np.diff(levels)[[0, -1]] > _NO_DATA_GAP * (levels[-2] - levels[1])
        levels = levels[int(gaps[0]) : len(levels) - int(gaps[1])]
    low, high = min(levels[0], 0), levels[-1]
    values = np.where((values < low) | (values > high), low, values)
    return ((values - low) * (255 / (high - low or 1))).round().astype(np.uint8)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        IndexError,
        TypeError,
        RuntimeError,
        struct.error,
    ) as error:
        cause = "it is damaged, or no picture" if "cannot identify" in str(error) else error
        raise ValueError(
            f"The picture {quote(str(path), _LONGEST_PATH)} cannot be read: {cause}. Replace it, or "
            "leave it out."
        ) from error
