"""The one step that combines the sources into each cell's probability of being true.

Their log odds add up. With a verified sample, one logistic regression on all their clues then corrects that
sum. Its priors' variances are learned too, so where the sum was right the correction shrinks to nothing.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from noisyml._base.types import Array
from noisyml._stats.regression import Inputs, Outcomes, Prior, fit_regression, sigmoid
from noisyml.estimation.sources.base import LARGEST_LOGIT, Clue, Facts, Rows, Source
from noisyml.estimation.sources.belief import Belief
from noisyml.estimation.sources.classifier import Classifier
from noisyml.estimation.sources.other_labels import OtherLabels
from noisyml.estimation.sources.votes import VoteSplit
from noisyml.labels import Labels
from noisyml.labels.plan import Inclusion, Sampling
from noisyml.losses.base import row_chunks

SOURCES: tuple[type[Source], ...] = (Belief, Classifier, OtherLabels, VoteSplit)

# Unless a reason is given, these values are judgements, settled in simulations and on three sets of real
# votes.
FIRST_DEVIATION = 0.3  # the first guess at every weight's prior deviation
MOST_CELLS = 300_000  # about this many verified cells are fitted on; all of them measure the rates
FEWEST_FIT_ROWS = 200  # but with very many tags, no fewer rows than this
# The sum of log odds is cut as the clues are, so that a sample can overrule it. With many tags it is cut
# later, so that the cut adds no more than this to a row's expected number of errors.
LEAST_ROW_DOUBT = 0.0025
CELL_INPUTS = 64  # about how many numbers a cell takes while its probability is computed


def combine(facts: Facts, sample: Labels | None, sampling: Sampling) -> Array:
    """Rows × tags: P(true = 1). Each cell of the verified ``sample`` is predicted as if it were not in it."""
    sources, (n_rows, n_tags) = [source(facts) for source in SOURCES], facts.labels.shape
    true = np.empty((n_rows, n_tags), dtype=np.float32)
    chunks = row_chunks(n_rows, CELL_INPUTS * n_tags)
    if sample is None:
        for chunk in chunks:
            true[chunk] = sigmoid(_log_odds(sources, chunk))
    else:
        rows = np.flatnonzero(sample.known.any(axis=1))
        rows = rows[:: max(1, len(rows) // max(FEWEST_FIT_ROWS, MOST_CELLS // n_tags))]
        inputs, priors = _problem(sources, rows)
        outcomes = Outcomes(sample.values[rows].T, sample.known[rows].T * _row_weights(sampling, rows))
        fit = fit_regression(inputs, outcomes, *priors)
        averaged = (
            not facts.is_one_class
        )  # cell by cell, it would raise each of a row's many unlikely classes
        for chunk in chunks:
            true[chunk] = fit.probabilities(_problem(sources, chunk)[0], averaged=averaged).T
        true[rows] = fit.probabilities(inputs, left_out=True, averaged=averaged).T
    for group in facts.exclusive_groups:
        total = true[:, group].sum(axis=1, keepdims=True)
        true[:, group] /= total if facts.is_one_class else np.maximum(total, 1)
    return true


def with_answers(true: Array, verified: Labels | None) -> Array:
    """``true``, with the verified cells set to their values. In place."""
    if verified is not None:
        np.copyto(true, verified.values, where=verified.known)
    return true


def _row_weights(sampling: Sampling, rows: Array) -> Array:
    """A plan draws by what the clues hold too, so its rows teach alike. A user may have drawn by anything."""
    weights = 1 / sampling.probabilities[rows] if isinstance(sampling, Inclusion) else np.ones(len(rows))
    return weights / weights.mean()


def _log_odds(sources: Sequence[Source], rows: Rows) -> Array:
    return np.asarray(sum(source.log_odds(rows) for source in sources))


def _problem(sources: Sequence[Source], rows: Rows) -> tuple[Inputs, list[Prior]]:
    """The regression's inputs on these rows, and the priors of each tag's own weights and the shared ones."""
    clues = [clue for source in sources for clue in source.clues(rows)]
    own, shared = ([clue for clue in clues if clue.per_tag == per_tag] for per_tag in (True, False))
    offset = _log_odds(sources, rows)
    largest = max(LARGEST_LOGIT, np.log(offset.shape[1] / LEAST_ROW_DOUBT))
    return Inputs(offset.clip(-largest, largest).T, _stacked(own), _stacked(shared)), [
        _prior(own),
        _prior(shared),
    ]


def _stacked(clues: Sequence[Clue]) -> Array:
    return np.stack([clue.values.T for clue in clues], axis=1, dtype=np.float64).mT


def _prior(clues: Sequence[Clue]) -> Prior:
    families = pd.factorize(np.array([clue.family for clue in clues]))[0]
    return Prior(np.full(len(clues), FIRST_DEVIATION), families)
