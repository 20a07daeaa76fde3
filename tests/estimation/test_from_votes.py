"""Votes through the public functions."""

import datetime

import numpy as np
import pandas as pd
import pytest

from noisyml import (
    CCMN,
    NCEFP,
    NCOC,
    NCPLUG,
    ForwardClassifier,
    NoisyClassifier,
    Votes,
    estimate_noise,
    find_label_errors,
    load,
    plan_review,
    save,
)
from noisyml.data.crowd import make_votes
from noisyml.evaluation import corrected_score

IDS = [7, "7", ("team", 2), 2.5, datetime.date(2020, 1, 2), "<b>Zoë</b>"]
TAGS = ["a", "b", "c"]


@pytest.fixture(scope="module")
def crowd():
    """Named rows with 0 to 3 votes, skipped tags, and ids of many types."""
    rng = np.random.default_rng(0)
    X, Y, votes = make_votes(400, 3, n_annotators=len(IDS), hard_share=0.1, random_state=0)
    kept = (rng.random(len(votes.rows)) < 0.8) & (votes.rows < 390)
    given = pd.DataFrame(
        np.where(rng.random(votes.Y.shape) < 0.1, np.nan, votes.Y.values)[kept], columns=TAGS
    )
    who, names = [IDS[at] for at in votes.annotators[kept]], [f"row {at}" for at in range(400)]
    return X, Y, Votes(votes.rows[kept], who, given, index=names)


def checked(Y, rows):
    return np.where(np.isin(np.arange(len(Y)), rows)[:, None], Y, np.nan)


@pytest.mark.parametrize("learner", [NoisyClassifier, NCPLUG, NCOC, NCEFP, CCMN, ForwardClassifier])
def test_a_learner_trains_on_votes_and_is_saved_with_its_annotators(crowd, learner, tmp_path):
    X, Y, votes = crowd
    fitted = learner(cv=2, random_state=0).fit(X, votes)
    save(fitted, tmp_path / "model.npz", rows=True)
    loaded = load(tmp_path / "model.npz")
    assert np.mean(loaded.predict(X) != Y) < 0.8 * Y.mean()
    assert list(loaded.tags_) == TAGS
    pd.testing.assert_frame_equal(loaded.estimate_.annotators, fitted.estimate_.annotators)


@pytest.mark.parametrize("sampling", ["random", "selected", "planned"])
def test_verified_rows_measure_the_errors_unless_they_were_selected(crowd, sampling):
    _, Y, votes = crowd
    rows, n_wrong = np.arange(0, 400, 3), ((votes.Y.values != Y[votes.rows]) & votes.Y.known).sum()
    if sampling == "planned":
        sampling = plan_review(estimate_noise(None, votes), votes, 130, random_state=0)
        rows = sampling.rows[:130]
    estimate = estimate_noise(None, votes, Y_verified=checked(Y, rows), verified_sampling=sampling)
    assert np.array_equal(estimate.posterior[rows], Y[rows])
    assert estimate.errors.lower < n_wrong < estimate.errors.upper
    expected = np.nan if sampling == "selected" else n_wrong
    assert estimate.errors.estimate == pytest.approx(expected, rel=0.25, nan_ok=True)


def test_measuring_needs_a_sample(crowd):
    with pytest.raises(ValueError, match="needs Y_verified"):
        estimate_noise(None, crowd[2], method="verified")


def test_rows_of_weight_zero_count_for_nothing(crowd):
    _, Y, votes = crowd
    weights = 1.0 * (np.arange(400) >= 100)
    flipped = np.where((votes.rows < 100)[:, None], 1 - votes.Y.to_array(), votes.Y.to_array())
    spoilt = Votes(votes.rows, votes.annotators, pd.DataFrame(flipped, columns=TAGS), index=votes.index)
    wrong = checked(np.where(weights[:, None] > 0, Y, 1 - Y), np.arange(50, 200))
    first = estimate_noise(None, votes, sample_weight=weights, Y_verified=checked(Y, np.arange(50, 200)))
    second = estimate_noise(None, spoilt, sample_weight=weights, Y_verified=wrong)
    pd.testing.assert_frame_equal(first.annotators, second.annotators)
    assert first.votes.consensus.index.equals(votes.index)


def test_a_row_without_a_vote_is_not_flagged_or_scored(crowd):
    X, Y, votes = crowd
    estimate = estimate_noise(X, votes, cv=2, random_state=0)
    errors = find_label_errors(X, votes, estimate=estimate)
    assert len(errors) > 0
    assert not errors["row"].isin([*votes.index[390:], *range(390, 400)]).any()
    assert set(estimate.votes.rows_to_vote_on[:40]) & set(range(390, 400))
    other = np.vstack([Y[:390], 1 - Y[390:]])
    assert corrected_score(votes, Y, estimate) == corrected_score(votes, other, estimate)


def test_a_learner_obeys_tag_groups():
    rng = np.random.default_rng(0)
    classes, rows = rng.integers(3, size=300), np.repeat(np.arange(300), 2)
    said = np.where(rng.random(600) < 0.3, rng.integers(3, size=600), classes[rows])
    X, votes = 3 * np.eye(3)[classes] + rng.normal(size=(300, 3)), Votes(rows, [0, 1] * 300, np.eye(3)[said])
    fitted = NoisyClassifier(tag_groups=[[0, 1, 2]], cv=2, random_state=0).fit(X, votes)
    assert fitted.estimate_.votes.targets.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert fitted.predict(X).sum(axis=1).max() == 1
    assert np.mean(fitted.predict(X).argmax(axis=1) == classes) > 0.9
