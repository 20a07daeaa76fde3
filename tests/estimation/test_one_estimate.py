"""Tags, classes and votes offer the same, take the same samples, and hear the same sources."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from noisyml import IFN, Estimate, Votes, estimate_noise
from noisyml.estimation.answers import Answers
from noisyml.estimation.sources import combine
from noisyml.estimation.sources.base import Clue, Source
from noisyml.estimation.verified.measuring import Measured
from noisyml.labels import as_labels
from noisyml.labels.plan import Inclusion, sample_of

KINDS = ["tags", "votes", "classes", "votes for classes"]
N_ROWS, NAMES = 900, ["ant", "bee", "cow"]


@dataclass
class Case:
    Y: object
    proba: np.ndarray
    true: np.ndarray  # rows × tags
    given: np.ndarray  # the labels among which errors are counted, × tags
    rows: np.ndarray  # the row of each of those
    model: str

    def estimate(self, checked=None, **options):
        verified = None
        if checked is not None:
            verified = pd.DataFrame(self.true, columns=NAMES).where(
                pd.Series(np.isin(range(N_ROWS), checked)), axis=0
            )
        return estimate_noise(None, self.Y, self.model, proba=self.proba, Y_verified=verified, **options)

    @property
    def n_wrong(self):
        wrong = self.given != self.true[self.rows]
        return wrong.any(axis=1).sum() if self.model == "classes" else wrong.sum()


@cache
def case_of(kind):
    """Close calls, which every annotator shares in part, and slips."""
    rng = np.random.default_rng(0)
    logits, rows = (
        2.5 * rng.normal(size=(N_ROWS, 3)),
        np.repeat(np.arange(N_ROWS), 3 if "votes" in kind else 1),
    )
    seen = (logits + rng.normal(size=logits.shape))[rows] + rng.normal(size=(len(rows), 3))
    features = 0.6 * (logits + 1.5 * rng.normal(size=logits.shape))
    if "classes" in kind:
        said = np.where(rng.random(len(rows)) < 0.1, rng.integers(3, size=len(rows)), seen.argmax(axis=1))
        true, given, proba = np.eye(3)[logits.argmax(axis=1)], np.eye(3)[said], softmax(features, axis=1)
    else:
        true, given, proba = 1.0 * (logits > 0), IFN(0.03, 0.1).corrupt(seen > 0, 0), expit(features)
    Y = pd.DataFrame(given, columns=NAMES)
    if "votes" in kind:
        Y = Votes(rows, np.tile(["ann", "bo", "cy"], N_ROWS), Y)
    if kind == "votes for classes":  # the class with most votes; of three that differ, the first
        first, second, third = said.reshape(-1, 3).T
        given, rows = np.eye(3)[np.where(second == third, second, first)], np.arange(N_ROWS)
    return Case(Y, 0.03 + 0.91 * proba, true, given, rows, "classes" if "classes" in kind else "ifn")


@pytest.fixture(params=KINDS)
def case(request):
    return case_of(request.param)


def test_every_kind_offers_the_same(case):
    estimate = case.estimate()
    assert isinstance(estimate, Estimate)
    assert list(estimate.tags) == NAMES
    assert estimate.posterior.shape == estimate.proba.shape == estimate.labels.shape == (N_ROWS, 3)
    assert estimate.n_labels == (N_ROWS if case.model == "classes" else case.given.size)
    assert estimate.errors.lower <= case.n_wrong <= estimate.errors.upper
    assert estimate.errors.upper == estimate.n_labels
    assert f"of the {estimate.n_labels:,} labels" in estimate.headline()
    assert "there is no upper end" in estimate.headline()
    assert f"about {estimate.rows_to_check:,} random rows" in estimate.headline()
    assert all(note.split()[0] in estimate.summary() for note in estimate.notes())
    assert set(estimate.rates["target"]) == set(NAMES)
    assert {"lower", "upper"} <= set(estimate.mix_ups)
    assert estimate.tag_groups == []
    assert not estimate.looks_clean
    if isinstance(case.Y, Votes):
        assert estimate.annotators["n_rows"].tolist() == [N_ROWS] * 3
    else:
        assert estimate.annotators is None


def test_disagreements_are_counted_against_the_classifier(case):
    estimate = case.estimate()
    given = estimate.labels.values
    by_class, by_tag = case.proba.argmax(axis=1) != given.argmax(axis=1), (case.proba > 0.5) != given
    assert estimate.disagreements == (by_class if case.model == "classes" else by_tag).sum()


def test_groups_are_named_for_labels_and_for_votes():
    for kind in ("classes", "votes for classes"):
        estimate = estimate_noise(None, case_of(kind).Y, "auto", [["cow", "ant"]], proba=case_of(kind).proba)
        assert estimate.tag_groups == [["cow", "ant"]]


def test_checking_every_row_counts_the_errors(case):
    estimate = case.estimate(np.arange(N_ROWS))
    assert estimate.errors == (case.n_wrong,) * 3
    assert estimate.rows_to_check == 0
    np.testing.assert_array_equal(estimate.posterior, case.true)


def suspects_of(case, estimate):
    """Each row's probability of being checked."""
    return np.where(np.abs(estimate.labels.values - case.proba).max(axis=1) > 0.5, 0.5, 0.1)


