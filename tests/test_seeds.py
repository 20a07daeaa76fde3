import numpy as np

from noisyml import IFN


def test_what_a_test_leaves_unseeded_is_seeded():
    noise, Y = IFN(0.3, 0.3), np.zeros((100, 3))
    np.testing.assert_array_equal(noise.corrupt(Y), noise.corrupt(Y))
    assert (noise.corrupt(Y, random_state=1) != noise.corrupt(Y)).any()
