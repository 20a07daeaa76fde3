"""Tags, classes and votes offer the same, take the same samples, and hear the same sources."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from noisyml import IFN, Estimate, Votes, estimate_noise
from noisyml.estimation.sources import combine
from noisyml.estimation.sources.base import Clue, Source
from noisyml.labels import as_labels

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
    assert f"{estimate.errors.upper:,.0f} of the {estimate.n_labels:,} labels" in estimate.headline()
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


def test_a_sample_of_suspects_measures_the_errors_only_with_its_weights(case):
    doubt = np.abs(case.estimate().labels.values - case.proba).max(axis=1)
    inclusion, held = np.where(doubt > 0.5, 0.5, 0.1), {"weighted": 0, "as if random": 0}
    for seed in range(3):
        checked = np.flatnonzero(np.random.default_rng(seed).random(N_ROWS) < inclusion)
        _, lower, upper = case.estimate(checked, verified_sampling=inclusion).errors
        held["weighted"] += lower <= case.n_wrong <= upper < lower + 0.7 * case.n_wrong
        wrong = (case.given != case.true[case.rows])[np.isin(case.rows, checked)]
        n_found = wrong.any(axis=1).sum() if case.model == "classes" else wrong.sum()
        held["as if random"] += lower <= n_found * N_ROWS / len(checked) <= upper
        assert lower >= n_found
    assert held == {"weighted": 3, "as if random": 0}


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
