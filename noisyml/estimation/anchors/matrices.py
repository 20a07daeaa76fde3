"""Free confusion matrices, by constrained maximum likelihood."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import binom
from torch import Tensor

from noisyml.cpe.objectives import Logistic
from noisyml.estimation.anchors.flips import pooled_flips
from noisyml.estimation.anchors.judging import ENOUGH_VERIFIED
from noisyml.estimation.anchors.ranks import count_ranked, rankings
from noisyml.estimation.estimate import Rate
from noisyml.estimation.intervals import TAIL, AnchorCurve
from noisyml.estimation.observations import Observations
from noisyml.noise import Block

DOMINANT = 0.51  # the least diagonal entry: above 1/2, a row-stochastic matrix is invertible


def fit_matrix(counts: NDArray[np.float64], least_diagonal: NDArray[np.float64]) -> NDArray[np.float64]:
    """The row-stochastic C that maximises Σ counts · log C, with diag(C) ≥ ``least_diagonal`` and dominant.

    A state without counts is taken to be free of noise.
    """
    import cvxpy as cp  # slow to import, and needed nowhere else

    noise_free = (counts.sum(axis=1) == 0) | (least_diagonal > 0.999)
    shares = np.where(noise_free[:, None], np.eye(len(counts)), counts)
    shares = shares / shares.sum(axis=1, keepdims=True)  # rows are separate problems: weigh them alike
    matrix, seen = cp.Variable(shares.shape, nonneg=True), np.nonzero(shares)
    floor = np.where(least_diagonal > 0.999, 0, least_diagonal).clip(min=DOMINANT)
    problem = cp.Problem(
        cp.Maximize(shares[seen] @ cp.log(matrix[seen])),
        [cp.sum(matrix, axis=1) == 1, cp.diag(matrix) >= floor],
    )
    try:
        problem.solve(solver=cp.CLARABEL)
    except cp.SolverError as error:
        raise RuntimeError(f"The solver failed to fit a confusion matrix: {error}") from error
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) or matrix.value is None:
        raise RuntimeError(f"The solver failed to fit a confusion matrix: its status is {problem.status}.")
    fitted = np.asarray(matrix.value, dtype=np.float64)  # cvxpy's values may also be scalars, or complex
    solution = np.where(fitted > 2e-5, fitted, 0)
    return solution / solution.sum(axis=1, keepdims=True)


def estimate_matrix(seen: Observations, block: Block, blanks: Sequence[Rate], method: str) -> list[Rate]:
    """The off-diagonal entries. Each row is counted on verified cells if it has enough, else on anchors."""
    size = len(block.states)
    counts, floor = seen.confusion(block).astype(np.float64), np.zeros(size)
    rates = {rate.cell: rate for rate in blanks}
    checked = counts.sum(axis=1) >= (1 if method == "verified" else ENOUGH_VERIFIED)
    if method != "verified" and not checked.all():
        for true, (leave, sizes, running) in enumerate(_anchors(seen, block, method)):
            if checked[true]:
                continue
            counts[true], floor[true] = running[-1], 1 - leave.estimate
            for given in set(range(size)) - {true}:
                curve = (
                    None
                    if leave.evidence == "none"
                    else AnchorCurve(sizes, running[:, given].round().astype(np.int64))
                )
                rates[true, given] = replace(
                    rates[true, given],
                    evidence=leave.evidence,
                    curve=curve,
                    n_anchors=leave.n_anchors,
                    ceiling=leave.interval(1 - 2 * TAIL)[1],
                )
    matrix, values = fit_matrix(counts, floor), np.linspace(0, 1, 201)
    entries = []
    for true, given in zip(*np.nonzero(1 - np.eye(size)), strict=True):
        rate, total = (
            replace(rates[true, given], estimate=float(matrix[true, given])),
            round(counts[true].sum()),
        )
        if checked[true]:
            rate = replace(rate, evidence="verified", n_anchors=total)
        elif rate.curve is not None:
            masses = softmax(binom.logpmf(round(rate.estimate * total), total, values))
            rate = replace(rate, posterior=np.stack([values, masses]))
        entries.append(rate)
    return entries


def _anchors(
    seen: Observations, block: Block, method: str
) -> list[tuple[Rate, NDArray[np.int64], NDArray[np.float64]]]:
    """For each state: the rate of leaving it, the numbers of anchors tried, and the given states among them.

    The rate of leaving is that state's false-negative rate. It discounts impure anchors, and so caps the row.
    """
    state = seen.tensor(block.state_of(seen.labels))
    given = torch.nn.functional.one_hot(state + 1, len(block.states) + 1)[:, 1:].to(torch.uint8)
    counted = ((state >= 0) & seen.tensor(seen.counted_rows))[:, None].expand(given.shape)
    log_p = _state_logits(seen, block, given, state >= 0).double().log_softmax(dim=1)
    scores = (log_p - (-log_p.expm1()).clamp(min=1e-15).log()).float()
    blank = Rate("", "", 0, None)
    if method == "argmax":
        surest = log_p[scores.masked_fill(~counted, -torch.inf).argmax(dim=0)].exp().cpu().numpy()
        leave = replace(blank, estimate=1.0, evidence="anchors", n_anchors=1)
        return [(leave, np.array([1]), row[None]) for row in surest]
    counts = count_ranked(scores, given, counted)
    leaves = [
        pair[1]
        for pair in pooled_flips(counts, counts, [(blank, blank)] * given.shape[1], False, seen.device)
    ]
    anchors: list[tuple[Rate, NDArray[np.int64], NDArray[np.float64]]] = []
    for leave, order in zip(
        leaves, (row for _, rows in rankings(-scores, counted) for row in rows), strict=True
    ):
        sizes = np.array([1]) if leave.curve is None else leave.curve.sizes[: leave.curve.best + 1]
        running = given[order[: sizes[-1]]].cumsum(dim=0).double().cpu().numpy()[sizes - 1]
        if (
            running[-1, len(anchors)] <= DOMINANT * sizes[-1]
        ):  # its surest rows are not even mostly this state
            leave = blank
        anchors.append((leave, sizes, running))
    return anchors


def _state_logits(seen: Observations, block: Block, given: Tensor, known: Tensor) -> Tensor:
    """Rows × states, out of fold. Supplied probabilities of tags are combined into those of states."""
    if seen.supplied is None:
        return seen.cross_fit(Logistic(given[:, :, None], known[:, None, None]))[:, :, 0]
    logits = seen.logits[:, list(block.columns)]
    if not block.is_group:
        return logits @ seen.tensor(block.states).T.float()
    tags = logits.sigmoid()
    return torch.cat([1 - tags.sum(dim=1, keepdim=True), tags], dim=1).clamp(min=1e-7).log()
