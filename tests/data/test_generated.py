import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits

from noisyml.data import make_digit_pairs, make_f1_task, make_hamming_task
from noisyml.data.generated import compose_digits
from noisyml.evaluation import f1_score, hamming_loss


def halves(X):
    """Rows × 2 × 64: the left and the right digit, in scikit-learn's units."""
    return (X.reshape(-1, 8, 2, 8).transpose(0, 2, 1, 3).reshape(-1, 2, 64) * 16).astype(np.uint8)


def most_per_group(Y, groups):
    return max(Y[:, group].sum(axis=1).max() for group in groups)


def test_digit_pairs_show_the_digits_that_they_are_tagged_with():
    source = load_digits()
    digit_of = dict(zip(map(bytes, source.data.astype(np.uint8)), source.target, strict=True))
    X, Y, groups = make_digit_pairs(500, 0)
    assert (X.shape, X.dtype) == ((500, 128), np.float32)
    assert [{digit_of[bytes(half)] for half in row} for row in halves(X)] == [
        set(np.flatnonzero(y)) for y in Y
    ]
    assert groups == [[1, 2, 7], [5, 6], [3, 8], [0, 9], [4]]
    assert most_per_group(Y, groups) == 1


def test_training_and_test_pairs_share_no_source_image_whatever_the_seeds():
    train, test = (
        set(map(bytes, halves(make_digit_pairs(3000, seed, part=part)[0]).reshape(-1, 64)))
        for seed, part in enumerate(["train", "test"])
    )
    assert len(train) > 1000
    assert len(test) > 400
    assert not train & test


def test_three_digits_make_the_688_sequences_of_the_paper():
    images, _ = compose_digits(np.arange(10).reshape(10, 1, 1), np.arange(10), 20_000, 3, 0)
    assert len(np.unique(images, axis=0)) == 688


def test_f1_task_has_the_shape_of_appendix_d1():
    task = make_f1_task(5000, 0)
    assert task.X.shape == (5000, 100)
    assert np.linalg.matrix_rank(task.X, tol=1e-3) == 51 - 4  # with 5 tags on, all 5 groups are
    assert len(np.unique(task.Y, axis=0)) == 192
    assert task.tag_groups == [[0, 1, 2], [3, 4, 5], [6, 7], [8], [9]]
    assert most_per_group(task.Y, task.tag_groups) == most_per_group(task.Y_bayes, task.tag_groups) == 1


def test_no_threshold_on_the_true_probabilities_reaches_the_bayes_f1():
    task = make_f1_task(20_000, 0)
    # Thresholds may turn on two tags of a group, which the Bayes predictions must not.
    allowed = np.zeros_like(task.Y)
    for group in task.tag_groups:
        allowed[:, group] = task.proba[:, group] == task.proba[:, group].max(axis=1, keepdims=True)
    rivals = [f1_score(task.Y, allowed & (task.proba > threshold)) for threshold in (0.2, 0.3, 0.4, 0.5)]
    assert f1_score(task.Y, task.Y_bayes) > max(rivals)


def test_hamming_task_has_the_shape_of_appendix_d2():
    task = make_hamming_task(20_000, 0)
    assert np.linalg.matrix_rank(task.X, tol=1e-3) == task.Y.shape[1] == 8
    assert np.mean(task.Y.sum(axis=1) > 4) == pytest.approx(0.093 / 1.093, abs=0.006)  # 93 larger sets
    np.testing.assert_array_equal(task.Y_bayes, task.proba > 0.5)
    expected = np.minimum(task.proba, 1 - task.proba).mean()
    assert hamming_loss(task.Y, task.Y_bayes) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("make_task", [make_f1_task, make_hamming_task])
def test_probabilities_are_calibrated_and_linear_in_the_features(make_task):
    task = make_task(5000, 1)
    weights = np.linalg.lstsq(task.X.astype(float), task.proba, rcond=1e-5)[0]
    np.testing.assert_allclose(task.X @ weights, task.proba, atol=1e-4)
    bins = np.digitize(task.proba, [0.2, 0.4, 0.6, 0.8])
    for cells in (bins == number for number in range(5)):
        assert task.Y[cells].mean() == pytest.approx(task.proba[cells].mean(), abs=2 / np.sqrt(cells.sum()))
    likely = task.proba > np.quantile(task.proba, 0.9)
    other_rows = np.roll(task.Y, 1, axis=0)  # labels that have nothing to do with these probabilities
    assert abs(other_rows[likely].mean() - task.proba[likely].mean()) > 2 / np.sqrt(likely.sum())


@pytest.mark.parametrize(
    "features",
    [
        lambda *args: make_digit_pairs(*args)[0],
        lambda *args: make_f1_task(*args).X,
        lambda *args: make_hamming_task(*args).X,
    ],
)
def test_seeds_repeat_and_bad_sizes_are_refused(features):
    np.testing.assert_array_equal(features(5, 3), features(5, 3))
    assert not np.array_equal(features(5, 3), features(5, 4))
    assert len(features(1, np.random.RandomState(0))) == 1
    for n_rows in (0, 2.5, "9"):
        with pytest.raises(ValueError, match="n_rows"):
            features(n_rows, 0)


def test_an_unknown_part_is_refused():
    with pytest.raises(ValueError, match="part must be"):
        make_digit_pairs(5, part="validation")


def test_generating_loads_no_torch():
    code = (
        "import sys; from noisyml import data; data.make_f1_task(5); data.make_hamming_task(5); "
        "data.make_digit_pairs(5); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
