import numpy as np
import pytest
import scipy.sparse as sp
import torch
from rich.console import Console
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

from noisyml import CCMN, IFN, NCEFP, NCOC, NCPLUG, NoisyClassifier, estimate_noise
from noisyml.cpe import MLP, NetworkCPE, show_progress
from tests.simulation import logistic_data

NOISE = IFN(0.3, 0.0)
QUICK = {"learning_rate": 0.02, "max_epochs": 15}


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
def test_the_mlp_learns_what_no_line_can(storage):
    X = np.random.default_rng(0).normal(size=(1500, 2))
    Y = (X[:, :1] * X[:, 1:] > 0).astype(int)
    state = torch.get_rng_state()
    fits = [NoisyClassifier(noise=NOISE, cpe=MLP((32,), **QUICK), random_state=0) for _ in range(2)]
    first, second = (fit.fit(storage(X), NOISE.corrupt(Y, 0)).predict_proba(storage(X)) for fit in fits)
    assert np.mean((first > 0.5) == Y) > 0.9
    assert (
        np.mean(NoisyClassifier(noise=NOISE, cpe="linear").fit(X, NOISE.corrupt(Y, 0)).predict(X) == Y) < 0.9
    )
    np.testing.assert_array_equal(first, second)
    assert torch.equal(state, torch.get_rng_state())


def test_early_stopping_keeps_the_mlp_from_memorising():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(400, 50)), rng.integers(2, size=(400, 3))
    assert np.mean(NCPLUG(noise=None, cpe="mlp", random_state=0).fit(X, Y).predict(X) == Y) < 0.8
    never_stopped = MLPClassifier(256, learning_rate_init=0.01, random_state=0).fit(X, Y)
    assert np.mean(never_stopped.predict(X) == Y) > 0.8


@pytest.mark.parametrize("learner", [NoisyClassifier, NCEFP])
def test_an_image_network_is_copied_and_given_a_head(learner):
    rng = np.random.default_rng(0)
    Y = rng.integers(2, size=(700, 2))
    images = (np.repeat(Y, 8, axis=1) + 0.3 * rng.normal(size=(700, 16))).reshape(700, 1, 4, 4)
    network = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU())
    before = network[0].weight.clone()
    classifier = learner(noise=NOISE, cpe=NetworkCPE(network, **QUICK), random_state=0).fit(
        images, NOISE.corrupt(Y, 0)
    )
    assert np.mean(classifier.predict(images) == Y) > 0.9 > np.mean(NOISE.corrupt(Y, 0) == Y)
    assert torch.equal(network[0].weight, before)


@pytest.mark.parametrize(
    "cpe",
    [
        MLP((16,), dropout=0, **QUICK),
        NetworkCPE(nn.LazyLinear, **QUICK),
        make_pipeline(StandardScaler(), LogisticRegression()),
        RandomForestClassifier(10, min_samples_leaf=10),
        KNeighborsClassifier(30),
    ],
    ids=lambda cpe: type(cpe).__name__,
)
def test_any_source_of_probabilities_estimates_the_noise(cpe):
    X, Y = logistic_data(2500, n_tags=3, n_features=3)
    noise = estimate_noise(X, IFN(0.1, 0.3).corrupt(Y, 0), cpe=cpe, cv=3, random_state=0).noise
    np.testing.assert_allclose(noise.false_positive, 0.1, atol=0.05)
    np.testing.assert_allclose(noise.false_negative, 0.3, atol=0.08)


def test_probabilities_that_ignore_the_features_estimate_the_noise_only_after_a_second_look():
    X, Y = logistic_data(2500, n_tags=3, n_features=3)
    given = IFN(0.1, 0.3).corrupt(Y, 0)
    blind = estimate_noise(None, given, proba=np.full(Y.shape, 0.4))
    assert not np.allclose(blind.noise.false_negative, 0.3, atol=0.08)
    mended = estimate_noise(X, given, cpe=DummyClassifier(), cv=3, random_state=0)
    np.testing.assert_allclose(mended.noise.false_negative, 0.3, atol=0.08)


@pytest.mark.parametrize("learner", [NoisyClassifier(), NCOC("f1"), NCEFP()], ids=str)
def test_a_scikit_learn_classifier_trains_on_soft_targets(learner):
    X, Y = logistic_data(2000, n_tags=2)
    learner.set_params(noise=NOISE, cpe=LogisticRegression()).fit(X, NOISE.corrupt(Y, 0))
    uncorrected = NCPLUG(noise=None, cpe=LogisticRegression()).fit(X, NOISE.corrupt(Y, 0))
    assert np.mean(learner.predict(X) == Y) > max(0.85, np.mean(uncorrected.predict(X) == Y))
    assert learner.learner_ != "forward"


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (NCPLUG(cpe=LinearSVC()), "no predict_proba"),
        (NCOC("f1", noise=NOISE, cpe=KNeighborsClassifier()), "no sample_weight"),
        (CCMN(noise=NOISE, cpe=LogisticRegression()), "needs cpe='linear'"),
        (NCPLUG(cpe=nn.Linear(3, 2)), r"does not accept rows of shape \(8,\)"),
        (NCPLUG(cpe="tree"), "'tree'"),
    ],
)
def test_an_unfit_cpe_is_refused(learner, message):
    with pytest.raises(ValueError, match=message):
        learner.fit(*logistic_data(100))


def test_progress_is_shown_only_on_request(capsys):
    NoisyClassifier().fit(*logistic_data(200))
    assert capsys.readouterr().err == ""
    with show_progress(Console(stderr=True)):
        NoisyClassifier().fit(*logistic_data(200))
    assert "Estimating the noise" in capsys.readouterr().err
