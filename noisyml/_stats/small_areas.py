"""Shares of many small parts of a population, each of which borrows strength from the others.

A part's logit is the whole's, plus a multiple of what a model expects of that part, plus an effect of its
own with Student's distribution. The multiple and the effects' spread are integrated out.

That posterior's interval holds on average over the parts, but not for an odd one with few observations. So it
is widened to the part's own one-sided bounds. As in Pratt's intervals, the whole error probability is then
spent on the side that faces away from the other parts.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import expit, logit, softmax

from noisyml._base.types import Array
from noisyml._stats.intervals import Measurement

# These values are judgements. All combinations are equally likely at first.
MULTIPLES = (1.0, 1.5, 2.5, 4.0)  # a posterior mean understates the differences between parts
SPREADS = (0.05, 0.15, 0.4, 1.0)
SHIFTS = (-0.6, -0.3, -0.15, 0.0, 0.15, 0.3, 0.6)  # of the whole's logit, which is only measured
DEGREES_OF_FREEDOM = 3
LOGITS = np.linspace(-11, 6, 341)
_EDGE = 1e-5  # keeps a share's logit finite


def pooled_shares(own: Sequence[Measurement], expected: Array, sizes: Array, level: float) -> Array:
    """3 × parts: the estimate, and the lower and the upper end. A part may have no observations."""
    shares, counts = np.array([(one.share, one.n_cells) for one in own]).T
    grid, whole = expit(LOGITS), np.average(shares, weights=sizes * (counts > 0) + _EDGE)
    log_likelihood = counts[:, None] * (
        np.outer(shares, np.log(grid)) + np.outer(1 - shares, np.log1p(-grid))
    )
    likelihood = softmax(log_likelihood, axis=1)
    centre, typical, by_part = (
        logit(np.clip(each, _EDGE, 1 - _EDGE))
        for each in (whole, np.average(expected, weights=sizes), expected)
    )
    posterior, log_total = np.zeros_like(likelihood), -np.inf
    for multiple, spread, shift in product(MULTIPLES, SPREADS, SHIFTS):
        distances = (LOGITS - (centre + shift + multiple * (by_part - typical))[:, None]) / spread
        prior = (1 + distances**2 / DEGREES_OF_FREEDOM) ** (-(DEGREES_OF_FREEDOM + 1) / 2)
        joint = likelihood * prior / prior.sum(axis=1, keepdims=True)
        log_evidence = np.log(evidence := joint.sum(axis=1, keepdims=True)).sum()
        log_total = np.logaddexp(log_total, log_evidence)
        posterior += np.exp(log_evidence - log_total) * (joint / evidence - posterior)
    below, tail = posterior.cumsum(axis=1), (1 - level) / 2
    lower, upper = (grid[(below < end).sum(axis=1).clip(max=len(grid) - 1)] for end in (tail, 1 - tail))
    one_sided, two_sided = (np.array([one.interval(at) for one in own]).T for at in (2 * level - 1, level))
    lower = np.minimum(lower, one_sided[0]).clip(two_sided[0])
    upper = np.maximum(upper, one_sided[1]).clip(max=two_sided[1])
    return np.array([(posterior @ grid).clip(lower, upper), lower, upper])
