"""What analyze_votes promises, on generated votes. A tag's feature stands in for its out-of-fold logit."""

import datetime
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import spearmanr

from benchmarks import crowds
from noisyml.data.crowd import make_votes
from noisyml.estimation.annotators import analyze_votes, feature_targets, fit, lapses, reading, witnesses
from noisyml.estimation.annotators.calibration import TEMPER
from noisyml.estimation.annotators.rates import RATES
from noisyml.labels import as_labels
from noisyml.labels.votes import Votes
from noisyml.storage.decoding import Decoder
from noisyml.storage.encoding import Encoder


@pytest.fixture(scope="module")
def crowd():
    X, Y, votes = make_votes(1200, 4, n_annotators=30, random_state=0)
    return X, Y, votes, analyze_votes(votes, X)


def n_wrong(labels, Y):
    return (labels.values != Y).sum()


def with_answers(votes, given):
    return Votes(votes.rows, votes.annotators, given, len(votes))


def real_rates(votes, Y, by):
    """The three rates, for each value of ``by``, which broadcasts to votes × tags."""
    given, true = votes.Y.values, Y[votes.rows]
    by = np.broadcast_to(by, given.shape).ravel()
    cells = [np.ones_like(true), 1 - true, true]
    return [
        np.bincount(by, ((given != true) * part).ravel()) / np.bincount(by, part.ravel()) for part in cells
    ]


def holds(table, rates):
    pairs = zip(RATES, rates, strict=True)
    return np.array(
        [(table[f"{name}_lower"] <= real) & (real <= table[f"{name}_upper"]) for name, real in pairs]
    )


def verify(Y, rows):
    return as_labels(np.where(np.isin(np.arange(len(Y)), rows)[:, None], Y, np.nan))


def test_the_consensus_beats_the_majority_and_more_steps_change_nothing(crowd):
    X, Y, votes, found = crowd
    assert n_wrong(found.consensus, Y) < 0.8 * n_wrong(votes.majority(), Y)
    assert np.array_equal(analyze_votes(votes, X, max_steps=5000).posterior, found.posterior)
    early = analyze_votes(votes, X, max_steps=3)
    assert np.square(found.posterior - Y).sum() <= np.square(early.posterior - Y).sum()


def test_the_posterior_expects_about_as_many_errors_as_the_consensus_makes(crowd):
    _, Y, _, found = crowd
    doubt = np.minimum(found.posterior, 1 - found.posterior)
    untempered = expit(logit(doubt) / TEMPER).sum()  # these votes share no error that the model cannot see
    assert untempered == pytest.approx(n_wrong(found.consensus, Y), rel=0.15)
    assert doubt.sum() > n_wrong(found.consensus, Y)


def test_knowing_who_gave_a_lone_vote_helps():
    X, Y, votes = make_votes(1500, 3, n_annotators=6, votes_per_row=1, hard_share=0, random_state=0)
    sloppy = (votes.annotators[:, None] < 2) & (np.random.default_rng(0).random(Y.shape) < 0.7)
    votes = with_answers(votes, np.where(sloppy, 1 - votes.Y.values, votes.Y.values))
    nameless = analyze_votes(Votes(votes.rows, np.zeros(1500), votes.Y), X)
    assert n_wrong(analyze_votes(votes, X).consensus, Y) < 0.85 * n_wrong(nameless.consensus, Y)


@pytest.mark.parametrize(("votes_per_row", "most_changed"), [(1, 0.01), (2, 0)])
def test_votes_without_errors_are_left_alone(votes_per_row, most_changed):
    X, Y, votes = make_votes(1000, 3, votes_per_row=votes_per_row, random_state=0)
    assert n_wrong(analyze_votes(with_answers(votes, Y[votes.rows]), X).consensus, Y) <= most_changed * Y.size


def test_a_vote_that_misses_all_other_tags_counts_for_less(monkeypatch):
    X, Y, votes = make_votes(1000, 8, votes_per_row=2, hard_share=0, random_state=0)
    votes = with_answers(votes, votes.Y.values * (np.random.default_rng(0).random((2000, 1)) > 0.3))
    found = analyze_votes(votes, X)
    monkeypatch.setattr(lapses, "MOST_LAPSES", 0)
    assert n_wrong(found.consensus, Y) < 0.95 * n_wrong(analyze_votes(votes, X).consensus, Y)


def test_rows_where_everyone_guesses_are_left_to_the_prior(monkeypatch):
    _, Y, votes = make_votes(1000, n_annotators=30, random_state=7)
    found = analyze_votes(votes)
    assert n_wrong(found.consensus, Y) < n_wrong(votes.majority(), Y)
    for module in (fit, reading):
        monkeypatch.setattr(module, "guessed_rows", lambda votes, *_: np.zeros(len(votes)))
    assert n_wrong(found.consensus, Y) < 0.97 * n_wrong(analyze_votes(votes).consensus, Y)


