import numpy as np
import torch

from noisyml.estimation.anchors.ranks import rankings


def test_rankings_rise_and_break_ties_by_one_shuffle():
    values = np.float32([-3e38, -2.5, -1e-30, -0.0, 0.0, 1e-30, 1, 1 + 1e-7, 3e38])
    rng = np.random.default_rng(0)
    scores, counted = torch.tensor(rng.choice(values, (500, 4))), torch.tensor(rng.random((500, 4)) < 0.8)
    ((_, order),) = rankings(scores, counted)
    ((_, shuffles),) = rankings(torch.zeros_like(scores), torch.ones_like(counted))
    shuffle = shuffles[0].numpy()
    keys = np.where(counted, scores, np.inf)[shuffle]
    assert sorted(shuffle) == list(range(500)) != list(shuffle)
    np.testing.assert_array_equal(order, shuffle[np.argsort(keys, axis=0, kind="stable")].T)
