"""Votes of rules and of LLMs, which are no crowd."""

import numpy as np
import pytest

from benchmarks import machine_sets
from noisyml import Votes, estimate_noise
from noisyml.data import make_rule_votes, make_votes
from noisyml.estimation.annotators.copies import answer_codes, without_copies
from noisyml.estimation.annotators.design import design_of
from noisyml.labels.classes import as_classes


def panel(answers):
    """Every source votes on every row."""
    n_rows = len(answers[0])
    return Votes(
        np.tile(range(n_rows), len(answers)), np.repeat(range(len(answers)), n_rows), np.vstack(answers)
    )


def biased_panel(seed, n_rows=1200):
    """Five sources with their own thresholds, of which three share their misreadings."""
    rng = np.random.default_rng(seed)
    score, shared = rng.normal(size=(2, n_rows))
    readings = score + 0.5 * rng.normal(size=(5, n_rows)) + np.outer([1, 1, 1, 0, 0], shared)
    answers = readings > np.array([1.4, 1.0, -0.2, -1.0, -0.8])[:, None]
    return (score + 2 * rng.normal(size=n_rows))[:, None], score > 0, panel(np.eye(2, dtype=int)[1 * answers])


def over_majority(X, true, votes):
    given, found = as_classes(votes).given, estimate_noise(X, votes, "classes", cpe="linear", random_state=0)
    voted = given >= 0
    return (found.posterior.argmax(axis=1) != true)[voted].sum() / (given != true)[voted].sum()


@pytest.mark.parametrize("has_features", [True, False])
@pytest.mark.parametrize(
    "make", [biased_panel, lambda seed: make_rule_votes(1200, seed)], ids=["llms", "rules"]
)
def test_the_consensus_does_not_lose_to_the_majority(make, has_features):
    for X, true, votes in map(make, range(2)):
        assert over_majority(X if has_features else None, true, votes) <= 1.05


def test_the_model_of_a_crowd_alone_does(monkeypatch):
    monkeypatch.setattr("noisyml.estimation.classes.likelihood.held", lambda facts, *others: facts)
    tasks = [biased_panel(0), make_rule_votes(1200, 0)]
    assert max(over_majority(None, true, votes) for _, true, votes in tasks) > 1.2


def test_only_rules_and_panels_are_held():
    people = (make_votes(300, n_annotators=size, votes_per_row=5, random_state=0)[2] for size in (20, 5))
    kinds = *people, biased_panel(0)[2], make_rule_votes(300, 0)[2]
    found = [design_of(votes.rows, votes.annotator_codes, answer_codes(votes)) for votes in kinds]
    assert found == [(0, 0, 0), (1, 0, 0), (1, 0, 1), (1, 1, 0)]


@pytest.mark.parametrize("model", ["ifn", "classes"])
def test_a_copy_of_a_source_adds_nothing(model):
    X, _, votes = biased_panel(0, 500)
    answers = np.split(votes.Y.values, 5)
    with pytest.warns(UserWarning, match="The votes of 5, 6 repeat another source's"):
        copied = estimate_noise(X, panel([*answers, answers[0], answers[0]]), model, random_state=0)
    plain = estimate_noise(X, votes, model, random_state=0)
    assert ((copied.posterior > 0.5) != (plain.posterior > 0.5)).mean() < 0.02
    assert (copied.labels.values != plain.labels.values).mean() > 0.1
    assert len(copied.annotators) == 5


def test_two_annotators_who_are_both_right_are_no_copies():
    true = np.random.default_rng(0).integers(2, size=(500, 1))
    votes = panel([true, true, true ^ (np.arange(500)[:, None] % 5 == 0)])
    assert without_copies(votes) is votes


def test_annotators_cannot_all_be_worse_than_the_typical_vote(data_dir):
    """If they could, this draw would swap the two classes."""
    task = machine_sets.load(data_dir, "babe-13", 1)
    posterior = estimate_noise(task.X, task.Y, "classes", random_state=1).posterior
    assert task.wrong(task.fixed(posterior)).sum() < task.wrong(task.given).sum()
