"""The tables of an audit that say more about its rows: the annotators' consensus, and copies that differ."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from noisyml._base.types import Texts
from noisyml.diagnostics.given_labels import read_labels
from noisyml.estimation import Estimate, NoiseEstimate
from noisyml.features.copies import differing_copies
from noisyml.labels import Labels, Votes
from noisyml.readers.spreadsheet import tag_headers
from noisyml.review.sheets.rows import BETWEEN_TAGS, describe_rows

DIGITS = 6  # of a probability


def consensus_table(estimate: Estimate, votes: Votes, texts: Texts | None = None) -> pd.DataFrame:
    """The table that ``noisyml audit`` writes as consensus.csv: one line per row, in the order of the data.

    Parameters
    ----------
    estimate : Estimate
        The result of ``estimate_noise`` on ``votes``.
    votes : Votes
        The votes.
    texts : sequence of str, default=None
        Each row's text.

    Returns
    -------
    DataFrame
        row, id, any text, n_votes, vote_gain (by how much one more vote should lower the row's squared
        error), vote_next (1 for the row that gains most), tags (a list), then 0 or 1 for each tag, and
        each tag's probability. With one class per row, the class and its probability follow n_votes, and
        vote_next goes by that probability.
    """
    labels = read_labels(estimate, votes)
    if estimate.annotators is None:
        raise ValueError("This estimate knows no annotators. Pass Votes as Y to estimate_noise.")
    about = describe_rows(labels, texts, np.arange(estimate.n_rows))
    about["n_votes"] = np.bincount(votes.rows, minlength=estimate.n_rows)
    posterior = estimate.posterior.astype(np.float64).round(DIGITS)
    if estimate.is_one_class:
        sureness = posterior.max(axis=1)
        likeliest = {"class": pd.Index(estimate.tags)[posterior.argmax(axis=1)], "probability": sureness}
        return about.assign(**likeliest, vote_next=_ranks(sureness))
    assert isinstance(estimate, NoiseEstimate)
    assert estimate.votes is not None
    gain, consensus = estimate.votes.vote_gain.astype(np.float64), estimate.votes.consensus
    names = np.array(list(map(str, estimate.tags)), dtype=object)
    about = about.assign(
        vote_gain=gain.round(DIGITS),
        vote_next=_ranks(-gain),
        tags=[";".join(names[row > 0]) for row in consensus.values],
    )
    proba_names = [f"{name}_probability" for name in names]
    cells = pd.DataFrame(consensus.values, columns=tag_headers(estimate.tags, [*about, *proba_names]))
    cells = cells.astype("Int8").mask(~consensus.known)
    return pd.concat([about, cells, pd.DataFrame(posterior, columns=proba_names)], axis=1)


def _ranks(values: ArrayLike) -> pd.Series:
    return pd.Series(np.asarray(values)).rank(method="first").astype(np.int64)


def copies_table(copies: ArrayLike, labels: Labels, texts: Texts | None = None) -> pd.DataFrame:
    """The table that ``noisyml audit`` writes as copies.csv: the copies whose labels differ.

    Parameters
    ----------
    copies : array-like of shape (n_rows,)
        A value per row that copies share, as from ``find_copies``.
    labels : Labels
        The given labels.
    texts : sequence of str, default=None
        Each row's text.

    Returns
    -------
    DataFrame
        group (counted from 1), row, id, differing (the tags on which the group disagrees), given (those of
        them that this row has), and any text.
    """
    found = differing_copies(copies, replace(labels, index=None))
    table = describe_rows(labels, texts, found["row"].to_numpy())
    table.insert(0, "group", pd.factorize(found["group"])[0] + 1)
    for at, name in enumerate(("differing", "given"), start=3):
        table.insert(at, name, [BETWEEN_TAGS.join(map(str, tags)) for tags in found[name]])
    return table