def let_drift(monkeypatch):
    monkeypatch.setattr(fit, "RISE_PULL", 0)
    monkeypatch.setattr(fit, "TOLERANCE", 1e-5)  # the drift is along a flat valley
    monkeypatch.setattr("noisyml.estimation.annotators.analysis.held", lambda facts, *_: facts)


@pytest.mark.parametrize("has_features", [False, True])
def test_lone_votes_from_batches_with_more_tags_are_not_overruled(has_features, monkeypatch):
    who, rng = np.arange(3000) % 60, np.random.default_rng(0)
    Y = rng.random((3000, 2)) < np.where(who < 15, 0.5, 0.05)[:, None]
    votes, useless = Votes(np.arange(3000), who, Y), rng.normal(-1.6, 0.1, Y.shape) if has_features else None
    found = analyze_votes(votes, useless)
    assert abs(found.targets.mean() - Y.mean()) < 0.02
    assert n_wrong(found.consensus, Y) < 0.1 * Y.sum()
    let_drift(monkeypatch)
    assert n_wrong(analyze_votes(votes, useless).consensus, Y) > 0.5 * Y.sum()


@pytest.mark.parametrize("votes_per_row", [1, 2])
def test_the_range_holds_for_a_tag_that_is_missed_more_often_than_given(votes_per_row, monkeypatch):
    X, Y, votes = make_votes(3000, 2, votes_per_row=votes_per_row, hard_share=0, random_state=0)
    votes = with_answers(votes, Y[votes.rows] * (np.random.default_rng(0).random(votes.Y.shape) > 0.7))
    X = X if votes_per_row == 1 else None  # one witness or the other
    real, tags = real_rates(votes, Y, np.arange(2)), analyze_votes(votes, X).tags
    assert holds(tags, real).all()
    assert (tags["error_rate_upper"] < 2.2 * real[0]).all()
    monkeypatch.setattr(witnesses, "MOST_MISSED", 0)
    assert not holds(analyze_votes(votes, X).tags, real)[0].all()


def test_targets_lie_between_the_posterior_and_the_majority_until_rows_are_verified(crowd):
    X, Y, votes, found = crowd
    overruled = found.consensus.values != votes.majority().values
    assert abs(found.targets - votes.majority().values).max() <= 0.5
    assert abs(found.targets - votes.majority().values)[overruled].min() >= 0.25
    checked = analyze_votes(votes, X, verified=verify(Y, np.arange(400)))
    assert np.array_equal(checked.targets[:400], Y[:400])
    assert abs(checked.targets - checked.posterior).max() < 0.12


def test_pairs_of_votes_without_features_do_not_drift_to_anyone_said_so(data_dir, monkeypatch):
    real = crowds.draw(data_dir, "medical-relations", 0, 2)  # workers got batches with different frequencies
    votes = Votes(real.rows, real.annotators, real.votes)
    majority = n_wrong(votes.majority(), real.reference)
    assert n_wrong(analyze_votes(votes).consensus, real.reference) < 1.02 * majority
    let_drift(monkeypatch)
    assert n_wrong(analyze_votes(votes).consensus, real.reference) > 1.5 * majority


def test_the_ranges_hold_with_shared_hard_rows_and_counting_against_the_consensus_does_not(crowd):
    _, Y, votes, found = crowd
    table, who = found.annotators, votes.annotator_codes[:, None]
    real = real_rates(votes, Y, who)
    assert (holds(table, real).mean(axis=1) >= 0.9).all()
    assert (table["error_rate_upper"] == 1).all()
    assert table["error_rate_lower"].median() > 0.5 * np.median(real[0])
    assert spearmanr(table["error_rate"], real[0]).statistic > 0.8
    assert holds(found.tags, real_rates(votes, Y, np.arange(4))).all()
    differ = (votes.Y.values[::3] != votes.Y.values[1::3]).mean(axis=0)  # between two votes on a row
    assert found.tags["error_rate_upper"].to_numpy() == pytest.approx(differ, abs=0.06)

    naive = real_rates(votes, votes.majority().values, who)[0]
    margin = 1.96 * np.sqrt(naive * (1 - naive) / (4 * table["n_rows"]))
    assert (abs(naive - real[0]) <= margin).mean() < 0.7


def test_an_annotator_with_two_bad_votes_is_not_judged_on_them(crowd):
    X, Y, votes, _ = crowd
    given = np.vstack([votes.Y.values, 1 - Y[:2]])
    found = analyze_votes(Votes([*votes.rows, 0, 1], [*votes.annotators, "new", "new"], given), X)
    new = found.annotators.iloc[-1]
    assert (new["annotator"], new["n_rows"]) == ("new", 2)
    assert new["error_rate"] < 0.5 < new["error_rate_upper"]
    assert found.flagged.empty


