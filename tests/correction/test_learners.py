import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone

from benchmarks.common import mediamill_17
from noisyml import CCMN, IFN, NCEFP, NCOC, NCPLUG, STSN, ForwardClassifier, NoisyClassifier
from noisyml.cpe import LinearCPE
from noisyml.evaluation import f1_score, hamming_loss
from noisyml.losses import F1, MatrixLoss
from noisyml.noise.blocks import group_states
from tests.simulation import GROUPS, KINDS, f1_matrix, grouped_data, logistic_data, random_noise

NOISE = IFN(0.35, 0.05)
LEARNERS = [
    NCPLUG(),
    NCOC(),
    NCOC("f1"),
    NCEFP(),
    CCMN(),
    CCMN("ranking"),
    ForwardClassifier("f1"),
    NoisyClassifier(),
    NoisyClassifier("f1"),
]


@pytest.fixture(params=LEARNERS, ids=str)
def learner(request):
    return clone(request.param).set_params(random_state=0)


@pytest.mark.parametrize("noise", [NOISE, "auto"])
def test_correction_beats_ignoring_the_noise(learner, noise):
    X, Y = logistic_data(6000, n_tags=3)
    given = NOISE.corrupt(Y, 0)
    ignoring = hamming_loss(Y, clone(learner).set_params(noise=None).fit(X, given).predict(X))
    assert hamming_loss(Y, learner.set_params(noise=noise).fit(X, given).predict(X)) < 0.6 * ignoring
    np.testing.assert_allclose(learner.noise_.false_positive, [0.35] * 3, atol=0.03)
    assert (learner.estimate_ is None) == (noise is NOISE)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "learner", [NCOC(), NCOC("f1"), NCEFP(), ForwardClassifier(), ForwardClassifier("f1")], ids=str
)
def test_learners_reach_the_bayes_decision_under_every_noise_model(learner, kind):
    """With one-hot features the linear model is exact, so the decisions must be the best ones."""
    noise, rng = random_noise(kind, 1), np.random.default_rng(0)
    truths = noise.label_space()[rng.choice(len(noise.label_space()), 4, replace=False)]
    X = np.repeat(np.eye(4), 4000, axis=0)
    given = noise.corrupt(X @ truths, 0)
    learner = clone(learner).set_params(noise=noise, random_state=0).fit(X, given)
    np.testing.assert_array_equal(learner.predict(np.eye(4)), truths)
    np.testing.assert_allclose(learner.predict_proba(np.eye(4)), truths, atol=0.25)
    uncorrected = given.reshape(4, 4000, -1).mean(axis=1)  # what an exact fit to the given labels predicts
    assert np.abs(learner.predict_proba(np.eye(4)) - truths).mean() < np.abs(uncorrected - truths).mean() / 2


def test_both_hamming_codings_agree():
    X, Y = logistic_data(800)
    noise = IFN([0.1, 0.2, 0.3, 0.0], [0.3, 0.1, 0.0, 0.2])
    given = noise.corrupt(Y, 0)
    general, closed = (NCOC(noise=noise, coding=c, random_state=0).fit(X, given) for c in ("general", "ifn"))
    np.testing.assert_allclose(general.predict_proba(X), closed.predict_proba(X), atol=1e-3)


def test_a_loss_of_ones_own():
    (X, Y), noise = grouped_data(3000), STSN(GROUPS, [0.8, 0.2, 0.2])
    loss, given = MatrixLoss(noise.label_space(), f1_matrix(noise.label_space())), noise.corrupt(Y, 0)
    assert f1_score(Y, NCOC(loss, noise=None, tag_groups=GROUPS).fit(X, given).predict(X)) < 0.85
    for learner in (NCOC(loss, noise=noise), NoisyClassifier(loss, noise=noise)):
        assert f1_score(Y, learner.fit(X, given).predict(X)) > 0.85
        assert not hasattr(learner, "predict_proba")
    assert not hasattr(CCMN("ranking"), "predict_proba")


def test_unknown_cells_are_not_taken_for_zeros(learner):
    X, Y = logistic_data(3000, n_tags=3)
    given = np.where(np.random.default_rng(1).random(Y.shape) < 0.6, np.nan, Y)
    predicted = learner.set_params(noise=None).fit(X, given).predict(X)
    assert predicted.mean() == pytest.approx(Y.mean(), abs=0.04)
    taken_for_zeros = learner.fit(X, np.nan_to_num(given)).predict(X)
    assert hamming_loss(Y, predicted) < 0.1 < hamming_loss(Y, taken_for_zeros)


