"""How well a pair of rates explains a tag's counts along its ranking.

With x a bin's rank as a normal quantile, a row there is given the tag with probability

    a + (1 − a − b) · q(x),    logit q(x) = αx + m √(α² + 2.9) + αγ (√(1 + (x + m)²) − 1).

α is how sharply the ranking separates, Φ(m) about the true tag's frequency, and γ lets the two ends
flatten at different speeds. These three are integrated out by Laplace's method. A curve that levels off
pins its rate; one that still climbs at the end of the ranking only bounds it.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor

from noisyml.estimation.anchors.ranks import RankedCounts

PRIOR_MEAN = (0.7, -0.7, 0.0)  # of log α, m and γ: a typical tag is on in a quarter of the rows
PRIOR_SD = (1.0, 1.0, 0.25)
PROBIT = 2.9  # the logistic function is close to Φ(x / √2.9)
STEPS = 10
NARROW_SPAN = 0.2


def curve_log_likelihood(
    counts: RankedCounts, a: NDArray[np.float64], b: NDArray[np.float64], device: torch.device
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The log-likelihood (tags × candidates) of candidate rates of that shape, and the doubt (tags × 2).

    The doubt is the fitted chance that the median true negative, and true positive, is taken for the
    other. Where even the best curve fits worse than chance allows, the tag's evidence is discounted by
    that factor.
    """
    x, totals = counts.positions, np.diff(counts.edges, axis=1)
    used = totals.any(axis=0) | (np.arange(totals.shape[1]) == 0)
    by_bin = [
        torch.as_tensor(part[:, None, used], device=device).float() for part in (x, totals, counts.ones)
    ]
    rates = [torch.as_tensor(part[:, :, None], device=device).float() for part in (a, b)]
    step = max(1, (2**17 if device.type == "cpu" else 2**24) // (a.shape[1] * int(used.sum())))
    pieces = [
        _integrate(*piece) for piece in zip(*(part.split(step) for part in by_bin + rates), strict=True)
    ]
    evidence, deviance, doubt, m = (
        torch.cat(part).double().cpu().numpy() for part in zip(*pieces, strict=True)
    )
    dispersion = np.maximum(deviance.min(axis=1) / np.maximum((totals > 0).sum(axis=1) - 3, 1), 1)
    evidence = np.where(a + b < 0.98, evidence, -1e4) / dispersion[:, None]
    # A flat curve fits best when a + b is near 1, since any q(x) then does. That is no evidence: undo it.
    evidence += 2 * np.log(np.clip((1 - a - b) / np.where(counts.ranks, NARROW_SPAN, 1)[:, None], 1e-3, 1))
    evidence += _alike_frequencies(evidence, m)
    evidence -= evidence.max(axis=1, keepdims=True)
    return evidence, (softmax(evidence, axis=1)[:, :, None] * doubt).sum(axis=1)


def _alike_frequencies(evidence: NDArray[np.float64], m: NDArray[np.float64]) -> NDArray[np.float64]:
    """What to add to the log-likelihood to swap m's fixed prior for one learned from all tags, by EM.

    A hard tag's false positives and its true frequency trade off against each other. If the other tags
    are rare, it probably is too.
    """
    mean, variance = PRIOR_MEAN[1], PRIOR_SD[1] ** 2
    fixed, change = (m - mean) ** 2 / (2 * variance), np.zeros_like(m)
    for _ in range(8):
        weights = softmax(evidence + change, axis=1)
        mean = ((weights * m).sum() + PRIOR_MEAN[1]) / (len(m) + 1)
        variance = ((weights * (m - mean) ** 2).sum() + PRIOR_SD[1] ** 2) / (len(m) + 1)
        change = fixed - (m - mean) ** 2 / (2 * variance)
    return change


def _integrate(x: Tensor, totals: Tensor, ones: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    """The log marginal likelihood, deviance, doubt and m, by Fisher scoring, on tags × candidates × bins."""
    mean, precision = x.new_tensor(PRIOR_MEAN), x.new_tensor(PRIOR_SD) ** -2
    span = (1 - a - b).clamp(min=0.01)
    share = ones / totals.clamp(min=1)
    frequency = (ones.sum(dim=2, keepdim=True) / totals.sum(dim=2, keepdim=True).clamp(min=1) - a) / span
    m = torch.special.ndtri(frequency.clamp(2e-3, 1 - 2e-3))
    # Start from the α whose curve has the observed covariance with x.
    tilt = (ones * x).sum(dim=2, keepdim=True) / totals.sum(dim=2, keepdim=True).clamp(min=1)
    correlation = (tilt / span / (0.3989 * (-0.5 * m**2).exp())).clamp(0.1, 0.98)
    theta = torch.cat([(PROBIT / (correlation**-2 - 1)).log() / 2, m, torch.zeros_like(m)], dim=2)
    saturated = (torch.xlogy(ones, share) + torch.xlogy(totals - ones, 1 - share)).sum(dim=2)
    for step in range(STEPS + 1):
        q, slopes = _curve(x, theta)
        p = torch.addcmul(a, span, q).clamp_(1e-6, 1 - 1e-6)
        change = span * q * (1 - q)
        weight = change / (p * (1 - p))
        information = (slopes * (totals * weight * change)[:, :, None]) @ slopes.mT + precision.diag()
        if step < STEPS:
            score = (slopes * (weight * (ones - totals * p))[:, :, None]).sum(dim=3) - precision * (
                theta - mean
            )
            move = torch.linalg.solve_ex(information, score)[0].nan_to_num_(0, 0, 0)
            theta += move / (move.abs().amax(dim=2, keepdim=True) * (2 + step / 2)).clamp(min=1)
            theta[:, :, 2].clamp_(-0.9, 0.9)
    deviance = 2 * (saturated - (ones * p.log() + (totals - ones) * (-p).log1p()).sum(dim=2))
    penalty = (precision * (theta - mean) ** 2).sum(dim=2) + information.double().slogdet()[1]
    frequency = torch.special.ndtr(theta[:, :, 1:2]).clamp_(1e-4, 1 - 1e-4)
    medians = _curve(torch.special.ndtri(torch.cat([(1 - frequency) / 2, 1 - frequency / 2], dim=2)), theta)[
        0
    ]
    return -(deviance + penalty) / 2, deviance, (medians - x.new_tensor([0, 1])).abs(), theta[:, :, 1]


def _curve(x: Tensor, theta: Tensor) -> tuple[Tensor, Tensor]:
    """q(x), and the derivatives of its logit in log α, m and γ (tags × candidates × 3 × bins)."""
    alpha, m, gamma = theta[:, :, :1].exp(), theta[:, :, 1:2], theta[:, :, 2:]
    root, distance = (alpha**2 + PROBIT).sqrt(), x + m
    bend = (1 + distance * distance).sqrt_()
    by_gamma = alpha * (bend - 1)
    scaled = torch.addcmul(alpha * x, gamma, by_gamma)
    by_m = torch.addcmul(root, alpha * gamma, distance / bend)
    return (scaled + m * root).sigmoid_(), torch.stack([scaled + m * alpha**2 / root, by_m, by_gamma], dim=2)
