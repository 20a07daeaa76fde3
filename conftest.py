"""Seeds for whatever a test, a doctest or an example of the manual leaves unseeded.

They do not depend on which tests ran before, so a result is the same alone, in order and in parallel.
"""

import gc
import random

import numpy as np
import torch

SEED = 20_240_229  # none that a test would choose, so that no draw repeats that of its data
_default_rng, _entropy = np.random.default_rng, random.Random(SEED)


def _seed_global_generators():
    _entropy.seed(SEED)
    np.random.seed(SEED)  # scikit-learn draws from it for random_state=None
    torch.manual_seed(SEED)


def pytest_configure():
    """``random_state=None`` ends in ``default_rng(None)``, which would draw on the system's entropy.

    Each such call still gets another seed, so that code which ignores its ``random_state`` does not repeat.
    """
    np.random.default_rng = lambda seed=None: _default_rng(_entropy.getrandbits(64) if seed is None else seed)


def pytest_collection_finish():
    """The collector would otherwise walk through all of the libraries' objects again and again."""
    gc.freeze()


def pytest_collectstart():
    _seed_global_generators()


def pytest_runtest_setup():
    _seed_global_generators()
