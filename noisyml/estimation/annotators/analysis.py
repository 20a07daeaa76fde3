"""From votes to the true tags' probabilities, and to what a team needs to know of its annotators."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from noisyml._base.state import Storable
from noisyml._base.types import TagGroups
from noisyml.estimation.annotators.agreement import confused_pairs, krippendorff_alpha
from noisyml.estimation.annotators.calibration import calibrate, training_targets
from noisyml.estimation.annotators.fit import MAX_STEPS, fit_parameters
from noisyml.estimation.annotators.groups import settle_groups
from noisyml.estimation.annotators.model import Floats, split_by_tag
from noisyml.estimation.annotators.rates import annotator_rates, measured_rates, tag_rates
from noisyml.estimation.annotators.reading import Reading
from noisyml.estimation.annotators.screening import gives_one_answer, is_no_better_than_chance
from noisyml.estimation.annotators.witnesses import most_errors
from noisyml.labels import Labels, resolve_groups
from noisyml.labels.names import plain
from noisyml.labels.votes import Votes

_NAME_COLUMNS = ("annotator", "tag", "other_tag")


@dataclass(frozen=True, eq=False, repr=False)
class VoteAnalysis(Storable):
    """What :func:`analyze_votes` finds.

    The tables' rates are ``error_rate``, ``false_positive`` and ``false_negative``, each with a ``_lower``
    and an ``_upper`` bound. They are over all rows, hard ones included.

    Attributes
    ----------
    posterior : ndarray of shape (n_rows, n_tags)
        P(true = 1 | the row's votes, features and verified cells).
    consensus : Labels
        The likelier value of each cell; unknown where there is no vote or verified value, unless logits
        speak for a tag that other rows answer.
    annotators : DataFrame
        One line each, in the order of their first votes: ``annotator``, ``n_rows``, the rates,
        ``same_answer`` (gives one answer to everything) and ``no_better_than_chance``. An id that is not a
        number, a text or a tuple of those becomes text.
    tags : DataFrame
        One line each: ``tag``, ``n_votes``, the rates of a single vote, ``measured`` (whether a sample of
        verified rows gives those rates) and ``agreement``: Krippendorff's alpha, or NaN where no row has two
        answers or they never vary.
    confused_pairs : DataFrame
        ``tag``, ``other_tag``, ``n_swaps`` (votes with one in place of the other) and ``by_chance`` (how
        many unrelated errors would give). The largest excess comes first.
    vote_gain : ndarray of shape (n_rows,)
        By how much one more vote is expected to lower the row's squared error, summed over its tags.
    weights : ndarray of shape (n_rows, n_tags)
        What each of ``targets`` counts for in training: 0 where there is no vote and no verified value.
    targets : ndarray of shape (n_rows, n_tags)
        The soft labels to train a classifier of the true tags on: the posterior, hedged toward the majority.
    """

    posterior: NDArray[np.float32]
    consensus: Labels
    annotators: pd.DataFrame
    tags: pd.DataFrame
    confused_pairs: pd.DataFrame
    vote_gain: NDArray[np.float32]
    weights: NDArray[np.float32]
    targets: NDArray[np.float32]

    def __post_init__(self) -> None:
        # A file holds a table as one array. Names stay objects, so that 7 does not come back as 7.0.
        for field in ("annotators", "tags", "confused_pairs"):
            table = getattr(self, field)
            names = {name: table[name].astype(object) for name in _NAME_COLUMNS if name in table}
            vars(self)[field] = table.infer_objects().assign(**names)

    @property
    def flagged(self) -> pd.DataFrame:
        """The lines of :attr:`annotators` who give one answer to everything, or do no better than chance."""
        return self.annotators[self.annotators["same_answer"] | self.annotators["no_better_than_chance"]]

    @property
    def rows_to_vote_on(self) -> NDArray[np.intp]:
        """The positions of all rows, first those that gain most from another vote."""
        return np.argsort(-self.vote_gain, kind="stable")

    def __repr__(self) -> str:
        n_rows, n_tags = self.posterior.shape
        return f"VoteAnalysis({len(self.annotators):,} annotators on {n_rows:,} rows × {n_tags:,} tags)"


def feature_targets(votes: Votes) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """What to cross-fit a classifier on, for the ``logits`` of :func:`analyze_votes`.

    Parameters
    ----------
    votes : Votes
        The votes.

    Returns
    -------
    targets, weights : ndarray of shape (n_rows, n_tags)
        The share of a cell's answers that give the tag, and 1 where it has an answer, else 0.
    """
    ones, answers = votes.counts()
    return np.divide(ones, answers.clip(1), dtype=np.float32), (answers > 0).astype(np.float32)


def analyze_votes(
    votes: Votes,
    logits: ArrayLike | None = None,
    *,
    verified: Labels | None = None,
    inclusion: ArrayLike | None = None,
    tag_groups: TagGroups | None = None,
    level: float = 0.95,
    max_steps: int = MAX_STEPS,
) -> VoteAnalysis:
    """Weigh each vote by who gave it, by how hard its row is, and by the vote's other answers.

    Parameters
    ----------
    votes : Votes
        The votes.
    logits : array-like of shape (n_rows, n_tags) or None, default=None
        Out-of-fold logits of a classifier that was fitted to :func:`feature_targets`. They are recalibrated,
        and give each row's prior. Without them all rows have the same prior.
    verified : Labels or None, default=None
        True values, unknown where nobody checked.
    inclusion : float, array-like of shape (n_rows,) or None, default=None
        Each verified row's probability of being drawn, up to a common factor: one number for a plain random
        sample. The tags' rates are then measured on these rows. None is for rows that were picked by their
        votes or features; they only inform the model.
    tag_groups : list of lists of tags, or None, default=None
        Groups of which a row has at most one tag. A group in which every vote gives a tag has exactly one.
    level : float, default=0.95
        The confidence level of the sampling margin in the bounds.
    max_steps : int, default=300
        A limit on the solver's steps. It normally stops sooner.

    Returns
    -------
    VoteAnalysis
        The posterior, the consensus, and the tables of annotators and tags.

    Examples
    --------
    >>> from noisyml.data.crowd import make_votes
    >>> X, Y, votes = make_votes(500, random_state=0)
    >>> found = analyze_votes(votes, logits=X)  # here a tag's feature ranks the rows as a classifier would
    >>> bool((found.consensus.values != Y).sum() < 0.9 * (votes.majority().values != Y).sum())
    True
    >>> list(found.annotators.columns[:5])
    ['annotator', 'n_rows', 'error_rate', 'error_rate_lower', 'error_rate_upper']
    """
    z = None if logits is None else np.asarray(logits, dtype=np.float32)
    _check(votes, z, verified, level)
    drawn = _inclusion(inclusion, verified)
    groups = resolve_groups(tag_groups, votes.tags, complete=False)
    by_row = votes[:]  # puts the votes in the order of their rows
    data = list(split_by_tag(by_row, z, verified))
    reading = Reading(by_row, data, fit_parameters(by_row, data, max_steps))

    ones, answers = by_row.counts()
    leans = np.divide(2 * ones - answers, answers.clip(1), dtype=np.float32)
    posterior = calibrate(reading.logits, leans, reading.priors, verified)
    is_told, measured = answers > 0, {}
    if verified is not None:
        if drawn is not None:
            for tag in np.flatnonzero((verified.known & is_told).any(axis=0)):
                cells = (
                    ones[:, tag],
                    answers[:, tag],
                    posterior[:, tag].astype(np.float64),
                    data[tag].verified,
                )
                measured[tag] = measured_rates(*cells, drawn, level)
        np.copyto(posterior, verified.values, where=verified.known)
        is_told |= verified.known
    decisions = settle_groups(posterior, groups, votes, verified)
    targets = training_targets(posterior, leans, verified)
    settle_groups(targets, groups, votes, verified)
    known = is_told | (is_told.any(axis=0) & (z is not None))
    consensus = Labels((decisions & known).view(np.uint8), known, votes.tags, votes.index)

    by_vote, by_tag, tracking = reading.tallies(posterior)
    n_votes = np.bincount(by_row.annotator_codes)
    annotators = annotator_rates(by_vote, by_row.annotator_codes, level).assign(
        same_answer=gives_one_answer(data, n_votes),
        no_better_than_chance=is_no_better_than_chance(tracking, n_votes),
    )
    annotators.insert(0, "annotator", pd.Series(map(_storable, by_row.annotator_ids), dtype=object))
    annotators.insert(1, "n_rows", n_votes)
    position = {name: at for at, name in enumerate(by_row.annotator_ids)}
    annotators = annotators.take([position[name] for name in votes.annotator_ids]).reset_index(drop=True)

    witnessed = [most_errors(ones[:, at], answers[:, at], tag.logits, level) for at, tag in enumerate(data)]
    tags = tag_rates(by_tag, answers, np.transpose(witnessed), level)
    for tag, rates in measured.items():
        tags.iloc[tag] = rates
    tags = tags.assign(
        measured=np.isin(range(len(tags)), list(measured)),
        agreement=list(map(krippendorff_alpha, ones.T, answers.T)),
    )
    tags.insert(0, "tag", pd.Series(votes.tags, dtype=object))
    tags.insert(1, "n_votes", answers.sum(axis=0))
    pairs = confused_pairs(votes, consensus)
    return VoteAnalysis(
        posterior, consensus, annotators, tags, pairs, reading.vote_gain, is_told.astype(np.float32), targets
    )


def _storable(name: Hashable) -> Hashable:
    """An id as a file can hold it."""
    name = plain(name)
    if isinstance(name, tuple):
        return tuple(map(_storable, name))
    return name if type(name) in (str, int, float, bool) else str(name)


def _inclusion(inclusion: ArrayLike | None, verified: Labels | None) -> Floats | None:
    if inclusion is None or verified is None:
        return None
    n_rows, values = verified.shape[0], np.asarray(inclusion, dtype=np.float64)
    if values.shape not in ((), (n_rows,)):
        raise ValueError(
            f"inclusion must be one number, or one for each of {n_rows:,} rows, not {values.shape}."
        )
    values = np.broadcast_to(values, n_rows)
    wrong = verified.known.any(axis=1) & ~(values > 0)
    if wrong.any():
        raise ValueError(
            f"Row {wrong.argmax()} is verified, so its inclusion must be above 0, not {values[wrong][0]}."
        )
    return values


def _check(votes: Votes, logits: NDArray[np.float32] | None, verified: Labels | None, level: float) -> None:
    if not votes.Y.known.any():
        raise ValueError("The votes answer no tag on any row, so there is nothing to estimate from.")
    for name, cells in (("logits", logits), ("verified", verified)):
        if cells is not None and cells.shape != votes.shape:
            raise ValueError(
                f"{name} has the shape {cells.shape}, but the votes' rows × tags are {votes.shape}."
            )
    if logits is not None and np.isnan(logits).any():
        raise ValueError(
            f"logits is NaN at row {np.isnan(logits).any(axis=1).argmax()}. Give every row a number."
        )
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}.")
