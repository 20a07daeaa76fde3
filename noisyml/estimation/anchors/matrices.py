"""Free confusion matrices, by constrained maximum likelihood."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import binom

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.objectives import Logistic
from noisyml.estimation.anchors.flips import unnamed_flips
from noisyml.estimation.anchors.ranks import count_ranked, rankings
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.rates.anchor_curve import TAIL, AnchorCurve
from noisyml.estimation.rates.rate import ENOUGH_VERIFIED, Rate
from noisyml.noise import Block

# Unless a reason is given, these values are judgements.
DOMINANT = 0.51  # the least diagonal entry: above 1/2, a row-stochastic matrix is invertible
NOISE_FREE = 0.999  # a state whose diagonal must exceed this is set free of noise, as the solver has no room
SOLVER_ZERO = 2e-5  # entries up to this are what the solver leaves of an exact 0
LEAST_POSSIBLE = 0.15  # a row counts in a state's curve from this share of the state's frequency on
POSTERIOR_POINTS = 201  # an entry's posterior is kept from 0 to 1 in steps of 0.005


def fit_matrix(counts: NDArray[np.float64], least_diagonal: NDArray[np.float64]) -> NDArray[np.float64]:
    """The row-stochastic C that maximises Σ counts · log C, with diag(C) ≥ ``least_diagonal`` and dominant.

    A state without counts is taken to be free of noise.
    """
    import cvxpy as cp  # slow to import, and needed nowhere else

    noise_free = (counts.sum(axis=1) == 0) | (least_diagonal > NOISE_FREE)
    shares = np.where(noise_free[:, None], np.eye(len(counts)), counts)
    shares = shares / shares.sum(axis=1, keepdims=True)  # rows are separate problems: weigh them alike
    matrix, occurring = cp.Variable(shares.shape, nonneg=True), np.nonzero(shares)
    floor = np.where(least_diagonal > NOISE_FREE, 0, least_diagonal).clip(min=DOMINANT)
    problem = cp.Problem(
        cp.Maximize(shares[occurring] @ cp.log(matrix[occurring])),
        [cp.sum(matrix, axis=1) == 1, cp.diag(matrix) >= floor],
    )
    try:
        problem.solve(solver=cp.CLARABEL)
    except cp.SolverError as error:
        raise RuntimeError(f"The solver failed to fit a confusion matrix: {error}") from error
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) or matrix.value is None:
        raise RuntimeError(f"The solver failed to fit a confusion matrix: its status is {problem.status}.")
    fitted = np.asarray(matrix.value, dtype=np.float64)  # cvxpy's values may also be scalars, or complex
    solution = np.where(fitted > SOLVER_ZERO, fitted, 0)
    return solution / solution.sum(axis=1, keepdims=True)


def estimate_matrix(
    evidence: Evidence, block: Block, unestimated: Sequence[Rate], verified: NDArray[np.int64], method: str
) -> list[Rate]:
    """The off-diagonal entries. Each row is counted on verified cells if it has enough, else on anchors."""
    size = len(block.states)
    counts, floor = verified.astype(np.float64), np.zeros(size)
    rates = {rate.cell: rate for rate in unestimated}
    enough_verified = counts.sum(axis=1) >= (1 if method == "verified" else ENOUGH_VERIFIED)
    if method != "verified" and not enough_verified.all():
        for true, (miss_rate, sizes, given_counts) in enumerate(_anchors_by_state(evidence, block, method)):
            if enough_verified[true]:
                continue
            counts[true], floor[true] = given_counts[-1], 1 - miss_rate.estimate
            for given in set(range(size)) - {true}:
                curve = (
                    None
                    if miss_rate.evidence == "none"
                    else AnchorCurve(sizes, given_counts[:, given].round().astype(np.int64))
                )
                rates[true, given] = replace(
                    rates[true, given],
                    evidence=miss_rate.evidence,
                    curve=curve,
                    n_anchors=miss_rate.n_anchors,
                    ceiling=miss_rate.interval(1 - 2 * TAIL)[1],
                )
    matrix, values = fit_matrix(counts, floor), np.linspace(0, 1, POSTERIOR_POINTS)
    entries = []
    for true, given in zip(*np.nonzero(1 - np.eye(size)), strict=True):
        rate, total = (
            replace(rates[true, given], estimate=float(matrix[true, given])),
            round(counts[true].sum()),
        )
        if enough_verified[true]:
            rate = replace(rate, evidence="verified", n_anchors=total)
        elif rate.curve is not None:
            masses = softmax(binom.logpmf(round(rate.estimate * total), total, values))
            rate = replace(rate, posterior=np.stack([values, masses]))
        entries.append(rate)
    return entries


def _anchors_by_state(
    evidence: Evidence, block: Block, method: str
) -> list[tuple[Rate, NDArray[np.int64], NDArray[np.float64]]]:
    """For each state: its miss rate, the numbers of anchors tried, and the given states among them.

    The miss rate is the chance that a row in this state is given any other. It is estimated like a tag's
    false-negative rate, which discounts impure anchors, and it caps the errors in the state's matrix row.
    """
    state = evidence.tensor(block.state_of(evidence.labels))
    given = torch.nn.functional.one_hot(state + 1, len(block.states) + 1)[:, 1:].to(torch.uint8)
    counted = ((state >= 0) & evidence.tensor(evidence.counted_rows))[:, None].expand(given.shape)
    log_p = _state_logits(evidence, block, given, state >= 0).double().log_softmax(dim=1)
    scores = (log_p - (-log_p.expm1()).clamp(min=1e-15).log()).float()
    unestimated_rate = Rate("", "", 0, None)
    if method == "argmax":
        surest = log_p[scores.masked_fill(~counted, -torch.inf).argmax(dim=0)].exp().cpu().numpy()
        miss_rate = replace(unestimated_rate, estimate=1.0, evidence="anchors", n_anchors=1)
        return [(miss_rate, np.array([1]), row[None]) for row in surest]
    # Rows that are plainly of a third state would add a level to the curve, as weak features do.
    is_possible = log_p.exp() >= LEAST_POSSIBLE * log_p.exp().mean(dim=0)
    counts = count_ranked(scores, given, counted & is_possible)
    miss_rates = [miss_rate for _, miss_rate in unnamed_flips(counts, evidence.device)]
    anchors: list[tuple[Rate, NDArray[np.int64], NDArray[np.float64]]] = []
    for miss_rate, order in zip(
        miss_rates, (row for _, rows in rankings(-scores, counted) for row in rows), strict=True
    ):
        sizes = (
            np.array([1]) if miss_rate.curve is None else miss_rate.curve.sizes[: miss_rate.curve.best + 1]
        )
        given_counts = given[order[: sizes[-1]]].cumsum(dim=0).double().cpu().numpy()[sizes - 1]
        if (
            given_counts[-1, len(anchors)] <= DOMINANT * sizes[-1]
        ):  # its surest rows are not even mostly this state
            miss_rate = unestimated_rate
        anchors.append((miss_rate, sizes, given_counts))
    return anchors


def _state_logits(evidence: Evidence, block: Block, given: Tensor, known: Tensor) -> Tensor:
    """Rows × states, out of fold. Supplied probabilities of tags are combined into those of states."""
    if evidence.supplied is None:
        return evidence.cross_fit(Logistic(given[:, :, None], known[:, None, None]))[:, :, 0]
    logits = evidence.logits[:, list(block.columns)]
    if not block.is_group:
        return logits @ evidence.tensor(block.states).T.float()
    tags = logits.sigmoid()
    return torch.cat([1 - tags.sum(dim=1, keepdim=True), tags], dim=1).clamp(min=1e-7).log()
