import copy

import numpy as np
import pandas as pd
import pytest

from noisyml import CCN, IFN, STSN, GroupNoise
from tests.simulation import KINDS, random_noise


def test_ifn_matrix_is_the_product_of_its_flips():
    a, b = np.array([0.1, 0.2, 0.0]), np.array([0.3, 0.05, 0.4])
    sets = IFN(a, b).label_space()
    expected = [
        [np.prod(np.where(true, np.where(given, 1 - b, b), np.where(given, a, 1 - a))) for given in sets]
        for true in sets
    ]
    np.testing.assert_allclose(IFN(a, b).matrix(), expected)


def test_stsn_switches_within_a_group_and_flips_a_single_tag():
    noise = STSN([[0, 2, 3], [1]], [0.3, 0.1])
    position = {tuple(row): index for index, row in enumerate(noise.label_space().tolist())}
    matrix = noise.matrix()
    assert len(position) == 8
    assert matrix[position[1, 0, 0, 0], position[0, 1, 1, 0]] == pytest.approx(0.15 * 0.1)
    assert matrix[position[1, 0, 0, 0], position[0, 0, 0, 0]] == 0
    assert matrix[position[0, 1, 0, 0], position[0, 0, 0, 0]] == pytest.approx(0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_corrupt_draws_from_the_matrix(kind):
    noise = random_noise(kind, 0)
    sets = noise.label_space()
    Y = np.repeat(sets[[5]], 20_000, axis=0)
    given = noise.corrupt(Y, random_state=1)
    shares = [(given == row).all(axis=1).mean() for row in sets]
    np.testing.assert_allclose(shares, noise.matrix()[5], atol=0.015)
    np.testing.assert_array_equal(given, noise.corrupt(Y, random_state=1))
    assert (sets[5] == Y).all()


def test_names_are_matched_whatever_the_column_order():
    Y = pd.DataFrame({"sky": [0, 1], "lion": [1, 0], "tiger": [0, 0]}, index=[7, 3])
    switched = STSN([["tiger", "lion"], ["sky"]], [1.0, 0.0]).corrupt(Y)
    pd.testing.assert_frame_equal(switched, Y.assign(lion=[0, 0], tiger=[1, 0]))
    noise = IFN({"tiger": 0.3, "sky": 0.1, "lion": 0.2}, 0.0).for_tags(list(Y))
    np.testing.assert_array_equal(noise.false_positive, [0.1, 0.2, 0.3])


def test_unknown_cells_stay_unknown():
    given = IFN(0.1, 0.1).corrupt([[1, np.nan], [0, 1]], 0)
    np.testing.assert_array_equal(np.isnan(given), [[False, True], [False, False]])


def test_models_are_immutable_values():
    rates = np.array([0.1, 0.2])
    noise = IFN(rates, 0.3)
    rates[0] = 0.5
    assert noise == IFN([0.1, 0.2], [0.3, 0.3]) == copy.deepcopy(noise) != IFN([0.1, 0.2], 0.2)
    assert len({noise, IFN([0.1, 0.2], 0.3)}) == 1
    with pytest.raises(AttributeError):
        noise.false_positive = 0.0
    with pytest.raises(ValueError, match="read-only"):
        noise.false_positive[0] = 0.0


def test_ccn_matrix_is_an_attribute_and_a_method():
    noise = CCN([[0, 0], [1, 1]], [[0.9, 0.1], [0.2, 0.8]])
    np.testing.assert_array_equal(noise.matrix, noise.matrix())
    assert noise.matrix[1, 0] == 0.2


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: IFN(0.4, 0.6), "singular"),
        (lambda: IFN(1.2, 0), "false_positive must be between 0 and 1"),
        (lambda: IFN(0, [0.1, np.nan]), "false_negative.*position"),
        (lambda: IFN([0.1, 0.1], [0.1] * 3), "2 and 3"),
        (lambda: IFN([0.1] * 2, 0).corrupt(np.eye(3)), "2 tags.*3"),
        (lambda: IFN([0.1] * 100, 0).matrix(), "too many.*4,096"),
        (lambda: IFN(0.1, 0).label_space(), "number of tags"),
        (lambda: STSN([[0, 1, 2]], 2 / 3), "singular"),
        (lambda: STSN([[0, 1], [1, 2]], 0.1), "overlap"),
        (lambda: STSN([[0, 1], [3]], 0.1), "2"),
        (lambda: STSN([0, 1], 0.1), "list of lists"),
        (lambda: STSN([[0, 1]], [0.1, 0.2]), "2 values for 1"),
        (lambda: STSN([[0, 1]], 0.1).corrupt([[1, 0], [1, 1]]), "more than one active tag.*row 1"),
        (lambda: STSN([["a", "b"]], 0.1).corrupt(np.eye(2)), "names"),
        (lambda: GroupNoise([[0]], [[[0.5, 0.5], [0.5, 0.5]]]), "singular"),
        (lambda: GroupNoise([[0]], [[[0.5, 0.4], [0, 1]]]), "row 0 sums to 0.9"),
        (lambda: GroupNoise([[0, 1]], [np.eye(2)]), "shape"),
        (lambda: CCN([[0, 1], [0, 1]], np.eye(2)), "twice"),
        (lambda: CCN([[0, 1], [1, 0]], np.eye(2)).corrupt([[1, 1]]), "not among.*row 0"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()
