"""The switching rate σ of groups, from counted and pooled anchors.

Among the rows where a group of g ≥ 2 is on, each of its tags behaves like a single tag with the rates
a = σ / (g − 1) and b = σ. A group of one has a = b = σ on all rows.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from noisyml.cpe.objectives import Logistic
from noisyml.estimation.anchors.judging import best_curve, grid_caps, judge
from noisyml.estimation.anchors.likelihood import curve_log_likelihood
from noisyml.estimation.anchors.pooling import Candidates, pooled_posterior, rate_grid
from noisyml.estimation.anchors.ranks import count_ranked
from noisyml.estimation.estimate import Rate
from noisyml.estimation.observations import Observations

GRID = 40
LEAST_SIGNAL = 10.0  # the eigenvalue λ is kept above this over √rows, unless the interval says otherwise


def anchor_switches(
    seen: Observations, groups: Sequence[Sequence[int]], blanks: Sequence[Rate], shared: bool
) -> list[Rate]:
    """Estimate σ for each of ``groups``. A group that shows no variation keeps its blank."""
    columns = [column for group in groups for column in group]
    scores, on = _which_tag(seen, groups)
    counts = count_ranked(
        seen.comparable(scores[:, columns]), seen.given[:, columns], (on & seen.counted)[:, columns]
    )
    members = np.split(np.arange(len(columns)), np.cumsum([len(group) for group in groups])[:-1])
    rates = list(blanks)
    kept = [index for index, own in enumerate(members) if counts.varies[own].any()]
    if not kept:
        return rates
    curves = []
    for own in (members[index] for index in kept):
        low = [replace(counts.low[tag], factor=max(len(own) - 1, 1)) for tag in own]
        curves.append(best_curve([counts.high[tag] for tag in own] + (low if len(own) != 2 else [])))
    verified = np.array([blanks[index].verified for index in kept])
    ceilings = np.array([blanks[index].ceiling for index in kept])
    grid = rate_grid(np.minimum(grid_caps(curves, verified), ceilings - 0.011), GRID)

    sizes = np.array([len(members[index]) for index in kept])
    starts, used = (
        np.cumsum(sizes) - sizes,
        counts.take(np.concatenate([members[index] for index in kept]).tolist()),
    )
    sigma = np.repeat(grid, sizes, axis=0)
    by_tag, doubt = curve_log_likelihood(
        used, sigma / np.repeat(np.maximum(sizes - 1, 1), sizes)[:, None], sigma, seen.device
    )
    # The last tag of a group is implied by the others, so g tags carry the evidence of g − 1.
    log_likelihood = np.add.reduceat(by_tag, starts) * (np.maximum(sizes - 1, 1) / sizes)[:, None]
    candidates = Candidates(grid, np.minimum.reduceat(doubt.min(axis=1), starts), verified)
    pooled = pooled_posterior(log_likelihood[:, :, None], candidates, Candidates.absent(len(kept)), shared)[
        :, :, 0
    ]
    with_curves = [replace(blanks[index], curve=curve) for index, curve in zip(kept, curves, strict=True)]
    ranks = np.logical_or.reduceat(used.ranks, starts)
    for index, rate in zip(
        kept, judge(with_curves, grid, softmax(log_likelihood, axis=1), pooled, ranks), strict=True
    ):
        rates[index] = _affordable(rate, int(seen.counted_rows.sum()))
    return rates


def _affordable(rate: Rate, n_rows: int) -> Rate:
    """Keep σ from nearing its singular value by more than the rows can show.

    With few rows the anchors are impure and σ errs high, just where the correction 1 / λ explodes.
    """
    limit = max(rate.ceiling * (1 - LEAST_SIGNAL / math.sqrt(n_rows)), rate.interval(0.95)[0])
    return replace(rate, estimate=min(rate.estimate, limit))


def _which_tag(seen: Observations, groups: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """Rows × tags: a score for "this tag is the given one", and the cells where its group is on."""
    scores, on = seen.logits.clone(), torch.ones_like(seen.given, dtype=torch.bool)
    rivals = [list(group) for group in groups if len(group) > 1]
    for group in rivals:
        on[:, group] = (seen.given[:, group].any(dim=1).bool() & seen.counted[:, group].all(dim=1))[:, None]
        log_p = torch.nn.functional.logsigmoid(seen.logits[:, group].double())
        scores[:, group] = log_p.softmax(dim=1).logit(1e-15).float()
    if rivals and seen.supplied is None:
        columns = [column for group in rivals for column in group]
        scores[:, columns] = seen.cross_fit(Logistic(seen.given[:, None, columns], on[:, None, columns]))[
            :, 0
        ]
    return scores, on
