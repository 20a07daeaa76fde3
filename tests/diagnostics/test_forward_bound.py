"""The forward learner's theorem, against fits that are found by brute force."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import differential_evolution
from scipy.special import xlogy

from noisyml import IFN, STSN, GroupNoise
from noisyml.diagnostics import forward_bound, regret_bound
from tests.diagnostics.worlds import fixed_estimate, joint, loss_matrix, regrets

STEPS = {2: 400, 3: 60}  # of the grid over a block's laws, by its number of states


def simplex(n_states):
    steps = STEPS[n_states]
    points = np.indices([steps + 1] * (n_states - 1)).reshape(n_states - 1, -1).T
    points = points[points.sum(axis=1) <= steps]
    return np.column_stack([points, steps - points.sum(axis=1)]) / steps


def excess_log_loss(given, matrix, fits):
    """Each fit's surrogate regret. The least loss is that of the best fit, polished by EM."""
    losses = -xlogy(given, fits @ matrix).sum(axis=1)
    best = fits[losses.argmin()].copy()
    for _ in range(20):
        best *= matrix @ (given / np.maximum(best @ matrix, 1e-300))
    return losses - min(losses.min(), -xlogy(given, best @ matrix).sum())


def worst_ratio(noise, used, law, loss, bound=forward_bound):
    """Over all fits of a model with one block, the largest regret as a share of its bound."""
    fits, sets = simplex(len(law)), used.label_space()
    surrogate = excess_log_loss(law @ noise.matrix(), used.matrix(), fits)
    losses = loss_matrix(loss, sets)
    picks, risks = (fits @ losses).argmin(axis=1), law @ losses
    ratios = [0.0]
    for pick in np.unique(picks[np.isfinite(surrogate)]):
        total = bound(noise, used, loss=loss, surrogate_regret=surrogate[picks == pick].min()).total
        ratios.append((risks[pick] - risks.min()) / (total + 1e-9))
    return max(ratios)


def plug_in_bound(*models, **options):
    return SimpleNamespace(total=regret_bound("ncplug", *models, **options).sharp_total)


def search(bound, loss):
    """The largest ratio that an optimiser finds over one tag's true rates, estimates and probability."""

    def ratio(x):
        return -worst_ratio(IFN([x[0]], x[1]), IFN([x[2]], x[3]), np.array([1 - x[4], x[4]]), loss, bound)

    limits = [(0, 0.49)] * 4 + [(0, 1)]
    return -differential_evolution(ratio, limits, popsize=5, maxiter=12, polish=False, seed=0).fun


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_a_search_finds_no_counterexample_for_one_tag(loss):
    assert 0.8 < search(forward_bound, loss) <= 1 + 1e-6


def test_the_same_search_refutes_the_plug_in_bound_for_this_learner():
    assert search(plug_in_bound, "hamming") > 1.2
    assert worst_ratio(IFN([0], 0), IFN([0.45], 0.45), np.array([0, 1]), "hamming", plug_in_bound) > 2


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_no_fit_of_a_group_breaks_the_bound(loss):
    rng, ratios = np.random.default_rng(0), []
    for trial in range(120):
        if trial % 2:
            noise, used = (
                STSN([[0, 1]], sigma) for sigma in (rng.random() + np.r_[0, rng.normal(0, 0.03)]).clip(0, 1)
            )
        else:  # sparse rows, so that the estimate rules out errors that happen
            matrix = 0.6 * np.eye(3) + 0.4 * rng.dirichlet([0.3] * 3, 3).round(1)
            matrix /= matrix.sum(axis=1, keepdims=True)
            share = rng.choice([0, 1e-3, 0.1])
            noise, used = (GroupNoise([[0, 1]], [m]) for m in ((1 - share) * matrix + share / 3, matrix))
        ratios.append(worst_ratio(noise, used, rng.dirichlet([0.5] * 3), loss))
    assert 0.15 < max(ratios) <= 1


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_the_bound_holds_over_several_tags_and_rows(loss):
    rng, ratios, fits = np.random.default_rng(0), [], simplex(2)
    for _ in range(40):
        rates = rng.uniform(0, 0.3, (2, 3))
        noise, used = IFN(*rates), IFN(*(rates + rng.normal(0, 0.03, (2, 3))).clip(0))
        laws, fitted, surrogate = [rng.dirichlet([2, 2], 2) for _ in range(3)], [], 0
        for law, true, own in zip(laws, noise.blocks, used.blocks, strict=True):
            excess = np.array([excess_log_loss(row @ true.matrix, own.matrix, fits) for row in law])
            picks = (excess.argmin(axis=1) + rng.integers(-60, 60, 2)).clip(1, len(fits) - 2)
            fitted.append(fits[picks])
            surrogate += excess[[0, 1], picks].mean()
        sets = used.label_space()
        predicted = sets[(joint(fitted) @ loss_matrix(loss, sets)).argmin(axis=1)]
        bound = forward_bound(noise, used, loss=loss, surrogate_regret=surrogate)
        ratios.append(regrets(loss, noise, laws, predicted).mean() / bound.total)
    assert 0.02 < max(ratios) <= 1


def test_for_f1_it_needs_independent_tags():
    """Two tags that come together in 45% of the rows: each is fitted perfectly, yet the set is wrong."""
    clean = IFN([0, 0], 0)
    losses = loss_matrix("f1", clean.label_space())
    risks, fitted = np.array([0.55, 0, 0, 0.45]) @ losses, joint([np.array([[0.55, 0.45]])] * 2)[0]
    assert forward_bound(clean, loss="f1").total == 0
    assert risks[(fitted @ losses).argmin()] - risks.min() == pytest.approx(0.1)


@pytest.mark.parametrize("loss", ["hamming", "f1"])
@pytest.mark.parametrize(
    ("used", "corners"),
    [
        (IFN([0.1], 0.3), [IFN([a], b) for a in (0.08, 0.12) for b in (0.28, 0.32)]),
        (STSN([[0, 1]], 0.2), [STSN([[0, 1]], sigma) for sigma in (0.18, 0.22)]),
    ],
)
def test_with_intervals_it_is_the_worst_corners_bound(used, corners, loss):
    rates = fixed_estimate(used, np.zeros((1, used.n_tags))).rates
    rates = rates.assign(lower=rates["estimate"] - 0.02, upper=rates["estimate"] + 0.02)
    worst = max(forward_bound(corner, used, loss=loss).total for corner in corners)
    assert worst - 1e-9 <= forward_bound(rates, loss=loss).total < 1.05 * worst
    assert not forward_bound(rates, loss=loss).says_nothing
    assert forward_bound(rates, loss=loss, surrogate_regret=1).says_nothing
