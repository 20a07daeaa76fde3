import numpy as np
import pandas as pd
import pytest

from noisyml.evaluation import average_precision, coverage, hamming_loss, one_error, ranking_loss

RANKING_METRICS = (average_precision, one_error, coverage, ranking_loss)


def by_definition(y, z):
    """The four ranking metrics of one row, from its known cells."""
    y, z = y[~np.isnan(y)], z[~np.isnan(y)]
    true, false = z[y == 1], z[y == 0]
    return (
        np.mean([(true >= score).sum() / (z >= score).sum() for score in true]),
        false.max() == z.max(),
        ((z >= true.min()).sum() - 1) / len(z),
        np.mean(true[:, None] <= false),
    )


def test_a_worked_example_with_a_tie():
    Y, scores = [[1, 0, 1, 0]], np.array([[0.9, 0.9, 0.2, 0.1]])
    assert [metric(Y, scores) for metric in RANKING_METRICS] == pytest.approx([7 / 12, 1, 0.5, 0.5])
    assert hamming_loss(Y, scores > 0.5) == 0.5


@pytest.mark.parametrize("unknown", [0, 0.3])
def test_metrics_match_their_definitions(unknown):
    rng = np.random.default_rng(0)
    Y, scores = (rng.random((80, 5)) < 0.4).astype(float), rng.integers(-3, 3, (80, 5))
    Y[0], Y[1] = 0, 1
    Y[rng.random(Y.shape) < unknown] = np.nan
    rows = [by_definition(y, z) for y, z in zip(Y, scores, strict=True) if 0 in y and 1 in y]
    assert [metric(Y, scores) for metric in RANKING_METRICS] == pytest.approx(np.mean(rows, axis=0))
    assert hamming_loss(Y, scores > 0) == pytest.approx(np.nanmean(np.abs(Y - (scores > 0))))


@pytest.mark.parametrize("metric", RANKING_METRICS)
def test_no_row_to_rank_gives_nan(metric):
    assert np.isnan(metric([[0, 0], [1, 1]], [[0.2, 0.1], [0.3, 0.4]]))


def test_named_columns_are_matched_by_name():
    Y, scores = [["a"], ["b"]], pd.DataFrame({"b": [0, 1], "a": [1, 0]})
    assert average_precision(Y, scores) == 1
    assert hamming_loss(Y, scores) == 0


@pytest.mark.parametrize(
    ("metric", "second", "message"),
    [
        (coverage, [[0.1, np.nan], [0, 1]], "row 0, tag 1"),
        (one_error, [[0.1], [0.2]], "shape"),
        (ranking_loss, [[0.1, 0.2]], "1 rows"),
        (hamming_loss, np.array([[0.3, 1], [0, 1]]), "Y_pred holds 0.3"),
        (hamming_loss, np.array([[np.nan, 1], [0, 1]]), "unknown"),
    ],
)
def test_bad_input_is_named(metric, second, message):
    with pytest.raises(ValueError, match=message):
        metric([[1, 0], [0, 1]], second)
