import numpy as np

from noisyml import IFN

NOISE, Y = IFN(0.3, 0.3), np.zeros((100, 3))
DRAWN_ON_IMPORT = NOISE.corrupt(Y)


def test_what_a_test_leaves_unseeded_starts_from_one_seed_and_does_not_repeat():
    np.testing.assert_array_equal(NOISE.corrupt(Y), DRAWN_ON_IMPORT)
    assert (NOISE.corrupt(Y) != DRAWN_ON_IMPORT).any()
