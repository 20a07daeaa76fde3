"""Annotators whose votes say nothing of the rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri

from noisyml.estimation.annotators.model import TINY, Floats, TagData

FLAGS = ("same_answer", "no_better_than_chance")
FALSE_ALARMS = 0.01  # the level of each test here
FEWEST_VOTES = 10  # nobody is named on fewer
CHANCE_SLOPE = 1 / 3  # of the crowd's; between chance and the crowd, but nearer chance
HARDLY_BETTER = 1 / 5  # among many classes, even a poor annotator is above chance, but below this


def gives_one_answer(tags: Sequence[TagData], n_votes: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Who always answers alike, and too often for luck: ten empty votes are usual where tags are rare."""
    never_varies = np.all([tag.counts.min(axis=0) == 0 for tag in tags], axis=0)
    log_luck = sum(np.log([1 - tag.share, tag.share]) @ tag.counts for tag in tags)
    return never_varies & (n_votes >= FEWEST_VOTES) & (log_luck < np.log(FALSE_ALARMS / len(n_votes)))


def tracking_sums(
    annotators: NDArray[np.intp], given: NDArray[np.bool_], known: NDArray[np.bool_], others: Floats
) -> Floats:
    """One tag's part in regressing each annotator's answers on ``others``, P(true = 1) without the vote.

    Returns 3 × annotators: the sum of products, the sum of squares, and the first one's variance if the
    answers are random. Each is centred within the annotator, so knowing a tag's frequency earns nothing.
    """
    answers = np.bincount(annotators, known)
    centred = known * (others - (np.bincount(annotators, known * others) / answers.clip(1))[annotators])
    squares, share = (
        np.bincount(annotators, centred**2),
        (np.bincount(annotators, given) + 0.5) / (answers + 1),
    )
    return np.array([np.bincount(annotators, centred * given), squares, squares * share * (1 - share)])


def is_no_better_than_chance(sums: Floats, n_votes: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whose slope, from all tags' :func:`tracking_sums`, is not above 0 and is clearly below the crowd's."""
    products, squares, variance = sums
    margin = -ndtri(FALSE_ALARMS) * np.sqrt(variance)
    like_the_crowd = squares * products.sum() / (squares.sum() + TINY)
    is_low = (products <= margin) & (products < CHANCE_SLOPE * like_the_crowd)
    is_low |= products + margin < HARDLY_BETTER * like_the_crowd
    return is_low & (products + margin < like_the_crowd) & (n_votes >= FEWEST_VOTES)


def screen_classes(
    annotators: NDArray[np.intp], votes: NDArray[np.intp], others: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """FLAGS × annotators, of votes for classes. ``others`` is the likeliest class without each vote."""
    n_votes = np.bincount(annotators)
    shape = len(n_votes), max(votes.max(), others.max()) + 1
    given, expected = (
        sparse.csr_array((np.ones(len(votes)), (annotators, own)), shape) for own in (votes, others)
    )
    by_chance, alike = ((one * expected).sum(axis=1) / n_votes.clip(1) for one in (given, expected))
    sums = (
        np.bincount(annotators, votes == others) - by_chance,
        n_votes - alike,
        by_chance * (1 - by_chance / n_votes.clip(1)),
    )
    log_luck = np.bincount(annotators, np.log(np.bincount(votes)[votes] / len(votes)))
    never_varies = (np.diff(given.indptr) == 1) & (n_votes >= FEWEST_VOTES)
    is_constant = never_varies & (log_luck < np.log(FALSE_ALARMS / len(n_votes)))
    # A rule gives one class by design. Its skill is in which rows it answers.
    by_luck = np.bincount(annotators, np.bincount(others, minlength=shape[1])[votes] / len(votes))
    is_rule = np.bincount(annotators, votes == others) > by_luck - ndtri(FALSE_ALARMS) * np.sqrt(n_votes) / 2
    return np.array([is_constant & ~is_rule, is_no_better_than_chance(np.array(sums), n_votes)])
