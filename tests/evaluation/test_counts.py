import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score, precision_recall_fscore_support

from noisyml import IFN, Votes, estimate_noise, plan_review
from noisyml.evaluation import corrected_score, corrected_scorer, tag_scores

NOISE, SCORES = IFN(0.1, 0.3), ["precision", "recall", "f1"]


def draw(n_rows, seed):
    """True labels, predictions, and labels with close calls: they err where the predictions do."""
    rng = np.random.default_rng(seed)
    margin = rng.normal(size=(n_rows, 3)) - [0, 0.7, 1.3]
    seen = margin + rng.normal(size=margin.shape) / 2
    return [(part > 0).astype(np.uint8) for part in (margin, seen, seen + rng.normal(size=seen.shape) / 3)]


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_clean_labels_give_scikit_learn_s_scores(average):
    true, predicted, _ = (np.column_stack([part, np.zeros(300, int)]) for part in draw(300, 0))
    weights = np.random.default_rng(0).random(300)
    expected = f1_score(true, predicted, average=average, sample_weight=weights, zero_division=0)
    loss = f"{average}_f1"
    assert 1 - corrected_score(true, predicted, None, loss, sample_weight=weights) == pytest.approx(expected)
    always = DummyClassifier(strategy="constant", constant=[1] * 3).fit(true, true[:, :3])
    assert corrected_scorer(None, loss)(always, true, true[:, :3]) == pytest.approx(
        f1_score(true[:, :3], np.ones((300, 3)), average=average) - 1
    )


def test_each_tag_gets_scikit_learn_s_scores_and_wilson_s_interval():
    true, predicted, _ = draw(200, 0)
    table = tag_scores(true, predicted)
    assert table[SCORES].T.to_numpy() == pytest.approx(
        np.array(precision_recall_fscore_support(true, predicted)[:3])
    )
    wilson = binomtest(int((true & predicted)[:, 2].sum()), int(true[:, 2].sum())).proportion_ci(
        method="wilson"
    )
    assert table.loc[2, ["recall_lower", "recall_upper"]].tolist() == pytest.approx(list(wilson), abs=1e-3)


def test_a_count_below_zero_does_not_narrow_the_interval():
    given, predicted = [[1]] * 70 + [[0]] * 30 + [[1]] * 5 + [[0]] * 95, [[1]] * 100 + [[0]] * 100
    scores = tag_scores(given, predicted, NOISE).loc[0]  # fewer false tags than the rate would give
    assert scores["recall"] == 1
    assert scores["recall_lower"] < 0.95


def test_unknown_cells_are_left_out_and_votes_count_once_a_row():
    true, predicted, _ = draw(400, 0)
    given = NOISE.corrupt(true, 0)
    expected = tag_scores(given[100:], predicted[100:], NOISE)[SCORES].to_numpy()
    gaps = np.where(np.arange(400)[:, None] < 100, np.nan, given)
    rows = np.r_[100:400, 100:200]
    for labels in (gaps, Votes(rows, np.arange(400), given[rows])):
        assert tag_scores(labels, predicted, NOISE)[SCORES].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("case", ["slips", "verified", "planned"])
def test_intervals_hold_where_the_given_labels_mislead(case):
    population, guesses, _ = draw(200_000, 1000)
    truth = np.array(precision_recall_fscore_support(population, guesses)[:3])
    averages = {f"{kind}_f1": 1 - f1_score(population, guesses, average=kind) for kind in ("macro", "micro")}
    holds, tags_hold, rival_holds = [], [], []
    for seed in range(20 if case == "planned" else 60):
        true, predicted, given = draw(1500, seed)
        given, options = (NOISE.corrupt(true, seed), {"noise": NOISE}) if case == "slips" else (given, {})
        if case != "slips":
            rows, options["Y_verified"] = np.arange(300), np.full(true.shape, np.nan)
            if case == "planned":
                proba = np.clip(predicted + np.random.default_rng(seed).normal(size=true.shape) / 9, 0.1, 0.9)
                plan = plan_review(estimate_noise(None, given, proba=proba), given, random_state=seed)
                rows, options["verified_sampling"] = plan.rows[:300], plan
            options["Y_verified"][rows] = true[rows]
        for loss, value in averages.items():
            for found, settings in ((holds, options), (rival_holds, {})):
                lower, upper = corrected_score(given, predicted, loss=loss, **settings).conf_int()
                found.append(lower <= value <= upper)
        table = tag_scores(given, predicted, **options)
        lower, upper = (
            table[[f"{name}_{end}" for name in SCORES]].T.to_numpy() for end in ("lower", "upper")
        )
        tags_hold.append((lower <= truth) & (truth <= upper))
        assert np.median(upper - lower) < 0.3
    assert np.mean(holds) >= 0.9
    assert np.mean(tags_hold) >= 0.92
    assert np.mean(rival_holds) < 0.5
