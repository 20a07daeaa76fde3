"""Who cast the votes: a crowd that was dealt rows at random, a fixed panel such as several LLMs, or rules."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from noisyml._base.types import Array

# These values are judgements, settled on subsets of the LLMs and on the rules of benchmarks/machines.py. Each
# pair is where a weight starts to rise from 0, and where it reaches 1.
PANEL_COVERAGE = (0.6, 0.85)  # a source's share of the rows
HELD_SHARES = (0.4, 0.6)  # the share of the votes that a panel or rules cast
MISFITS = (0.05, 0.1)  # in kappa; panels of people reach 0.04
FEWEST_RULE_VOTES = 10
MOST_COMPARED_ROWS, MOST_COMPARED_SOURCES, FACTOR_STEPS = 5000, 40, 50


class Design(NamedTuple):
    """Each is from 0 for a crowd to 1."""

    hold: float  # the votes are those of a panel or of rules
    rules: float  # of rules
    cliques: float  # of a panel in which some sources err together


def design_of(rows: Array, annotators: Array, answers: Array) -> Design:
    """Each argument has an integer for each vote."""
    votes = pd.DataFrame({"row": rows, "source": annotators, "answer": answers})
    by_source, n_rows = votes.groupby("source")["answer"].agg(["size", "nunique"]), votes["row"].nunique()
    sizes = by_source["size"].to_numpy()
    in_panel = np.interp(sizes / n_rows, PANEL_COVERAGE, (0, 1)) * (len(rows) > 1.5 * n_rows)
    is_rule = (by_source["nunique"] == 1).to_numpy() & (sizes >= FEWEST_RULE_VOTES)
    shares = [np.average(part, weights=sizes) for part in (np.maximum(in_panel, is_rule), is_rule)]
    hold, rules = np.interp(shares, HELD_SHARES, (0, 1)).tolist()
    members = by_source.index[in_panel == 1][:MOST_COMPARED_SOURCES]
    table = (
        votes[votes["source"].isin(members)].pivot(index="row", columns="source", values="answer").dropna()
    )
    return Design(hold, rules, hold * float(np.interp(_misfit(table.to_numpy(np.int64)), MISFITS, (0, 1))))


def _misfit(answers: Array) -> float:
    """Sources that err apart agree by the product of their skills. How far do these (rows × sources) not?"""
    answers = answers[:: 1 + len(answers) // MOST_COMPARED_ROWS]
    n_rows, n_sources = answers.shape
    if n_sources < 4 or not n_rows:  # the skills of three explain any agreement
        return 0.0
    shares = np.array([np.bincount(own, minlength=answers.max() + 1) for own in answers.T]) / n_rows
    by_chance = shares @ shares.T
    kappa = ((answers[:, :, None] == answers[:, None]).mean(axis=0) - by_chance) / (1 - by_chance + 1e-9)
    for _ in range(FACTOR_STEPS):
        values, vectors = np.linalg.eigh(kappa)
        products = values[-1] * np.outer(vectors[:, -1], vectors[:, -1])
        np.fill_diagonal(kappa, products.diagonal())
    return float(
        np.sqrt(max(np.square(kappa - products).sum() / (n_sources * (n_sources - 3)) - 1 / n_rows, 0))
    )