def test_verified_cells_overrule_given_ones(learner):
    X, Y = logistic_data(1500, n_tags=3)
    given, verified = Y.copy(), np.full(Y.shape, np.nan)
    given[:, 0], verified[:, 0] = 1 - Y[:, 0], Y[:, 0]
    predicted = learner.set_params(noise=IFN(0.02, 0.02)).fit(X, given, verified).predict(X)
    unverified = learner.fit(X, given).predict(X)
    assert hamming_loss(Y[:, :1], predicted[:, :1]) < 0.15 < hamming_loss(Y[:, :1], unverified[:, :1])


def test_constant_tags_get_constant_predictions(learner):
    X, Y = logistic_data(1000, n_tags=2)
    Y = np.column_stack([Y, np.zeros(1000), np.ones(1000)])
    predicted = learner.fit(X, Y).predict(X)
    assert (predicted[:, 2:] == [0, 1]).all()
    commonest = np.broadcast_to(Y.mean(axis=0) > 0.5, Y.shape)
    assert hamming_loss(Y, predicted) < 0.06 < hamming_loss(Y, commonest)


def test_weights_act_as_repeated_rows(learner):
    X, Y = logistic_data(300, n_tags=3)
    given, weights = NOISE.corrupt(Y, 0), np.arange(300) % 3
    learner.set_params(noise=NOISE)
    weighted = clone(learner).fit(X, given, sample_weight=weights).decision_function(X)
    repeated = learner.fit(X.repeat(weights, axis=0), given.repeat(weights, axis=0)).decision_function(X)
    np.testing.assert_allclose(weighted, repeated, atol=0.01)
    assert np.abs(learner.fit(X, given).decision_function(X) - repeated).max() > 0.01


def test_the_callers_arrays_are_not_changed(learner):
    X, Y = logistic_data(300, n_tags=3)
    arrays = [X.astype(np.float32), Y.astype(np.uint8), np.where(X[:, :3] > 1, Y, np.nan), np.ones(300)]
    before = [array.copy() for array in arrays]
    learner.fit(*arrays).predict(arrays[0])
    for array, original in zip(arrays, before, strict=True):
        np.testing.assert_array_equal(array, original)


@pytest.mark.parametrize(
    ("learner", "limit"), [(NoisyClassifier(), 0.01), (NoisyClassifier("f1"), 0.01), (NCOC(), 0.02)], ids=str
)
def test_a_hundred_tags_work_as_ten_do(learner, limit):
    X, Y = logistic_data(600, n_tags=100, sharpness=20, n_features=4)
    Y *= np.arange(100) % 10 == 0
    noise = IFN(0.002, 0.5)
    given = noise.corrupt(Y, 0)
    corrected, ignoring = (
        hamming_loss(Y, clone(learner).set_params(noise=model, random_state=0).fit(X, given).predict(X))
        for model in (noise, None)
    )
    assert corrected < limit < ignoring


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_ncoc_is_not_drowned_by_the_variance_of_a_hundred_tags(loss):
    X, Y = logistic_data(600, n_tags=100, sharpness=20, n_features=4)
    Y *= (X[:, :1] > 0.5) & (np.arange(100) % 10 == 0)
    noise = IFN(0.002, 0.1)
    predicted = NCOC(loss, noise=noise).fit(X, noise.corrupt(Y, 0)).predict(X)
    drowned = np.zeros_like(Y)  # a fit that learns nothing predicts no tag
    assert hamming_loss(Y, predicted) < 0.01 < hamming_loss(Y, drowned)


def test_names_carry_through_and_columns_are_matched_by_name():
    X, Y = logistic_data(500, n_tags=2, n_features=3)
    frame, tags = (
        pd.DataFrame(X, columns=["u", "v", "w"]),
        [[t for t, on in zip("ab", row, strict=True) if on] for row in Y],
    )
    classifier = NoisyClassifier(random_state=0).fit(frame, tags)
    assert classifier.tags_ == ["a", "b"]
    shuffled = frame[["w", "u", "v"]]
    by_name, by_position = (
        np.mean([mine == true for mine, true in zip(classifier.predict_tags(rows), tags, strict=True)])
        for rows in (shuffled, shuffled.set_axis(frame.columns, axis=1))
    )
    assert by_name > 0.8 > by_position


