"""The cost of wrong rates for one class per row, and for macro and micro F1."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score

from noisyml import estimate_noise
from noisyml.diagnostics import rate_cost
from noisyml.diagnostics.bounds.counted_cost import best_decisions, counted_cost
from tests.class_noise import corrupt, make_classes, pairs


@pytest.mark.parametrize("n_rows", [400, 3000])
def test_the_cost_for_classes_bounds_the_accuracy_that_the_estimated_matrix_loses(n_rows):
    X, true = make_classes(n_rows, 3, distance=3)
    matrix, law = pairs(3, 0.3), softmax(3 * X, axis=1)
    estimate = estimate_noise(None, corrupt(true, matrix), "classes", proba=law @ matrix)
    decided = (law @ matrix @ np.linalg.inv(estimate.matrix)).argmax(axis=1)
    lost, cost = (law.max(axis=1) - law[range(n_rows), decided]).mean(), rate_cost(estimate)
    assert cost.loss == "error rate"
    assert lost <= cost.at_most
    assert 0 <= cost.likely < min(cost.at_most, 30 / n_rows)


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_the_f1_that_wrong_probabilities_lose_is_what_sampled_labels_show(average):
    rng, loss = np.random.default_rng(0), f"{average}_f1"
    true = rng.beta(0.3, [1, 2, 5], (40_000, 3))
    labels, used = rng.random(true.shape) < true, 0.3 + 0.7 * true
    best, worse = (f1_score(labels, best_decisions(each, loss), average=average) for each in (true, used))
    assert counted_cost(used, true, loss).sum() == pytest.approx(best - worse, abs=0.005)
    assert best - worse > 0.02
