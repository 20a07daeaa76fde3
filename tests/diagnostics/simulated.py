"""Data whose true labels and probabilities are known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import expit

from noisyml import IFN, estimate_noise


def clean_data(n_rows, n_tags, rng):
    """X, P(true = 1 | x) and true labels. The last feature says nothing about the tags."""
    X = rng.normal(size=(n_rows, 6))
    weights = rng.normal(size=(5, n_tags))
    q = expit(5 * X[:, :5] @ (weights / np.linalg.norm(weights, axis=0)) - 1)
    return X, q, (rng.random(q.shape) < q).astype(int)


def first_rows(true, n_rows):
    """Verified labels for the first rows, which are as good as drawn at random."""
    return np.where(np.arange(len(true))[:, None] < n_rows, true, np.nan)


def make_audit(tags=("cat", "dog", "bird", "fish"), n_rows=2000, n_verified=0):
    X, q, true = clean_data(n_rows, len(tags), np.random.default_rng(0))
    Y = pd.DataFrame(IFN(0.1, 0.3).corrupt(true, random_state=0), columns=list(tags))
    verified = first_rows(true, n_verified) if n_verified else None
    estimate = estimate_noise(None, Y, proba=0.1 + 0.6 * q, Y_verified=verified)
    return SimpleNamespace(X=X, Y=Y, true=true, estimate=estimate)
