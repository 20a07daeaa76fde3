import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import GridSearchCV

from noisyml import IFN, NCPLUG
from noisyml.evaluation import corrected_score, corrected_scorer, f1_score
from tests.simulation import KINDS, logistic_data, random_noise


def true_loss(loss, Y, predicted):
    if loss == "hamming":
        return metrics.hamming_loss(Y, predicted)
    return 1 - metrics.f1_score(Y, predicted, average="samples", zero_division=1.0)


def test_on_clean_labels_it_is_the_plain_metric():
    Y, predicted = np.random.default_rng(0).random((2, 300, 5)) < 0.25
    assert corrected_score(Y, predicted, None) == pytest.approx(true_loss("hamming", Y, predicted))
    assert f1_score(Y, predicted) == pytest.approx(1 - true_loss("f1", Y, predicted))


@pytest.mark.parametrize("loss", ["hamming", "f1"])
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_unbiased_with_an_honest_standard_error(kind, loss):
    noise, rng = random_noise(kind, 2), np.random.default_rng(0)
    sets = noise.label_space()
    picks = rng.integers(len(sets), size=(2, 100 * 400))
    Y, predicted = sets[picks[0]], sets[np.where(rng.random(picks.shape[1]) < 0.6, *picks)]
    noisy = noise.corrupt(Y, 0)
    batches = zip(np.split(noisy, 100), np.split(predicted, 100), strict=True)
    scores = [corrected_score(given, batch, noise, loss) for given, batch in batches]
    truth, uncorrected = true_loss(loss, Y, predicted), true_loss(loss, noisy, predicted)
    assert abs(np.mean(scores) - truth) < 3.5 * np.std(scores) / 10 < abs(uncorrected - truth)
    assert np.mean([score.standard_error for score in scores]) == pytest.approx(np.std(scores), rel=0.25)


def test_unknown_cells_and_weights():
    given, predicted = [[1, np.nan], [0, 1], [1, 1]], [[0, 1], [0, 1], [0, 0]]
    assert corrected_score(given, predicted, None) == pytest.approx(3 / 5)
    assert corrected_score(given, predicted, None, "f1") == pytest.approx(1 / 2)
    assert corrected_score(given, predicted, None, sample_weight=[2, 1, 0]) == pytest.approx(2 / 4)
    with pytest.raises(ValueError, match="rows"):
        corrected_score(given, predicted[:2], None)


def test_the_scorer_prefers_the_corrected_model_without_clean_labels():
    (X, Y), noise = logistic_data(3000, sharpness=3), IFN(0.35, 0.0)
    search = GridSearchCV(
        NCPLUG(random_state=0), {"noise": [None, noise]}, scoring=corrected_scorer(noise), cv=3
    )
    assert search.fit(X, noise.corrupt(Y, 0)).best_params_["noise"] == noise


@pytest.mark.filterwarnings("error")
def test_only_rates_that_were_measured_over_all_rows_get_a_warning():
    Y, predicted = np.random.default_rng(0).random((2, 300, 2)) < 0.25
    slips, measured = IFN(0.05, 0.1), IFN([0.1, 0.1], 0.3).with_slips(IFN(0.05, 0.1))
    corrected_score(Y, predicted, None)
    with_slips = corrected_score(Y, predicted, slips)
    with pytest.warns(UserWarning, match="measured over all rows"):
        assert corrected_score(Y, predicted, measured) == with_slips
