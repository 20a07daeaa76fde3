"""Groups of similar tags that are found in the data."""

import shlex

import numpy as np
import pandas as pd
import pytest

import noisyml
from noisyml import IFN, STSN, NoisyClassifier, Votes, estimate_noise
from noisyml.cli import main
from noisyml.evaluation import hamming_loss
from noisyml.workflows.options import groups

GROUPS = [[0, 1], [2, 3, 4]]


def task(n_rows=4000, seed=0):
    """Two groups, of which a row has at most one tag each, and a tag of its own."""
    rng = np.random.default_rng(seed)
    first, second = (
        np.eye(3, dtype=int)[rng.integers(3, size=n_rows)],
        np.eye(4, dtype=int)[rng.integers(4, size=n_rows)],
    )
    true = np.column_stack([first[:, :2], second[:, :3], rng.random(n_rows) < 0.3])
    return 4 * true + rng.normal(size=true.shape), true


def switched(true, seed=0):
    given = STSN([*GROUPS, [5]], [0.25, 0.25, 0]).corrupt(true, seed)
    given[:, 5] = IFN(0.0, 0.3).corrupt(true, seed)[:, 5]
    return given


def found(X, Y, **options):
    return estimate_noise(X, Y, "auto", "auto", cpe="linear", random_state=0, **options)


def test_groups_get_a_sigma_and_other_tags_keep_two_rates():
    X, true = task()
    estimate = found(X, switched(true))
    assert estimate.tag_groups == GROUPS
    assert estimate.rates["parameter"].tolist() == ["sigma", "sigma", "false_positive", "false_negative"]
    np.testing.assert_allclose(estimate.rates["estimate"], [0.25, 0.25, 0, 0.3], atol=0.04)
    assert (len(estimate.group_links), estimate.group_links["chance"].min() > 0.95) == (4, True)
    assert found(X, true).tag_groups == found(X, IFN(0.0, 0.3).corrupt(true, 0)).tag_groups == []


def test_a_mix_up_that_runs_one_way_or_comes_with_misses_is_no_group():
    X, true = task()
    one_way = true.copy()
    one_way[(true[:, 0] == 1) & (np.arange(len(true)) % 4 == 0), :2] = 0, 1
    estimate = found(X, one_way)
    assert (estimate.tag_groups, estimate.mix_ups[["tag", "given_as"]].to_numpy().tolist()) == ([], [[0, 1]])
    estimate = found(X, IFN(0.0, 0.2).corrupt(switched(true), 1))
    assert (estimate.tag_groups, len(estimate.mix_ups) >= 2) == ([], True)


@pytest.mark.parametrize(
    ("shares", "n_groups"), [((0.25,) * 4, 4), ((0.5,) * 4, 0), ((0.25, 0.5, 0.5, 0.5), 0)]
)
def test_tags_that_look_alike_are_a_group_only_if_several_pairs_share_a_rate(shares, n_groups):
    rng = np.random.default_rng(0)
    pair = rng.integers(4, size=4000)
    Y = np.eye(8, dtype=int)[2 * pair + (rng.random(4000) < np.array(shares)[pair])]
    assert len(found(4 * np.eye(4)[pair] + rng.normal(size=(4000, 4)), Y).tag_groups) == n_groups


def test_a_learner_and_votes_use_found_groups_even_where_two_tags_meet():
    X, true = task()
    given = switched(true)
    given[:5, :2] = 1
    model = NoisyClassifier(tag_groups="auto", cpe="linear", random_state=0).fit(X, given)
    X_test, test = task(seed=1)
    ignoring = NoisyClassifier(noise=None, cpe="linear").fit(X, given)
    assert model.estimate_.tag_groups == GROUPS
    assert hamming_loss(test, model.predict(X_test)) < 0.7 * hamming_loss(test, ignoring.predict(X_test))
    assert found(X, Votes(np.arange(len(X)), np.arange(len(X)) % 3, given)).tag_groups == GROUPS


def test_an_audit_prints_its_groups_as_a_value_that_reads_back(tmp_path, capsys):
    X, true = task()
    names = ["cat, big", "it's", "a;b", "d", 'e "f"', "g"]
    table = pd.DataFrame(switched(true), columns=names).assign(
        **{f"x{at}": own for at, own in enumerate(X.T)}
    )
    result = noisyml.audit(table, labels=names, cpe="linear", out=tmp_path / "out")
    assert result.estimate.tag_groups == [names[:2], names[2:5]]
    table.to_csv(tmp_path / "data.csv", index=False)
    assert (
        main(["audit", str(tmp_path / "data.csv"), "--labels", "[!x]*", "--out", str(tmp_path / "out")]) == 0
    )
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("  --groups"))
    assert groups(shlex.split(line)[1]) == result.estimate.tag_groups
    assert noisyml.audit(table, labels=names, noise="ifn", cpe="linear").estimate.tag_groups == []