def test_a_weighted_sample_measures_the_errors(case):
    blind = case.estimate()
    inclusion = suspects_of(case, blind)
    checked = np.flatnonzero(np.random.default_rng(0).random(N_ROWS) < inclusion)
    estimate = case.estimate(checked, verified_sampling=inclusion)
    assert estimate.errors.estimate == pytest.approx(case.n_wrong, rel=0.25)
    assert np.ptp(estimate.errors[1:]) < np.ptp(blind.errors[1:])
    assert f"measured on {len(checked)} verified rows" in estimate.headline()
    assert set(estimate.rates["evidence"]) == {"verified"}


def test_the_measured_interval_holds_only_with_the_weights(case):
    """The model is a poor one, which takes every label to be nearly right."""
    blind, held = case.estimate(), {"weighted": [], "as if random": []}
    labels, inclusion = blind.labels, suspects_of(case, blind)
    counts_votes = isinstance(case.Y, Votes) and not blind.is_one_class
    counted = Answers(*case.Y.counts()) if counts_votes else Answers.of(labels)
    for seed in range(200):
        drawn = np.random.default_rng(seed).random(N_ROWS) < inclusion
        verified = as_labels(np.where(drawn[:, None], case.true, np.nan))
        for name, sampling in zip(held, (Inclusion(inclusion), "random"), strict=True):
            measured = Measured(
                counted, 0.02 + 0.96 * labels.values, sample_of(verified, sampling, labels.known)
            )
            lower, upper = (
                measured.wrong_classes(labels) if blind.is_one_class else measured.errors
            ).interval(0.95)
            held[name].append(lower <= case.n_wrong / blind.n_labels <= upper)
    assert 0.93 <= np.mean(held["weighted"]) < 1
    assert np.mean(held["as if random"]) < 0.5


@pytest.mark.parametrize("kind", ["tags", "classes"])
def test_fixes_lower_the_count_by_what_was_fixed(kind):
    case, checked = case_of(kind), np.arange(200)
    estimate, fixed = case.estimate(checked), case.given.astype(float)
    fixed[checked] = case.true[checked]
    after = estimate.after_fixes(as_labels(pd.DataFrame(fixed, columns=NAMES)))
    n_left = Case(None, None, case.true, fixed, case.rows, case.model).n_wrong
    assert after.errors == pytest.approx(np.array(estimate.errors) - (case.n_wrong - n_left))
    pd.testing.assert_frame_equal(after.rates, estimate.rates)


def loss_on_unchecked_rows(case, estimate):
    return np.square(estimate.posterior - case.true)[200:].mean()


@pytest.mark.parametrize("checked", [None, np.arange(200)], ids=["at face value", "weighed by a sample"])
def test_a_new_source_is_heard_by_every_kind(case, checked, monkeypatch):
    hint = 2 * case.true - 1 + 0.5 * np.random.default_rng(1).normal(size=case.true.shape)

    class SecondOpinion(Source):
        def log_odds(self, rows):
            return 8 * hint[rows] * (checked is None)

        def clues(self, rows):
            return [Clue(hint[rows], "second opinion")]

    without = loss_on_unchecked_rows(case, case.estimate(checked))
    monkeypatch.setattr(combine, "SOURCES", (*combine.SOURCES, SecondOpinion))
    assert loss_on_unchecked_rows(case, case.estimate(checked)) < 0.6 * without
