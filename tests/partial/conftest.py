from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(scope="session")
def problem():
    """Four tags with unequal false-positive rates; the first 100 of 500 training rows are verified."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 6)).astype(np.float32)
    Y = (X[:, :4] + 0.2 * rng.normal(size=(900, 4)) > 0.5).astype(int)
    rates = np.array([0.3, 0.5, 0.6, 0.7])
    S = Y | (rng.random(Y.shape) < rates)
    V = np.where(np.arange(500)[:, None] < 100, Y[:500], np.nan)
    return SimpleNamespace(X=X[:500], S=S[:500], V=V, Y=Y[:500], X_test=X[500:], Y_test=Y[500:], rates=rates)