def test_constant_and_random_annotators_are_flagged_and_nobody_else(crowd):
    X, _, votes, clean = crowd
    given = votes.Y.values.copy()
    given[votes.annotators == 0], given[votes.annotators == 1] = 0, [1, 0, 0, 0]
    given[votes.annotators == 2] = np.random.default_rng(0).random(given.shape)[votes.annotators == 2] < 0.3
    flagged = analyze_votes(with_answers(votes, given), X).flagged.set_index("annotator").sort_index()
    assert flagged["same_answer"].to_dict() == {0: True, 1: True, 2: False}
    assert flagged["no_better_than_chance"].all()
    assert clean.flagged.empty


def test_the_pair_that_people_swap_comes_first_and_has_the_least_agreement():
    X, _, votes = make_votes(600, 4, hard_share=0, random_state=0)
    given = pd.DataFrame(votes.Y.values, columns=list("abcd"))
    swapped = np.random.default_rng(0).random(len(given)) < 0.25
    given.loc[swapped, ["b", "d"]] = given.loc[swapped, ["d", "b"]].to_numpy()
    found = analyze_votes(with_answers(votes, given), X)
    first = found.confused_pairs.iloc[0]
    assert (first["tag"], first["other_tag"]) == ("b", "d")
    assert first["n_swaps"] > 2 * first["by_chance"]
    assert set(found.tags.nsmallest(2, "agreement")["tag"]) == {"b", "d"}


def test_a_vote_on_the_listed_rows_removes_more_errors_than_one_on_the_last():
    X, Y, votes = make_votes(1500, 3, votes_per_row=2, hard_share=0, random_state=0)
    first = Votes(votes.rows[::2], votes.annotators[::2], votes.Y.values[::2])
    before = analyze_votes(first, X)
    fixed = (before.consensus.values != Y).sum(axis=1) - (analyze_votes(votes, X).consensus.values != Y).sum(
        axis=1
    )
    order = before.rows_to_vote_on
    assert fixed[order[:500]].sum() > 0.6 * fixed.sum() > 0


def test_verified_rows_reveal_an_error_that_everyone_shares():
    X, Y, votes = make_votes(1500, 2, hard_share=0, random_state=0)
    Y = Y | (X > 0.3)  # the crowd draws both tags too narrowly
    real, rows = real_rates(votes, Y, np.arange(2)), np.arange(300)
    blind = analyze_votes(votes, X)
    found = analyze_votes(votes, X, verified=verify(Y, rows), inclusion=0.2)
    assert np.array_equal(found.posterior[rows], Y[rows])
    assert not found.vote_gain[rows].any()
    assert n_wrong(found.consensus, Y) < 0.6 * n_wrong(blind.consensus.take(slice(300, None)), Y[300:])
    assert found.tags["measured"].all()
    assert holds(found.tags, real).all()
    assert found.tags["false_negative"].to_numpy() == pytest.approx(real[2], abs=0.04)
    assert (blind.tags["false_negative"] < real[2] - 0.1).all()
    assert not analyze_votes(votes, X, verified=verify(Y, rows)).tags["measured"].any()


def test_rows_drawn_with_unequal_probabilities_are_weighed(crowd):
    X, Y, votes, _ = crowd
    # Rows that the whole crowd misread are drawn more. No model can correct for that, as it could for splits.
    is_misread = np.arange(len(Y)) % 10 == 0
    Y, inclusion = Y ^ is_misread[:, None], np.where(is_misread, 0.8, 0.15)
    verified = verify(Y, np.flatnonzero(np.random.default_rng(0).random(len(Y)) < inclusion))
    real = real_rates(votes, Y, np.arange(4))
    assert holds(analyze_votes(votes, X, verified=verified, inclusion=inclusion).tags, real).all()
    assert not holds(analyze_votes(votes, X, verified=verified, inclusion=1).tags, real)[0].any()


def test_a_group_gets_one_tag_per_row_and_gains_from_it():
    rng = np.random.default_rng(0)
    classes, rows = rng.integers(4, size=500), np.repeat(np.arange(500), 2)
    said = np.where(rng.random(1000) < 0.35, rng.integers(4, size=1000), classes[rows])
    Y, votes = np.eye(4, dtype=np.uint8)[classes], Votes(rows, [0, 1] * 500, np.eye(4)[said])
    logits = Y + rng.normal(size=Y.shape)
    found = analyze_votes(votes, logits, tag_groups=[[0, 1, 2, 3]])
    assert found.posterior.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert (found.consensus.values.sum(axis=1) == 1).all()
    assert n_wrong(found.consensus, Y) < n_wrong(analyze_votes(votes, logits).consensus, Y)
    with pytest.raises(ValueError, match="several tags of the group"):
        analyze_votes(votes, verified=verify(np.ones_like(Y), [3]), tag_groups=[[0, 1]])


