"""Generated votes, from annotators of unequal skill who find the same rows hard."""

import numpy as np
from numpy.typing import NDArray

from noisyml._base.types import Seed
from noisyml.labels.votes import Votes


def make_votes(
    n_rows: int,
    n_tags: int = 5,
    *,
    n_annotators: int = 20,
    votes_per_row: int = 3,
    hard_share: float = 0.2,
    random_state: Seed = None,
) -> tuple[NDArray[np.float32], NDArray[np.uint8], Votes]:
    """Features, true labels, and votes by annotators drawn at random for each row.

    On an easy row, an annotator adds 0.5 to 8% of the absent tags and misses 3 to 40% of the present ones.
    On a hard row everyone guesses 70% of the tags by a coin.

    Parameters
    ----------
    n_rows : int
        The number of rows.
    n_tags : int, default=5
        The number of tags. Each is on in about a quarter of the rows, and has one feature.
    n_annotators : int, default=20
        The size of the crowd. Annotators are numbered from 0.
    votes_per_row : int, default=3
        How many annotators vote on each row.
    hard_share : float, default=0.2
        The share of the rows that are hard.
    random_state : int, Generator or None, default=None
        The seed.

    Returns
    -------
    X, Y, votes : rows × tags features, rows × tags true labels, and the :class:`Votes`.
    """
    if min(n_rows, n_tags) < 1 or not 1 <= votes_per_row <= n_annotators or not 0 <= hard_share <= 1:
        raise ValueError(
            "make_votes needs a row, a tag, votes_per_row from 1 to n_annotators, and hard_share from 0 to 1."
        )
    rng = np.random.default_rng(random_state)
    X = rng.standard_normal((n_rows, n_tags), dtype=np.float32)
    Y = rng.logistic(size=X.shape) < 2.5 * X - 2
    rows = np.repeat(np.arange(n_rows), votes_per_row)
    annotators = np.concatenate([rng.choice(n_annotators, votes_per_row, replace=False) for _ in X])
    adds, misses = rng.uniform([0.005, 0.03], [0.08, 0.4], (n_annotators, 2)).astype(np.float32).T
    says_yes = np.where(Y[rows], 1 - misses[annotators, None], adds[annotators, None])
    is_hard = (rng.random(n_rows) < hard_share)[rows]
    says_yes[is_hard] += 0.7 * (0.5 - says_yes[is_hard])
    given = rng.random(says_yes.shape, dtype=np.float32) < says_yes
    return X, Y.astype(np.uint8), Votes(rows, annotators, given)
