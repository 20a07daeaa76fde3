"""How good each opinion is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from noisyml._stats.sample import Sample
from noisyml.estimation.answers import Answers
from noisyml.estimation.rates.rate import ENOUGH_VERIFIED
from noisyml.estimation.sources.base import Facts
from noisyml.estimation.sources.opinions import MOST_CELLS, Witnessing
from noisyml.estimation.verified.measuring import Measured
from noisyml.labels import Labels

COLUMNS = (
    "opinion",
    "n_rows",
    "disagreement",
    "weight",
    "error_rate",
    "error_rate_lower",
    "error_rate_upper",
)


def opinion_table(
    facts: Facts, witnessings: Sequence[Witnessing], measured: Measured | None, level: float
) -> pd.DataFrame:
    """A line for each opinion, as ``Estimate.opinions`` describes it."""
    by_opinion, given, lines = {each.opinion: each for each in witnessings}, facts.labels, []
    rows = slice(None, None, max(1, given.values.size // MOST_CELLS))
    for opinion in facts.opinions:
        own = opinion.as_labels(given, facts.is_one_class)
        differs, both = own.values != given.values, own.known & given.known
        shifts = np.abs(by_opinion[opinion].log_odds(facts, rows))[(differs & both)[rows]]
        weight = shifts.sum() / max(len(shifts), 1)
        if facts.is_one_class:
            differs, both = (np.asarray(each.any(axis=1, keepdims=True)) for each in (differs, both))
        disagreement = differs[both].mean() if both.any() else np.nan
        errors = [np.nan] * 3 if measured is None else _error_rate(own, facts, measured, level)
        lines.append((opinion.name, int(own.known.any(axis=1).sum()), disagreement, weight, *errors))
    return pd.DataFrame(lines, columns=list(COLUMNS))


def _error_rate(own: Labels, facts: Facts, measured: Measured, level: float) -> list[float]:
    """Among the cells that it answers and the sample covers."""
    sample, answered = measured.sample, own.known[measured.sample.rows]
    sample = Sample(
        sample.population & own.known,
        sample.rows,
        sample.true,
        sample.weights * answered,
        sample.unanswered * answered,
    )
    measured = replace(measured, answers=Answers.of(own), sample=sample)
    if sample.weights.any(axis=1).sum() < ENOUGH_VERIFIED or not measured.covers_all_tags:
        return [np.nan] * 3
    errors = measured.wrong_classes(own) if facts.is_one_class else measured.errors
    return [errors.share, *errors.interval(level)]
