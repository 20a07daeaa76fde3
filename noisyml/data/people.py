"""Generated labels with the errors that people make beside slips: close calls and mix-ups."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from noisyml._base.seeds import as_generator
from noisyml._base.types import Seed
from noisyml.data.generated import check_n_rows

FIRST_CUT, LAST_CUT = 0.3, 1.2  # in standard deviations: 38% of the rows have the first tag, 12% the last


@dataclass(frozen=True, eq=False)
class LabelledTask:
    """Rows with the labels that someone gave them, and with their true labels.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
        The features.
    Y, Y_true : ndarray of shape (n_rows, n_tags)
        The given and the true labels.
    """

    X: NDArray[np.float32]
    Y: NDArray[np.uint8]
    Y_true: NDArray[np.uint8]


def make_close_calls(
    n_rows: int, random_state: Seed = None, *, n_tags: int = 6, blur: float = 0.4, reluctance: float = 0.3
) -> LabelledTask:
    """Labels that are wrong only on hard rows, where anchors cannot see it.

    A row has a tag if a standard normal score passes the tag's cut. The 20 features explain nine tenths of
    that score's variance. The labeller reads the score imprecisely, and may ask for more than the cut.

    Parameters
    ----------
    n_rows, n_tags : int
        How many rows and tags to draw.
    random_state : int, Generator or RandomState, default=None
        The seed. Each gives another task, so take training and test rows from one call.
    blur : float, default=0.4
        The standard deviation of the labeller's reading of a score.
    reluctance : float, default=0.3
        How far above the true cut the labeller's own lies.

    Returns
    -------
    LabelledTask

    Examples
    --------
    >>> task = make_close_calls(1000, random_state=0)
    >>> round(float((task.Y != task.Y_true).mean()), 1)
    0.1
    """
    check_n_rows(n_rows)
    rng = as_generator(random_state)
    X, directions = rng.normal(size=(n_rows, 20)), rng.normal(size=(20, n_tags))
    seen, unseen = X @ (directions / np.linalg.norm(directions, axis=0)), rng.normal(size=(n_rows, n_tags))
    margins = 0.9**0.5 * seen + 0.1**0.5 * unseen - np.linspace(FIRST_CUT, LAST_CUT, n_tags)
    given = margins + blur * rng.normal(size=margins.shape) > reluctance
    return LabelledTask(X.astype(np.float32), given.astype(np.uint8), (margins > 0).astype(np.uint8))


def make_mix_ups(
    n_rows: int, random_state: Seed = None, *, n_tags: int = 3, rate: float = 0.2, separation: float = 5.0
) -> LabelledTask:
    """Rows of one tag each, of which some are given the next tag in its place (after the last, the first).

    Parameters
    ----------
    n_rows, n_tags : int
        How many rows and tags to draw.
    random_state : int, Generator or RandomState, default=None
        The seed. Each gives another task, so take training and test rows from one call.
    rate : float, default=0.2
        The share of each tag's rows that are given the next tag.
    separation : float, default=5.0
        The distance between the centres of two tags' rows, in standard deviations.

    Returns
    -------
    LabelledTask
    """
    check_n_rows(n_rows)
    rng, one_hot = as_generator(random_state), np.eye(n_tags, dtype=np.uint8)
    centres = np.linalg.qr(rng.normal(size=(max(20, n_tags), n_tags)))[0].T * separation / 2**0.5
    true = rng.integers(n_tags, size=n_rows)
    X = centres[true] + rng.normal(size=(n_rows, centres.shape[1]))
    given = (true + (rng.random(n_rows) < rate)) % n_tags
    return LabelledTask(X.astype(np.float32), one_hot[given], one_hot[true])