def test_cells_without_an_answer_are_unknown_and_not_trained_on():
    votes = Votes([2, 0, 0], ["a", "b", "a"], [[1, np.nan, np.nan], [1, 0, np.nan], [0, 0, np.nan]], 4)
    answered = [[1, 1, 0], [0, 0, 0], [1, 0, 0], [0, 0, 0]]
    targets, weights = feature_targets(votes)
    found = analyze_votes(votes)
    assert targets[0].tolist() == [0.5, 0, 0]
    assert weights.tolist() == found.weights.tolist() == found.consensus.known.tolist() == answered
    assert found.annotators[["annotator", "n_rows"]].to_numpy().tolist() == [["a", 2], ["b", 1]]
    assert found.tags.loc[2, ["error_rate_lower", "error_rate_upper"]].tolist() == [0, 1]
    assert np.isfinite(found.targets).all()
    with_features = analyze_votes(votes, np.full((4, 3), np.inf))
    assert with_features.consensus.known.tolist() == [[True, True, False]] * 4
    assert with_features.weights.tolist() == answered


def test_an_annotator_who_skips_every_tag_is_not_judged():
    found = analyze_votes(Votes([0, 1, 0], ["a", "a", "b"], [[1, 0], [0, 1], [np.nan, np.nan]]))
    assert found.annotators.loc[1, ["error_rate_lower", "error_rate_upper"]].tolist() == [0, 1]
    assert found.consensus.values.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("given", [[[0]], [[1]], [[1, 1]], [[0, 0]] * 30, [[1, 0]] * 30])
def test_votes_that_never_vary_are_the_consensus(given):
    found = analyze_votes(Votes(range(len(given)), ["only"] * len(given), given))
    assert found.consensus.values.tolist() == given
    assert found.annotators.notna().all(axis=None)


def test_the_order_of_the_votes_does_not_matter(crowd):
    X, _, votes, found = crowd
    order = np.random.default_rng(0).permutation(len(votes.rows))
    shuffled = analyze_votes(Votes(votes.rows[order], votes.annotators[order], votes.Y.take(order)), X)
    assert shuffled.posterior == pytest.approx(found.posterior, abs=0.01)
    rates = [each.annotators.set_index("annotator")["error_rate"].to_dict() for each in (shuffled, found)]
    assert rates[0] == pytest.approx(rates[1], abs=0.001)


def test_an_analysis_is_stored_whole_whatever_the_ids():
    ids = [7, "7", ("team", np.int64(2)), 2.5, datetime.date(2020, 1, 2), 2**70]
    _, _, votes = make_votes(40, 3, n_annotators=6, random_state=0)
    found = analyze_votes(Votes(votes.rows, [ids[who] for who in votes.annotators], votes.Y))
    assert set(found.annotators["annotator"]) == {7, "7", ("team", 2), 2.5, "2020-01-02", 2**70}
    encoder = Encoder()
    loaded = Decoder(encoder.arrays).value(json.loads(json.dumps(encoder.value(found))))
    for table in ("annotators", "tags", "confused_pairs"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(found, table))
    assert np.array_equal(loaded.targets, found.targets)
    assert np.array_equal(loaded.consensus.values, found.consensus.values)


def test_memory_does_not_grow_with_rows_times_annotators(crowd):
    n_rows = 20_000  # and as many annotators: a byte for each pair would take 400 MB
    votes = Votes(np.arange(n_rows), np.arange(n_rows), np.random.default_rng(0).random((n_rows, 2)) < 0.3)
    tracemalloc.start()
    analyze_votes(votes, max_steps=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"logits": np.zeros((3, 2))}, "logits has the shape"),
        ({"logits": [[0, 0], [0, np.nan]]}, "NaN at row 1"),
        ({"verified": as_labels([[1, 0]])}, "verified has the shape"),
        ({"verified": as_labels([[1, 0]] * 2), "inclusion": [1, 0]}, "Row 1 is verified"),
        ({"verified": as_labels([[1, 0]] * 2), "inclusion": [1] * 3}, "one for each of 2 rows"),
        ({"level": 95}, "level must be between"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        analyze_votes(Votes([0, 1], ["a", "a"], [[1, 0], [0, 1]]), **arguments)


def test_the_generator_makes_people_err_on_the_same_rows():
    def together(hard_share):
        _, Y, votes = make_votes(3000, votes_per_row=2, hard_share=hard_share, random_state=0)
        errors = (votes.Y.values != Y[votes.rows]).sum(axis=1)
        return np.corrcoef(errors[::2], errors[1::2])[0, 1]

    assert together(0.2) > 0.25 > 0.1 > together(0)
    with pytest.raises(ValueError, match="votes_per_row"):
        make_votes(10, n_annotators=2)
