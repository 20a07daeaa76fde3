"""The switching rate σ of groups, from counted and pooled anchors.

Among the rows where a group of g ≥ 2 is on, each of its tags behaves like a single tag with the rates
a = σ / (g − 1) and b = σ. A group of one has a = b = σ on all rows.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.objectives import Logistic
from noisyml.estimation.anchors.judging import best_curve, grid_caps, judge
from noisyml.estimation.anchors.likelihood import curve_log_likelihood
from noisyml.estimation.anchors.pooling import Candidates, pooled_posterior, rate_grid
from noisyml.estimation.anchors.ranks import count_ranked
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.rates.anchor_curve import TAIL
from noisyml.estimation.rates.rate import Rate

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
GRID_SIZE = 40  # candidate values of σ; one parameter affords a finer grid than a tag's two
# The grid ends this far below σ's singular value. For one tag or a pair, a + b = 2σ then stays just under 1
# − SINGULAR_MARGIN, from which on the likelihood rules a candidate out.
GRID_MARGIN = 0.011
# The eigenvalue λ = 1 − σ / (its singular value) is kept above this over √rows, unless σ's lower bound
# forbids it. Without a limit, the correction on few rows could do far worse than ignoring the noise.
LEAST_SIGNAL = 10.0


def anchor_switches(
    evidence: Evidence, groups: Sequence[Sequence[int]], unestimated: Sequence[Rate], shared: bool
) -> list[Rate]:
    """Estimate σ for each of ``groups``. A group that shows no variation stays unestimated."""
    columns = [column for group in groups for column in group]
    scores, group_is_on = _scores_within_groups(evidence, groups)
    counts = count_ranked(
        evidence.without_fold_shifts(scores[:, columns]),
        evidence.given[:, columns],
        (group_is_on & evidence.counted)[:, columns],
    )
    members = np.split(np.arange(len(columns)), np.cumsum([len(group) for group in groups])[:-1])
    rates = list(unestimated)
    varying = [index for index, group_tags in enumerate(members) if counts.varies[group_tags].any()]
    if not varying:
        return rates
    curves = []
    for group_tags in (members[index] for index in varying):
        low = [replace(counts.low[tag], factor=max(len(group_tags) - 1, 1)) for tag in group_tags]
        curves.append(
            best_curve([counts.high[tag] for tag in group_tags] + (low if len(group_tags) != 2 else []))
        )
    verified = np.array([unestimated[index].verified for index in varying])
    ceilings = np.array([unestimated[index].ceiling for index in varying])
    grid = rate_grid(np.minimum(grid_caps(curves, verified), ceilings - GRID_MARGIN), GRID_SIZE)

    sizes = np.array([len(members[index]) for index in varying])
    starts, used = (
        np.cumsum(sizes) - sizes,
        counts.take(np.concatenate([members[index] for index in varying]).tolist()),
    )
    sigma = np.repeat(grid, sizes, axis=0)
    by_tag, misranking = curve_log_likelihood(
        used, sigma / np.repeat(np.maximum(sizes - 1, 1), sizes)[:, None], sigma, evidence.device
    )
    # The last tag of a group is implied by the others, so g tags carry the evidence of g − 1.
    log_likelihood = np.add.reduceat(by_tag, starts) * (np.maximum(sizes - 1, 1) / sizes)[:, None]
    candidates = Candidates(grid, np.minimum.reduceat(misranking.min(axis=1), starts), verified)
    pooled = pooled_posterior(
        log_likelihood[:, :, None], candidates, Candidates.absent(len(varying)), shared
    )[:, :, 0]
    with_curves = [
        replace(unestimated[index], curve=curve) for index, curve in zip(varying, curves, strict=True)
    ]
    is_informative = np.logical_or.reduceat(used.is_informative, starts)
    for index, rate in zip(
        varying,
        judge(with_curves, grid, softmax(log_likelihood, axis=1), pooled, is_informative),
        strict=True,
    ):
        rates[index] = _away_from_singular(rate, int(evidence.counted_rows.sum()))
    return rates


def _away_from_singular(rate: Rate, n_rows: int) -> Rate:
    """Keep σ from nearing its singular value by more than the rows can show.

    With few rows the anchors are impure and σ errs high, just where the correction 1 / λ explodes.
    """
    limit = max(rate.ceiling * (1 - LEAST_SIGNAL / math.sqrt(n_rows)), rate.interval(1 - 2 * TAIL)[0])
    return replace(rate, estimate=min(rate.estimate, limit))


def _scores_within_groups(evidence: Evidence, groups: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """Score each tag against the others of its group, and mark where the group is on. Both rows × tags."""
    scores, group_is_on = evidence.logits.clone(), torch.ones_like(evidence.given, dtype=torch.bool)
    multi_tag_groups = [list(group) for group in groups if len(group) > 1]
    for group in multi_tag_groups:
        group_is_on[:, group] = (
            evidence.given[:, group].any(dim=1).bool() & evidence.counted[:, group].all(dim=1)
        )[:, None]
        log_p = torch.nn.functional.logsigmoid(evidence.logits[:, group].double())
        scores[:, group] = log_p.softmax(dim=1).logit(1e-15).float()
    if multi_tag_groups and evidence.supplied is None:
        columns = [column for group in multi_tag_groups for column in group]
        scores[:, columns] = evidence.cross_fit(
            Logistic(evidence.given[:, None, columns], group_is_on[:, None, columns])
        )[:, 0]
    return scores, group_is_on
