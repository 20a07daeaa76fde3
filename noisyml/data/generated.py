"""Generated data sets, whose true labels are known."""

from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml._base.seeds import as_generator
from noisyml._base.types import Seed
from noisyml.losses import F1, Hamming, Loss
from noisyml.noise import IFN, STSN, NoiseModel

DIGIT_GROUPS = ((1, 2, 7), (5, 6), (3, 8), (0, 9), (4,))
TEST_SHARE = 0.3  # of the bundled digits
F1_TASK_GROUPS = ((0, 1, 2), (3, 4, 5), (6, 7), (8,), (9,))
TASK_FEATURES = 100
_TASK_PARAMETERS = """
n_rows : int
    How many rows to draw.
random_state : int, Generator or RandomState, default=None
    The seed. None gives other rows each time.

Returns
-------
SyntheticTask
    The features, the true labels, and the best possible predictions.
"""

Pixel = TypeVar("Pixel", bound=np.generic)


@dataclass(frozen=True, eq=False)
class SyntheticTask:
    """Rows with clean labels, whose distribution given the features is known.

    Each seed gives another task, so take training and test rows from one call.

    Attributes
    ----------
    X : ndarray of shape (n_rows, 100)
        The features.
    Y : ndarray of shape (n_rows, n_tags)
        The true labels.
    Y_bayes : ndarray of shape (n_rows, n_tags)
        The predictions of least expected loss. No classifier does better on average.
    proba : ndarray of shape (n_rows, n_tags)
        P(true = 1 | x).
    tag_groups : list of list of int
        Groups of columns. A row has at most one tag of each group.
    """

    X: NDArray[np.float32]
    Y: NDArray[np.uint8]
    Y_bayes: NDArray[np.uint8]
    proba: NDArray[np.float64]
    tag_groups: list[list[int]]


@shares_parameters(_TASK_PARAMETERS)
def make_f1_task(n_rows: int, random_state: Seed = None) -> SyntheticTask:
    """The task of Zhang and Agarwal's Appendix D.1, for F1 under STSN: 10 tags in 5 groups.

    Each row draws its law η over the 192 label sets from a Dirichlet distribution, and its labels from η.
    Its features are a linear image of η's 51 F1 statistics.

    Examples
    --------
    >>> make_f1_task(50, random_state=0).Y.shape
    (50, 10)
    """
    check_n_rows(n_rows)
    rng, space = as_generator(random_state), STSN(F1_TASK_GROUPS, 0.0)
    return _task(space, F1(), _sparse_laws(n_rows, len(space.label_space()), rng), rng)


@shares_parameters(_TASK_PARAMETERS)
def make_hamming_task(n_rows: int, random_state: Seed = None) -> SyntheticTask:
    """The task of Zhang and Agarwal's Appendix D.2, for the Hamming loss under IFN: 8 tags.

    Each row's law η is a Dirichlet draw over the sets of at most 4 tags, with 0.001 for each larger set,
    normalised. Its features are a linear image of the 8 tags' probabilities.

    Examples
    --------
    >>> make_hamming_task(50, random_state=0).Y.shape
    (50, 8)
    """
    check_n_rows(n_rows)
    rng, space = as_generator(random_state), IFN(np.zeros(8), np.zeros(8))
    small = space.label_space().sum(axis=1) <= 4
    laws = np.full((n_rows, len(small)), 1e-3)
    laws[:, small] = _sparse_laws(n_rows, int(small.sum()), rng)
    return _task(space, Hamming(), laws / laws.sum(axis=1, keepdims=True), rng)


def _sparse_laws(n_rows: int, n_sets: int, rng: np.random.Generator) -> NDArray[np.float64]:
    return rng.dirichlet(rng.uniform(0.01, 0.02, n_sets), n_rows)


def _task(
    space: NoiseModel, loss: Loss, laws: NDArray[np.float64], rng: np.random.Generator
) -> SyntheticTask:
    """x = W⁺q for the loss's statistics q = Aη and a random W; ``laws`` is η, rows × label sets."""
    label_sets = space.label_space().astype(np.uint8)
    statistics = laws @ loss.factors(label_sets)[0].T
    W = rng.uniform(0.1, 1, (statistics.shape[1], TASK_FEATURES))
    return SyntheticTask(
        X=(statistics @ np.linalg.pinv(W).T).astype(np.float32),
        Y=label_sets[rng.multinomial(1, laws).argmax(axis=1)],
        Y_bayes=loss.decode(space.blocks, statistics),
        proba=laws @ label_sets,
        tag_groups=[list(block.columns) for block in space.blocks],
    )


@shares_parameters(_TASK_PARAMETERS)
def make_digit_pairs(
    n_rows: int, random_state: Seed = None, *, part: str = "all"
) -> tuple[NDArray[np.float32], NDArray[np.uint8], list[list[int]]]:
    """Two of scikit-learn's handwritten digits side by side, tagged with the digits that they show.

    There are only 1,797 source images, so they recur.

    Parameters
    ----------
    part : {"all", "train", "test"}, default="all"
        The source images to use. "train" and "test" share none, so that a classifier can be scored on
        handwriting that it has not seen.

    Returns
    -------
    X : ndarray of shape (n_rows, 128)
        An 8 × 16 image in [0, 1], line by line.
    Y : ndarray of shape (n_rows, 10)
        Column d is 1 where the digit d is shown.
    tag_groups : list of list of int
        The groups of similar digits. No row shows two different digits of one group.

    Examples
    --------
    >>> X, Y, tag_groups = make_digit_pairs(20, random_state=0)
    >>> X.shape, Y.shape, tag_groups[0]
    ((20, 128), (20, 10), [1, 2, 7])
    """
    from sklearn.datasets import load_digits

    if part not in ("train", "test", "all"):
        raise ValueError(f"part must be 'train', 'test' or 'all', not {part!r}.")
    source = load_digits()
    for_test = np.random.default_rng(0).random(len(source.target)) < TEST_SHARE  # the same for every seed
    pool = np.full_like(for_test, True) if part == "all" else for_test == (part == "test")
    images, Y = compose_digits(source.images[pool] / 16, source.target[pool], n_rows, 2, random_state)
    return images.reshape(n_rows, -1).astype(np.float32), Y, [list(group) for group in DIGIT_GROUPS]


def compose_digits(
    images: NDArray[Pixel], digits: NDArray[np.integer], n_rows: int, per_row: int, random_state: Seed = None
) -> tuple[NDArray[Pixel], NDArray[np.uint8]]:
    """Rows × height × (``per_row`` · width) pictures of ``images`` side by side, and their rows × 10 tags.

    The digits are uniform over the sequences without two different digits of one group.
    """
    check_n_rows(n_rows)
    rng = as_generator(random_state)
    sequences = np.indices((10,) * per_row).reshape(per_row, -1).T
    tags = np.eye(10, dtype=np.uint8)[sequences].max(axis=1)
    allowed = np.all([tags[:, group].sum(axis=1) <= 1 for group in DIGIT_GROUPS], axis=0)
    drawn = rng.choice(np.flatnonzero(allowed), n_rows)
    shown = sequences[drawn]
    sources = np.empty_like(shown)
    for digit in range(10):
        sources[shown == digit] = rng.choice(np.flatnonzero(digits == digit), np.sum(shown == digit))
    return np.concatenate([images[column] for column in sources.T], axis=2), tags[drawn]


def check_n_rows(n_rows: int) -> None:
    if not isinstance(n_rows, Integral) or n_rows < 1:
        raise ValueError(f"n_rows must be a whole number of at least 1, not {n_rows!r}.")
