"""Generated data sets, whose true labels are known."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

DIGIT_GROUPS = ((1, 2, 7), (5, 6), (3, 8), (0, 9), (4,))
TEST_SHARE = 0.3  # of the bundled digits


def make_digit_pairs(
    n_rows: int, random_state: Any = None, *, part: str = "all"
) -> tuple[NDArray[np.float32], NDArray[np.uint8], list[list[int]]]:
    """Two of scikit-learn's handwritten digits side by side, tagged with the digits that they show.

    Returns ``X`` (rows × 128: an 8 × 16 image in [0, 1], line by line), ``Y`` (rows × 10, column d for the
    digit d) and the groups of similar digits. No row shows two different digits of one group.

    There are only 1,797 source images, so they recur. To score a classifier on handwriting that it has not
    seen, draw its rows with ``part="train"`` and ``part="test"``, which share no source image.
    """
    from sklearn.datasets import load_digits

    if part not in ("train", "test", "all"):
        raise ValueError(f"part must be 'train', 'test' or 'all', not {part!r}.")
    source = load_digits()
    for_test = np.random.default_rng(0).random(len(source.target)) < TEST_SHARE  # the same for every seed
    pool = np.full_like(for_test, True) if part == "all" else for_test == (part == "test")
    images, Y = compose_digits(source.images[pool] / 16, source.target[pool], n_rows, 2, random_state)
    return images.reshape(n_rows, -1).astype(np.float32), Y, _as_lists(DIGIT_GROUPS)


def compose_digits(
    images: NDArray[Any], digits: NDArray[Any], n_rows: int, per_row: int, random_state: Any = None
) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Rows × height × (``per_row`` · width) pictures of ``images`` side by side, and their rows × 10 tags.

    The digits are uniform over the sequences without two different digits of one group.
    """
    _check_rows(n_rows)
    rng = np.random.default_rng(random_state)
    sequences = np.indices((10,) * per_row).reshape(per_row, -1).T
    tags = np.eye(10, dtype=np.uint8)[sequences].max(axis=1)
    allowed = np.all([tags[:, group].sum(axis=1) <= 1 for group in DIGIT_GROUPS], axis=0)
    drawn = rng.choice(np.flatnonzero(allowed), n_rows)
    shown = sequences[drawn]
    sources = np.empty_like(shown)
    for digit in range(10):
        sources[shown == digit] = rng.choice(np.flatnonzero(digits == digit), np.sum(shown == digit))
    return np.concatenate([images[column] for column in sources.T], axis=2), tags[drawn]


def _check_rows(n_rows: int) -> None:
    if not isinstance(n_rows, Integral) or n_rows < 1:
        raise ValueError(f"n_rows must be a whole number of at least 1, not {n_rows!r}.")


def _as_lists(groups: Sequence[Sequence[int]]) -> list[list[int]]:
    return [list(group) for group in groups]