def test_conflicts_in_a_group_can_be_treated_as_unknown():
    X, Y = grouped_data(1000)
    given = Y.copy()
    given[[4, 9]] = 1
    with pytest.raises(ValueError, match=r"more than one active tag.*rows 4, 9"):
        NCEFP(noise=STSN(GROUPS, 0.01)).fit(X, given)
    learner = NCEFP(noise=STSN(GROUPS, 0.01), on_conflict="unknown", random_state=0)
    assert f1_score(Y, learner.fit(X, given).predict(X)) > 0.88
    found, blanked = learner.predict_proba(X), given.astype(float)
    blanked[np.ix_([4, 9], GROUPS[0] + GROUPS[2])] = np.nan
    as_unknown, as_zeros = (
        learner.fit(X, labels).predict_proba(X) for labels in (blanked, np.nan_to_num(blanked))
    )
    assert np.abs(found - as_unknown).max() < 1e-3 < np.abs(found - as_zeros).max()


@pytest.mark.parametrize(
    ("loss", "noise", "expected"),
    [
        ("hamming", None, "ncplug"),
        ("hamming", NOISE, "forward"),
        ("f1", IFN(0.01, 0.05), "ncoc"),
        ("f1", IFN(0.3, 0.3), "forward"),
    ],
)
def test_noisy_classifier_says_what_it_chose(loss, noise, expected):
    classifier = NoisyClassifier(loss, noise=noise).fit(*logistic_data(300))
    assert classifier.learner_ == expected
    assert classifier.reason_ in classifier.summary()


def test_the_forward_learner_finds_out_that_rows_are_never_empty():
    rng = np.random.default_rng(0)
    Y = np.eye(6, dtype=int)[rng.integers(6, size=3000)]
    X, noise = Y + rng.normal(size=Y.shape), IFN(0.05, 0.3)
    learner = ForwardClassifier("f1", noise=noise).fit(X, noise.corrupt(Y, 0))
    blocks = learner.noise_.blocks
    if_independent = F1().decode_independent(blocks, group_states(blocks, learner.predict_proba(X)))
    assert learner.predict(X).any(axis=1).mean() > 0.99 > if_independent.any(axis=1).mean()


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "an infinite value")])
def test_features_must_be_finite(storage, value, word):
    X, Y = logistic_data(50)
    X[7, 2] = value
    with pytest.raises(ValueError, match=f"{word} in row 7, column 2"):
        NoisyClassifier().fit(storage(X), Y)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (NCPLUG(noise=STSN(GROUPS, 0.1)), "only with independent flipping"),
        (CCMN(noise="stsn", tag_groups=GROUPS), "only with independent flipping"),
        (CCMN("f1"), "'hamming' or 'ranking'"),
        (NCOC("f1", coding="ifn"), "Hamming loss only"),
        (NCOC(noise=0.1), "noise must be"),
        (NCOC(noise=IFN([0.1] * 4, 0)), "4 tags"),
        (NCOC(noise=NOISE, false_positive=0), "only where the noise is estimated"),
        (NCOC(cpe=LinearCPE(-1)), "ridge"),
        (NCOC(device="cuda:99"), "CUDA"),
    ],
)
def test_bad_settings_name_their_cause(learner, message):
    with pytest.raises(ValueError, match=message):
        learner.fit(*grouped_data(100))


def test_mediamill_17_under_heavy_switching(data_dir):
    X, X_test, Y, Y_test, groups = mediamill_17(data_dir)
    noise = STSN(groups, 0.6)
    given = noise.corrupt(Y, 0)
    for learner in (NCOC("f1", noise=noise, random_state=0), NCEFP(noise=noise, random_state=0)):
        assert f1_score(Y_test, learner.fit(X, given).predict(X_test)) >= 0.79
    assert f1_score(Y_test, NCOC("f1", noise=None, random_state=0).fit(X, given).predict(X_test)) < 0.79
    corrected, ignoring = (
        NCOC(noise=model, random_state=0).fit(X, given).predict(X_test) for model in (noise, None)
    )
    assert hamming_loss(Y_test, corrected) <= hamming_loss(Y_test, ignoring) / 2
