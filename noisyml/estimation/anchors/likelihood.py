"""How well a pair of rates explains a tag's counts along its ranking.

With x a bin's rank as a normal quantile, a row there is given the tag with probability

    a + (1 − a − b) · q(x),    logit q(x) = αx + m √(α² + 2.9) + αγ (√(1 + (x + m)²) − 1).

α is how sharply the ranking separates, Φ(m) about the true tag's frequency, and γ lets the two ends
flatten at different speeds. These three are integrated out by Laplace's method. A curve that levels off
pins its rate; one that still climbs at the end of the ranking only bounds it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from noisyml._base.pytorch import Device, Tensor, torch
from noisyml.cpe.devices import to_tensor
from noisyml.estimation.anchors.ranks import RankedCounts
from noisyml.estimation.rates.rate import SINGULAR_MARGIN

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
PRIOR_MEAN = (0.7, -0.7, 0.0)  # of log α, m and γ: a typical tag is on in a quarter of the rows
PRIOR_SD = (1.0, 1.0, 0.25)  # of the same three
PROBIT = 2.9  # the logistic function is close to Φ(x / √2.9)
NORMAL_PEAK = 0.3989  # 1 / √(2π), the standard normal density at 0
SCORING_STEPS = 10  # of Fisher scoring, for the curve's three parameters
EM_STEPS = 8  # to learn the prior of m from all tags
LARGEST_BEND = 0.9  # the limit on |γ|; below 1, the curve rises everywhere
START_CORRELATION = (0.1, 0.98)  # the range of correlations, of rank with true tag, that α may start from
RULED_OUT = -1e4  # the log-likelihood of a nearly singular candidate; finite, so that differences exist
CPU_CHUNK_CELLS, GPU_CHUNK_CELLS = 2**17, 2**24  # tags × candidates × bins fitted at once, to bound memory


def curve_log_likelihood(
    counts: RankedCounts, a: NDArray[np.float64], b: NDArray[np.float64], device: Device
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Score the candidate rates ``a`` and ``b``, both tags × candidates, against each tag's counts.

    Returns their log-likelihood in the same shape, and each tag's two *misranking probabilities* (tags × 2):
    the fitted chance that a row ranked like the median true negative is in truth positive, and the reverse.
    They are near 0 where the ranking separates well. Where even the best curve fits worse than chance
    allows, the tag's log-likelihood is divided by that overdispersion.
    """
    x, totals = counts.positions, np.diff(counts.edges, axis=1)
    used = totals.any(axis=0) | (np.arange(totals.shape[1]) == 0)
    by_bin = [to_tensor(part.T[used, :, None], device).float() for part in (x, totals, counts.ones)]
    rates = [to_tensor(part[None], device).float() for part in (a, b)]
    cells = CPU_CHUNK_CELLS if device.type == "cpu" else GPU_CHUNK_CELLS
    step = max(1, cells // (a.shape[1] * int(used.sum())))
    chunks = zip(*(part.split(step, dim=1) for part in by_bin + rates), strict=True)
    pieces = [_integrate(*chunk) for chunk in chunks]
    log_likelihood, deviance, misranking, m = (
        torch.cat(part).double().cpu().numpy() for part in zip(*pieces, strict=True)
    )
    dispersion = np.maximum(
        deviance.min(axis=1) / np.maximum((totals > 0).sum(axis=1) - len(PRIOR_MEAN), 1), 1
    )
    log_likelihood = np.where(a + b < 1 - SINGULAR_MARGIN, log_likelihood, RULED_OUT) / dispersion[:, None]
    # A flat curve fits best when a + b is near 1, since any q(x) then does. That is no evidence: undo it.
    log_likelihood += 2 * np.log(np.clip(1 - a - b, 1e-3, 1)) * ~counts.is_informative[:, None]
    log_likelihood += _alike_frequencies(log_likelihood, m)
    log_likelihood -= log_likelihood.max(axis=1, keepdims=True)
    return log_likelihood, (softmax(log_likelihood, axis=1)[:, :, None] * misranking).sum(axis=1)


def _alike_frequencies(log_likelihood: NDArray[np.float64], m: NDArray[np.float64]) -> NDArray[np.float64]:
    """What to add to the log-likelihood to swap m's fixed prior for one learned from all tags, by EM.

    A hard tag's false positives and its true frequency trade off against each other. If the other tags
    are rare, it probably is too.
    """
    mean, variance = PRIOR_MEAN[1], PRIOR_SD[1] ** 2
    fixed, change = (m - mean) ** 2 / (2 * variance), np.zeros_like(m)
    for _ in range(EM_STEPS):
        weights = softmax(log_likelihood + change, axis=1)
        mean = ((weights * m).sum() + PRIOR_MEAN[1]) / (len(m) + 1)
        variance = ((weights * (m - mean) ** 2).sum() + PRIOR_SD[1] ** 2) / (len(m) + 1)
        change = fixed - (m - mean) ** 2 / (2 * variance)
    return change


def _integrate(x: Tensor, totals: Tensor, ones: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    """Fit log α, m and γ for each tag and candidate by Fisher scoring, and integrate them out.

    The arguments broadcast to bins × tags × candidates. Returns the log marginal likelihood, the deviance,
    the two misranking probabilities and m.
    """
    mean, precision = x.new_tensor(PRIOR_MEAN)[:, None, None], x.new_tensor(PRIOR_SD)[:, None, None] ** -2
    span, n_rows = (1 - a - b).clamp(min=0.01), totals.sum(dim=0).clamp(min=1)
    m = torch.special.ndtri(((ones.sum(dim=0) / n_rows - a) / span).clamp(2e-3, 1 - 2e-3))
    # Start from the α whose curve has the observed covariance with x.
    covariance = (ones * x).sum(dim=0) / n_rows
    correlation = (covariance / span / (NORMAL_PEAK * (-0.5 * m**2).exp())).clamp(*START_CORRELATION)
    theta = torch.cat([(PROBIT / (correlation**-2 - 1)).log() / 2, m, torch.zeros_like(m)])
    for step in range(SCORING_STEPS + 1):
        q, slopes = _curve(x, theta)
        rise = span * q
        p = (a + rise).clamp_(1e-6, 1 - 1e-6)
        change = rise.addcmul_(rise, q, value=-1)  # of p, in the logit of q
        weight = change / torch.addcmul(p, p, p, value=-1)
        cofactors, determinant = _cofactors(slopes, change.mul_(weight).mul_(totals), precision)
        if step < SCORING_STEPS:
            weight *= torch.addcmul(ones, totals, p, value=-1)
            score = torch.stack([(slope * weight).sum(dim=0) for slope in slopes]) - precision * (
                theta - mean
            )
            move = ((cofactors * score).sum(dim=1) / determinant).float().nan_to_num_(0, 0, 0)
            # No parameter moves by more than 1/2 in the first step, and the limit shrinks after it.
            theta += move / (move.abs().amax(dim=0) * (2 + step / 2)).clamp(min=1)
            theta[2].clamp_(-LARGEST_BEND, LARGEST_BEND)
    share = ones / totals.clamp(min=1)
    saturated = (torch.xlogy(ones, share) + torch.xlogy(totals - ones, 1 - share)).sum(dim=0)
    deviance = 2 * (saturated - (ones * p.log() + (totals - ones) * (-p).log1p()).sum(dim=0))
    penalty = (precision * (theta - mean) ** 2).sum(dim=0) + determinant.abs().log()
    frequency = torch.special.ndtr(theta[1]).clamp_(1e-4, 1 - 1e-4)
    low, high = _curve(torch.special.ndtri(torch.stack([(1 - frequency) / 2, 1 - frequency / 2])), theta)[0]
    return -(deviance + penalty) / 2, deviance, torch.stack([low, 1 - high], dim=2), theta[1]


def _cofactors(slopes: Sequence[Tensor], weights: Tensor, precision: Tensor) -> tuple[Tensor, Tensor]:
    """The cofactors (3 × 3 × tags × candidates) and the determinant of the information, prior included.

    Their ratio is its inverse. For so many small matrices, that is far quicker than a library's solver.
    """
    information = weights.new_empty(3, 3, *weights.shape[1:], dtype=torch.float64)
    for row, slope in enumerate(slopes):
        weighted = slope * weights
        for column in range(row + 1):
            information[row, column] = information[column, row] = (weighted * slopes[column]).sum(dim=0)
        information[row, row] += precision[row]
    cofactors = torch.linalg.cross(information.roll(-1, dims=0), information.roll(-2, dims=0), dim=1)
    return cofactors, (information[0] * cofactors[0]).sum(dim=0)


def _curve(x: Tensor, theta: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
    """q(x), and the derivatives of its logit in log α, m and γ."""
    alpha, m, gamma = theta[0].exp(), theta[1], theta[2]
    root, distance = (alpha**2 + PROBIT).sqrt(), x + m
    bend = distance.square().add_(1).sqrt_()
    by_gamma = torch.addcmul(-alpha, alpha, bend)
    scaled = (alpha * x).addcmul_(gamma, by_gamma)
    by_m = torch.addcmul(root, alpha * gamma, distance.div_(bend))
    return (scaled + m * root).sigmoid_(), (scaled.add_(m * alpha**2 / root), by_m, by_gamma)
