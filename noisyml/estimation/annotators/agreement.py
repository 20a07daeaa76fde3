"""Which tags people disagree on, and which they take for one another."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml.labels import Labels
from noisyml.labels.votes import Votes

MAX_PAIRS = 50  # the length of the list of confused pairs


def krippendorff_alpha(ones: NDArray[np.integer], answers: NDArray[np.integer]) -> float:
    """Krippendorff's alpha of one tag, from each row's count of ones and of answers.

    It is the kappa of the table of coincidences, corrected for drawing pairs without replacement, so no
    table of rows × annotators is needed. NaN without two answers on a row, or if all such answers are alike.
    """
    from statsmodels.stats.inter_rater import cohens_kappa

    counts = np.array([answers - ones, ones])[:, answers > 1]
    if not counts.any(axis=1).all():
        return np.nan
    weighted = counts / (counts.sum(axis=0) - 1)
    coincidences = weighted @ counts.T - np.diag(weighted.sum(axis=1))
    return float(1 - (1 - cohens_kappa(coincidences, return_results=False)) * (1 - 1 / counts.sum()))


def confused_pairs(votes: Votes, consensus: Labels) -> pd.DataFrame:
    """The pairs of tags of which votes give one in place of the consensus's other, beyond chance.

    Only the pairs that occur are counted, in a sparse product of the votes' surplus and missed tags.
    """
    truth = consensus.values[votes.rows]
    surplus = sparse.csr_array(votes.Y.values > truth, dtype=np.int32)
    missed = sparse.csr_array((votes.Y.values < truth) & votes.Y.known, dtype=np.int32)
    swaps = surplus.T @ missed
    pairs = sparse.triu(swaps + swaps.T, format="coo")
    (first, second), n_surplus, n_missed = pairs.coords, surplus.sum(axis=0), missed.sum(axis=0)
    expected = (n_surplus[first] * n_missed[second] + n_surplus[second] * n_missed[first]) / len(votes.rows)
    order = np.argsort(expected - pairs.data, kind="stable")[: min(MAX_PAIRS, np.sum(pairs.data > expected))]
    tags, n_swaps = np.array(votes.tags, dtype=object), pairs.data.astype(np.int64)
    table = {"tag": tags[first], "other_tag": tags[second], "n_swaps": n_swaps, "by_chance": expected}
    return pd.DataFrame(table).take(order).reset_index(drop=True)
