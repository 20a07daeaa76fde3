"""From votes to the true tags' probabilities, and to what a team needs to know of its annotators."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from noisyml._base.state import Storable
from noisyml._base.types import TagGroups
from noisyml._stats.intervals import check_level
from noisyml._stats.sample import Sample
from noisyml.estimation.annotators.agreement import confused_pairs, krippendorff_alpha
from noisyml.estimation.annotators.calibration import TEMPER, training_targets
from noisyml.estimation.annotators.copies import answer_codes
from noisyml.estimation.annotators.design import design_of
from noisyml.estimation.annotators.fit import MAX_STEPS, fit_parameters
from noisyml.estimation.annotators.groups import settle_groups
from noisyml.estimation.annotators.model import Floats, split_by_tag
from noisyml.estimation.annotators.panels import held
from noisyml.estimation.annotators.rates import ENDS, RATES, Tally, annotator_rates, tag_rates
from noisyml.estimation.annotators.reading import Reading
from noisyml.estimation.annotators.screening import gives_one_answer, is_no_better_than_chance
from noisyml.estimation.annotators.witnesses import most_errors
from noisyml.estimation.answers import Answers
from noisyml.estimation.sources.base import Facts
from noisyml.estimation.sources.combine import Truth, with_answers
from noisyml.estimation.verified.by_annotator import covered_shares, measure_annotators, not_below_found
from noisyml.estimation.verified.measuring import RATE_STATES, Measured
from noisyml.labels import Labels, resolve_groups
from noisyml.labels.names import plain
from noisyml.labels.plan import as_sampling, sample_of, sampled_cells
from noisyml.labels.votes import Votes

_NAME_COLUMNS = ("annotator", "tag", "other_tag")


@dataclass(frozen=True, eq=False, repr=False)
class VoteAnalysis(Storable):
    """What :func:`analyze_votes` finds.

    The tables' rates are ``error_rate``, ``false_positive`` and ``false_negative``, each with a ``_lower``
    and an ``_upper`` bound. Unless a verified sample measures them, they count disagreement, and miss the
    errors that all annotators share: an annotator's upper bounds are then 1.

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
    groups : tuple of tuples of int, default=()
        The columns of each group of tags that exclude each other.
    checked_answers : tuple of int, default=(0, 0)
        How many of the votes' answers are on verified cells, and how many of those are wrong.
    """

    posterior: NDArray[np.float32]
    consensus: Labels
    annotators: pd.DataFrame
    tags: pd.DataFrame
    confused_pairs: pd.DataFrame
    vote_gain: NDArray[np.float32]
    weights: NDArray[np.float32]
    targets: NDArray[np.float32]
    groups: tuple[tuple[int, ...], ...] = ()
    checked_answers: tuple[int, int] = (0, 0)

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
    check_level(level)
    fitted = FittedVotes(votes, logits, verified, tag_groups, max_steps)
    facts = fitted.facts()
    if verified is None or inclusion is None:
        return fitted.analysis(Truth(facts).probabilities(verified=verified), None, level)
    sampling = as_sampling(np.full(len(votes), inclusion) if np.ndim(inclusion) == 0 else inclusion)
    truth = Truth(facts).probabilities(sampled_cells(verified, sampling), sampling)
    sample = sample_of(verified, sampling, facts.labels.known)
    return fitted.analysis(truth, Measured(facts.answers, truth, sample), level)


class FittedVotes:
    """The model of votes, fitted. The arguments are those of :func:`analyze_votes`."""

    def __init__(
        self,
        votes: Votes,
        logits: ArrayLike | None,
        verified: Labels | None,
        tag_groups: TagGroups | None,
        max_steps: int = MAX_STEPS,
    ) -> None:
        self.votes, self.verified = votes, verified
        self.logits = None if logits is None else np.asarray(logits, dtype=np.float32)
        _check(votes, self.logits, verified)
        self.groups = tuple(g for g in resolve_groups(tag_groups, votes.tags, complete=False) if len(g) > 1)
        self.by_row = by_row = votes[:]  # puts the votes in the order of their rows
        self.data = list(split_by_tag(by_row, self.logits, verified))
        self.reading = Reading(by_row, self.data, fit_parameters(by_row, self.data, max_steps))
        self.answers = Answers(*by_row.counts(), are_votes=True)

    def facts(self) -> Facts:
        """What the model believes of each cell, as if none were verified."""
        expected = expit(self.reading.priors)
        proba = expected if self.logits is None else expit(self.logits)
        votes, belief = self.votes, expit(TEMPER * self.reading.logits)
        design = design_of(votes.rows, votes.annotator_codes, answer_codes(votes))
        return held(
            Facts(votes.majority(), self.answers, proba, expected, belief), design, self.logits is not None
        )

    def analysis(self, truth: NDArray[np.float32], measured: Measured | None, level: float) -> VoteAnalysis:
        """The tables, from the ``truth`` that all sources together give and what a sample ``measured``."""
        votes, verified, ones, answers = self.votes, self.verified, self.answers.yes, self.answers.total
        posterior, is_told, checked = with_answers(truth.copy(), verified), answers > 0, (0, 0)
        if verified is not None:
            is_told |= verified.known
            wrong = np.where(verified.values, answers - ones, ones)
            checked = int(answers.sum(where=verified.known)), int(wrong.sum(where=verified.known))
        decisions = settle_groups(posterior, self.groups, votes, verified)
        targets = training_targets(posterior, np.sign(2 * ones - answers), verified)
        settle_groups(targets, self.groups, votes, verified)
        known = is_told | (is_told.any(axis=0) & (self.logits is not None))
        consensus = Labels((decisions & known).view(np.uint8), known, votes.tags, votes.index)
        by_vote, by_tag, tracking = self.reading.tallies(posterior)
        return VoteAnalysis(
            posterior,
            consensus,
            self._annotators(by_vote, tracking, measured, level),
            self._tags(by_tag, measured, level),
            confused_pairs(votes, consensus),
            self.reading.vote_gain,
            is_told.astype(np.float32),
            targets,
            self.groups,
            checked,
        )

    def _annotators(
        self, by_vote: Tally, tracking: Floats, measured: Measured | None, level: float
    ) -> pd.DataFrame:
        codes, names = self.by_row.annotator_codes, self.by_row.annotator_ids
        n_votes = np.bincount(codes)
        table = annotator_rates(by_vote, codes, level).assign(
            same_answer=gives_one_answer(self.data, n_votes),
            no_better_than_chance=is_no_better_than_chance(tracking, n_votes),
        )
        if measured is not None:
            table = table.assign(**self._measured_annotators(table, measured.sample, level))
        if self.verified is not None:
            given, true = self.by_row.Y, self.verified.take(self.by_row.rows)
            counts = (given.known & true.known & (given.values != true.values)), given.known
            ends = ["error_rate" + end for end in ENDS]
            table[ends] = not_below_found(
                table[ends].to_numpy().T, *(np.bincount(codes, c.sum(axis=1)) for c in counts)
            ).T
        table.insert(0, "annotator", pd.Series(map(_storable, names), dtype=object))
        table.insert(1, "n_rows", n_votes)
        position = {name: at for at, name in enumerate(names)}
        return table.take([position[name] for name in self.votes.annotator_ids]).reset_index(drop=True)

    def _measured_annotators(self, modelled: pd.DataFrame, sample: Sample, level: float) -> dict[str, Floats]:
        votes, columns = self.by_row, dict[str, Floats]()
        sampled = np.flatnonzero(np.isin(votes.rows, sample.rows))
        at, answers = sample.rows.searchsorted(votes.rows[sampled]), votes.Y.take(sampled)
        is_covered = (sample.population & (sample.weights > 0).any(axis=0))[votes.rows] | ~votes.Y.known
        covered = covered_shares(votes.annotator_codes, np.asarray(is_covered.all(axis=1)), len(modelled))
        for name, states in RATE_STATES.items():
            weights = sample.weights[at] * answers.known * np.isin(sample.true[at], states)
            counted = votes.annotator_codes[sampled], answers.values != sample.true[at], weights
            ends = measure_annotators(*counted, modelled[name].to_numpy(), covered, level)
            columns |= {name + end: values for end, values in zip(ENDS, ends, strict=True)}
        return columns

    def _tags(self, by_tag: Tally, measured: Measured | None, level: float) -> pd.DataFrame:
        ones, answers = self.answers.yes, self.answers.total
        witnessed = [
            most_errors(ones[:, at], answers[:, at], tag.logits, level) for at, tag in enumerate(self.data)
        ]
        table = tag_rates(by_tag, answers, np.transpose(witnessed), level).assign(
            measured=measured is not None and measured.is_sampled,
            agreement=list(map(krippendorff_alpha, ones.T, answers.T)),
        )
        if measured is not None:
            for name in RATES:
                figures = np.array([(one.share, *one.interval(level)) for one in measured.rates(name)])
                table.loc[measured.is_sampled, [name, f"{name}_lower", f"{name}_upper"]] = figures[
                    measured.is_sampled
                ]
        table.insert(0, "tag", pd.Series(self.votes.tags, dtype=object))
        table.insert(1, "n_votes", answers.sum(axis=0))
        return table


def _storable(name: Hashable) -> Hashable:
    """An id as a file can hold it."""
    name = plain(name)
    if isinstance(name, tuple):
        return tuple(map(_storable, name))
    return name if type(name) in (str, int, float, bool) else str(name)


def _check(votes: Votes, logits: NDArray[np.float32] | None, verified: Labels | None) -> None:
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
