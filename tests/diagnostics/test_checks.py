import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from scipy import stats

from noisyml import IFN, estimate_noise
from noisyml.diagnostics import check_assumptions, independence
from noisyml.diagnostics.checks import N_FAMILIES, _adjust
from tests.diagnostics.simulated import clean_data, first_rows


@pytest.fixture(scope="module")
def data():
    return clean_data(600, 4, np.random.default_rng(0))


def checks(data, Y, X=None, **options):
    _, q, true = data
    estimate = estimate_noise(None, Y, proba=0.1 + 0.6 * q, Y_verified=true, **options)
    return check_assumptions(estimate, Y, X=X).set_index("check")


def flip(true, chance, seed=0):
    return true ^ (np.random.default_rng(seed).random(true.shape) < chance)


@pytest.mark.parametrize("rates", [(0.02, 0.1), (0.1, 0.3)])
def test_false_alarms_stay_within_the_level(data, rates):
    X, q, true = (part[:250] for part in data)
    estimate = estimate_noise(None, true, proba=q)
    p_values, unadjusted = [], []
    for seed in range(80):
        Y = IFN(*rates).corrupt(true, random_state=seed)
        p_values.append(check_assumptions(estimate, Y, X=X, Y_verified=true, alpha=0.2)["p_value"].min())
        # The rival tests each pair of a tag and a feature, and pays nothing for their number.
        unadjusted.append(stats.pearsonr((true != Y)[:, :, None] * 1.0, X[:, None], axis=0).pvalue.min())
    for level in (0.05, 0.2):
        ours, rival = (np.array([p_values, unadjusted]) <= level).sum(axis=1)
        assert ours <= stats.binom.ppf(0.95, 80, level) < rival
    assert np.isfinite(p_values).all()


def test_errors_on_hard_rows_are_found_without_features(data):
    _, q, true = data
    chance = 0.03 + 1.2 * q * (1 - q)
    assert checks(data, flip(true, chance)).loc["feature dependence", "status"] == "warning"
    assert checks(data, flip(true, chance.mean())).loc["feature dependence", "status"] == "passed"


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_errors_that_follow_a_feature_name_their_tag(data, container):
    X, _, true = data
    chance = np.full(true.shape, 0.15)
    chance[:, 2] = np.where(X[:, 5] > 0, 0.4, 0.02)
    table = checks(data, flip(true, chance), container(X))
    assert table.loc["feature dependence", "targets"] == (2,)
    assert table.loc["errors together", "status"] == "passed"
    assert (
        checks(data, flip(true, chance.mean(axis=0)), container(X)).loc["feature dependence", "status"]
        == "passed"
    )


def test_two_tags_that_go_wrong_together_are_named(data):
    true = data[2]
    Y = flip(true, 0.1)
    apart = Y.copy()
    apart[::7, 1], apart[1::7, 3] = 1 - true[::7, 1], 1 - true[1::7, 3]
    assert checks(data, apart).loc["errors together", "status"] == "passed"
    Y[::7, [1, 3]] = 1 - true[::7, [1, 3]]
    assert checks(data, Y).loc["errors together", "targets"] == (1, 3)


def test_careless_rows_are_found_where_no_pair_stands_out():
    data = clean_data(300, 30, np.random.default_rng(1))
    chance = np.where(np.arange(300) % 3 == 0, 0.15, 0.07)[:, None]
    assert "pile up" in checks(data, flip(data[2], chance)).loc["errors together", "finding"]
    assert checks(data, flip(data[2], chance.mean())).loc["errors together", "status"] == "passed"


def test_p_values_match_other_implementations():
    rng = np.random.default_rng(2)
    wrong, covariates = rng.random((2, 200)) < 0.3, rng.normal(size=(200, 3))
    strata = [independence.Stratum(block, 0, np.arange(200), wrong[block]) for block in (0, 1)]
    fisher = stats.fisher_exact(stats.contingency.crosstab(*wrong).count, alternative="greater").pvalue
    assert independence.pair_tests(strata, 200) == ({(0, 1): pytest.approx(fisher)}, 1)
    p_values = rng.random(6) ** 4 / 50
    holm = sm.stats.multipletests([*p_values, 1, 1], method="holm")[1]
    adjusted = _adjust(dict(enumerate(p_values)), 8)
    assert [p for p, _ in adjusted] == pytest.approx([N_FAMILIES * holm[name] for _, name in adjusted])
    r_squared = sm.OLS(wrong[0] * 1.0, sm.add_constant(covariates)).fit().rsquared
    assert independence._score_test(strata[:1], covariates) == pytest.approx(
        stats.chi2.sf(200 * r_squared, 3)
    )


def test_tests_do_not_run_without_random_verified_rows(audit):
    selected = estimate_noise(
        None,
        audit.Y,
        proba=audit.estimate.proba,
        Y_verified=first_rows(audit.true, 300),
        verified_sampling="selected",
    )
    for estimate, reason in ((audit.estimate, "only verified rows"), (selected, "picked for looking wrong")):
        table = check_assumptions(estimate, audit.Y, X=audit.X)[:2]
        assert (table["status"] == "not run").all()
        assert table["finding"].str.contains(reason).all()
        assert table["p_value"].isna().all()
    assert (
        check_assumptions(selected, audit.Y, Y_verified=first_rows(audit.true, 500))["p_value"][:2]
        .notna()
        .all()
    )


def test_a_group_that_goes_missing_is_outside_switching_noise(data):
    true = data[2].copy()
    true[:, 1] &= 1 - true[:, 0]
    Y = true.copy()
    Y[:50, :2] = 0
    table = checks((None, data[1], true), Y, model="stsn", tag_groups=[[0, 1]])
    assert f"rules out {true[:50, :2].sum()} " in table.loc["impossible errors", "finding"]
    free = checks((None, data[1], true), Y, model="group", tag_groups=[[0, 1]])
    assert free.loc["impossible errors", "status"] == "passed"


def test_tags_without_anchors_and_nearly_random_tags(data):
    _, q, true = data
    table = checks(data, flip(true, np.array([0.1, 0.45, 0.1, 0.1])))
    assert table.loc["near singularity", "targets"] == (1,)
    assert table.loc["anchors", "status"] == "passed"
    Y = np.column_stack([true[:, :3], np.zeros(600, dtype=int)])
    table = check_assumptions(estimate_noise(None, Y, proba=q * [1, 1, 1, 0]), Y).set_index("check")
    assert table.loc["anchors", "targets"] == (3,)
    assert table.loc["near singularity", "status"] == "passed"


def test_among_very_many_tags_pairs_are_sought_where_the_errors_are():
    rng, rows = np.random.default_rng(0), np.arange(200)
    strata = [independence.Stratum(block, 0, rows, rows == block % 200) for block in range(900)]
    shared = rng.random(200) < 0.1
    strata += [independence.Stratum(block, 0, rows, shared) for block in (900, 901)]
    tests, n_pairs = independence.pair_tests(strata, 200)
    assert min(tests, key=tests.get) == (900, 901)
    assert n_pairs <= independence.MOST_PAIRED**2 / 2
