"""Scores from verified test rows, where the errors are close calls."""

import numpy as np
import pytest
from sklearn.metrics import hamming_loss

from noisyml import IFN
from noisyml.data import make_close_calls
from noisyml.evaluation import corrected_score
from tests.simulation import answers, holds, true_rates

TASK, OTHER = (make_close_calls(1500, 0, n_tags=4, reluctance=reluctance) for reluctance in (0.3, 0.15))
PREDICTED = OTHER.Y  # it errs on the same rows as the given labels


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_verified_rows_measure_the_score_where_even_the_true_rates_fail(loss):
    true = corrected_score(TASK.Y_true, PREDICTED, None, loss)
    samples = [np.random.default_rng(seed).permutation(1500)[:150] for seed in range(60)]
    scores = [
        corrected_score(TASK.Y, PREDICTED, loss=loss, Y_verified=answers(TASK.Y_true, rows))
        for rows in samples
    ]
    assert abs(np.mean(scores) - true) < 3 * np.std(scores) / 60**0.5
    assert np.mean([holds(score.conf_int()[0], true, score.conf_int()[1]) for score in scores]) >= 0.9
    assert np.mean([score.standard_error for score in scores]) < 1.4 * np.std(scores)
    assert "verified rows" in scores[0].assumes
    as_slips = corrected_score(
        TASK.Y, PREDICTED, IFN(*true_rates(TASK.Y, TASK.Y_true).reshape(-1, 2).T), loss
    )
    assert not holds(as_slips.conf_int()[0], true, as_slips.conf_int()[1])
    assert "slips" in as_slips.assumes


def test_the_unverified_rows_make_the_score_more_precise():
    poor = IFN(0.2, 0.2).corrupt(TASK.Y_true, 0)
    helped = corrected_score(TASK.Y, poor, Y_verified=answers(TASK.Y_true, slice(200)))
    assert helped.standard_error < 0.85 * corrected_score(TASK.Y_true[:200], poor[:200]).standard_error


def test_with_every_row_verified_it_is_the_plain_score():
    weights = np.random.default_rng(0).random(1500)
    score = corrected_score(TASK.Y, PREDICTED, Y_verified=TASK.Y_true, sample_weight=weights)
    plain = corrected_score(TASK.Y_true, PREDICTED, sample_weight=weights)
    assert score == pytest.approx(hamming_loss(TASK.Y_true, PREDICTED, sample_weight=weights))
    assert score.standard_error == pytest.approx(plain.standard_error)


def test_cells_that_cannot_measure_a_score_are_named():
    verified = answers(TASK.Y_true, slice(100))
    verified[:, 2] = np.nan
    with pytest.raises(ValueError, match="for the tag 2"):
        corrected_score(TASK.Y, PREDICTED, Y_verified=verified)
    with pytest.raises(ValueError, match="in all their tags"):
        corrected_score(TASK.Y, PREDICTED, loss="f1", Y_verified=verified)
    with pytest.warns(UserWarning, match="measure no score"):
        score = corrected_score(TASK.Y, PREDICTED, Y_verified=verified, verified_sampling="selected")
    assert score == pytest.approx(hamming_loss(np.where(np.isnan(verified), TASK.Y, verified), PREDICTED))
