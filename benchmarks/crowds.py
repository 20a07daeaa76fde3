"""The data sets with real votes, and how given labels, a reference and verified rows are drawn from them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from noisyml import Featurizer

DEVELOPED_ON = ("conll-crowd", "chexpert-reports", "brighter-hin")
CONFIRMED_ON = ("medical-relations", "brighter-deu")
THE_FIVE = (*DEVELOPED_ON, *CONFIRMED_ON)
FEWEST_POSITIVES = 25  # in the reference, for a tag to be kept
FEWEST_REFERENCE_VOTES = 3
VERIFIED_ROWS = 300


@dataclass(frozen=True)
class Crowd:
    """Votes on some rows. ``rows``, ``annotators`` and ``votes`` (votes × tags) have one entry per vote."""

    X: object
    tags: np.ndarray
    rows: np.ndarray
    annotators: np.ndarray
    votes: np.ndarray
    reference: np.ndarray | None  # rows × tags
    items: np.ndarray | None = None  # after a draw, each row's position in the set


@cache
def load(folder, name):
    """All votes of a set, with its gold labels as the reference if it has any."""
    stem = Path(folder) / "people" / name
    items, votes = (
        pd.read_csv(f"{stem}.{part}.csv.gz", keep_default_na=False, dtype=str) for part in ("items", "votes")
    )
    has_gold = "gold" in items
    table = pd.concat([votes["tags"], items["gold"]] if has_gold else [votes["tags"]]).str.get_dummies(";")
    table = table.drop(columns="", errors="ignore")  # an empty field is no tag
    cells = table.to_numpy(np.uint8)
    X = Featurizer(text="text").fit_transform(items[["text"]]) if "text" in items else None
    return Crowd(
        np.load(f"{stem}.features.npy") if X is None else X,
        table.columns.to_numpy(),
        pd.Index(items["id"]).get_indexer(votes["id"]),
        votes["annotator"].to_numpy(),
        cells[: len(votes)],
        cells[len(votes) :] if has_gold else None,
    )


def draw(folder, name, seed, votes_per_row=1):
    """Up to ``votes_per_row`` random votes of each row, in the rows' order, and a reference for each row.

    Without gold labels, the reference has a tag where at least half of the votes left over have it. Rows
    with too few of those are left out, and so are tags that the reference rarely has.
    """
    crowd = load(folder, name)
    n_rows = crowd.X.shape[0]
    order = np.lexsort([np.random.default_rng(seed).random(len(crowd.rows)), crowd.rows])
    is_drawn = pd.Series(crowd.rows[order]).groupby(crowd.rows[order]).cumcount().to_numpy() < votes_per_row
    drawn, left = order[is_drawn], order[~is_drawn]
    kept, reference = np.bincount(crowd.rows, minlength=n_rows) > 0, crowd.reference
    if reference is None:
        n_left, ones = np.bincount(crowd.rows[left], minlength=n_rows), np.zeros((n_rows, len(crowd.tags)))
        np.add.at(ones, crowd.rows[left], crowd.votes[left])
        kept, reference = n_left >= FEWEST_REFERENCE_VOTES, (2 * ones >= n_left[:, None]).astype(np.uint8)
    drawn = drawn[kept[crowd.rows[drawn]]]
    common_tags = reference[kept].sum(axis=0) >= FEWEST_POSITIVES
    return Crowd(
        crowd.X[kept],
        crowd.tags[common_tags],
        (np.cumsum(kept) - 1)[crowd.rows[drawn]],
        crowd.annotators[drawn],
        crowd.votes[drawn][:, common_tags],
        reference[kept][:, common_tags],
        np.flatnonzero(kept),
    )


def one_vote(folder, name, seed):
    """X_train, X_test, then the given labels and the reference, each for the training and the test rows."""
    crowd = draw(folder, name, seed)
    return common.split(crowd.X, crowd.votes, crowd.reference, seed=seed)


def verify(reference, seed):
    """The reference on 300 random rows, or on a quarter of the rows if that is fewer; NaN elsewhere."""
    n_rows = len(reference)
    rows = np.random.default_rng([seed, 1]).choice(n_rows, min(VERIFIED_ROWS, n_rows // 4), replace=False)
    verified = np.full(reference.shape, np.nan)
    verified[rows] = reference[rows]
    return verified
