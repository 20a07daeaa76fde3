import subprocess
import sys

import numpy as np
import pytest
from scipy.special import rel_entr

from noisyml import CCN, IFN, STSN, GroupNoise
from noisyml.diagnostics import regret_bound
from noisyml.diagnostics.bounds import published_norms as norms
from noisyml.losses import LowRankLoss, MatrixLoss
from tests.diagnostics.dense import GROUPS, KINDS, factors, formulas, random_model

LEARNERS = [("ncoc", "hamming"), ("ncoc", "f1"), ("ncefp", "f1")]


def terms(bound):
    return bound.surrogate_term, bound.noise_term, bound.sharp_noise_term


def dense_terms(algorithm, loss, true, estimated, regret=0.0):
    A, B, _ = factors(loss, true.label_space())
    return formulas(algorithm, true.matrix(), estimated.matrix(), A, B, true.n_tags, regret)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("algorithm", "loss"), LEARNERS)
def test_terms_match_the_dense_formulas(kind, algorithm, loss):
    rng = np.random.default_rng(0)
    for _ in range(5):
        true, estimated = random_model(kind, rng), random_model(kind, rng)
        bound = regret_bound(algorithm, true, estimated, loss=loss, surrogate_regret=0.01)
        assert terms(bound) == pytest.approx(dense_terms(algorithm, loss, true, estimated, 0.01))
        assert bound.total == bound.surrogate_term + bound.noise_term
        assert bound.sharp_total == bound.surrogate_term + bound.sharp_noise_term
        assert (bound.noise_term_exact, bound.sharp_term_exact) == (True, True)
        A, B, t = factors(loss, true.label_space())
        assert bound.loss_range == pytest.approx(np.ptp(A.T @ B + t))


def test_theorem_4_by_hand():
    bound = regret_bound(
        "ncplug", IFN([0.1, 0.2], [0.3, 0]), IFN([0.13, 0.2], [0.2, 0]), surrogate_regret=0.02
    )
    assert bound.surrogate_term == pytest.approx(0.2 / 0.67 / np.sqrt(2))
    assert bound.noise_term == pytest.approx((0.07 + abs(0.1 * 0.8 - 0.13 * 0.7)) / (0.6 * 0.67))
    assert bound.sharp_noise_term == pytest.approx(0.13 / 0.6 / 2)
    assert bound.sharp_total == pytest.approx(0.2 / 0.6 / np.sqrt(2) + 0.13 / 0.6 / 2)
    assert not bound.vacuous


@pytest.mark.parametrize("algorithm", ["ncplug", "ncefp", "ncoc"])
def test_true_rates_leave_only_the_surrogate_term(algorithm):
    noise = IFN([0.1] * 3000, 0.3)
    assert regret_bound(algorithm, noise).total == 0
    bound = regret_bound(algorithm, noise, surrogate_regret=0.01)
    assert bound.total == bound.sharp_total == bound.surrogate_term > 0


def test_sharp_term_is_nearly_reached():
    q, a, b, a_hat, b_hat = 0.549, 0.1, 0.3, 0.13, 0.27
    believed = (a + (1 - a - b) * q - a_hat) / (1 - a_hat - b_hat)
    regret = (2 * q - 1) * (believed < 0.5)
    sharp = regret_bound("ncplug", IFN(a, b), IFN(a_hat, b_hat)).sharp_total
    assert (regret, sharp) == pytest.approx((0.098, 0.1))


def bernoulli_regret(p, fitted):
    return (rel_entr(p, fitted) + rel_entr(1 - p, 1 - fitted)).sum(axis=1).mean()


def simulate(algorithm, loss, true, estimated, rng):
    """The exact regret and surrogate regret of an imperfect fit, on a law with three values of x."""
    sets = true.label_space()
    A, B, t = factors(loss, sets)
    eta = rng.dirichlet(np.full(len(sets), rng.choice([0.05, 1])), 3)
    given, slip = eta @ true.matrix(), rng.choice([0, 1e-4, 0.01, 0.2])
    fitted = (1 - slip) * given + slip * rng.dirichlet(np.ones(len(sets)), 3)
    targets = np.linalg.inv(estimated.matrix()) @ A.T
    scaled = (targets - targets.min()) / np.ptp(targets)
    if algorithm == "ncefp":
        laws = [(law @ scaled[:, 1:]).reshape(3, true.n_tags, -1) / true.n_tags for law in (given, fitted)]
        laws = [np.dstack([law, np.maximum(1 - law.sum(axis=2), 0)]) for law in laws]
        empty = [np.clip(law @ scaled[:, :1], 1e-15, 1 - 1e-15) for law in (given, fitted)]
        surrogate = rel_entr(*laws).sum() / 3 + bernoulli_regret(*empty)
    else:
        columns = sets if algorithm == "ncplug" else scaled
        surrogate = bernoulli_regret(*(np.clip(law @ columns, 1e-15, 1 - 1e-15) for law in (given, fitted)))
    risks = eta @ (A.T @ B + t)
    chosen = (fitted @ targets @ B + t).argmin(axis=1)
    return (risks[np.arange(3), chosen] - risks.min(axis=1)).mean(), max(surrogate, 0)


def test_bounds_hold_in_every_simulated_trial():
    rng = np.random.default_rng(1)
    cases = [("ifn", "ncplug", "hamming")] * 3 + [(kind, *learner) for kind in KINDS for learner in LEARNERS]
    shares, n_beyond = [], np.zeros(2)
    for kind, algorithm, loss in cases * 40:
        true = random_model(kind, rng)
        estimated = true if rng.random() < 0.2 else random_model(kind, rng)
        regret, surrogate = simulate(algorithm, loss, true, estimated, rng)
        bound = regret_bound(algorithm, true, estimated, loss=loss, surrogate_regret=surrogate)
        assert regret <= min(bound.total, bound.sharp_total) + 1e-9
        shares.append(regret / max(bound.sharp_total, 1e-9))
        n_beyond += regret > np.array([bound.surrogate_term, bound.sharp_noise_term]) + 1e-9
    assert len(shares) == 600
    assert n_beyond.all()  # neither term alone is a bound
    assert max(shares) > 0.2  # the trials do come near the bound


@pytest.mark.parametrize("kind", ["ifn", "stsn", "group"])
def test_formulas_for_large_spaces_are_upper_bounds(kind, monkeypatch):
    monkeypatch.setattr(norms, "DENSE_CELLS", 0)
    rng = np.random.default_rng(2)
    for _ in range(30):
        true, estimated = random_model(kind, rng), random_model(kind, rng)
        _, noise, sharp = dense_terms("ncefp", "f1", true, estimated)
        bound = regret_bound("ncefp", true, estimated)
        assert bound.noise_term_exact == (kind == "stsn")
        assert bound.noise_term == pytest.approx(noise) if kind == "stsn" else bound.noise_term >= noise
        assert bound.sharp_noise_term >= sharp - 1e-12
        assert not bound.sharp_term_exact


def test_many_groups_come_close_to_trying_every_subset(monkeypatch):
    rng = np.random.default_rng(3)
    groups = np.arange(28).reshape(14, 2).tolist()
    for _ in range(20):
        sigma = rng.uniform(0.05, 0.35, 14)
        models = STSN(groups, sigma), STSN(groups, sigma + rng.uniform(-0.05, 0.05, 14))
        listed = regret_bound("ncoc", *models).noise_term
        with monkeypatch.context() as patch:
            patch.setattr(norms, "MAX_LISTED_GROUPS", 0)
            bound = regret_bound("ncoc", *models)
        assert (
            listed * (1 - 1e-9)
            <= bound.noise_term
            <= listed * (1 + (1e-9 if bound.noise_term_exact else 0.1))
        )


def test_f1_term_under_switching_does_not_grow_with_the_groups():
    def sharp(n_groups):
        groups = np.arange(3 * n_groups).reshape(-1, 3).tolist()
        return regret_bound("ncefp", STSN(groups, 0.3), STSN(groups, 0.33))

    assert sharp(2).sharp_term_exact
    assert sharp(100).sharp_noise_term == pytest.approx(sharp(2).sharp_noise_term)
    assert (sharp(100).vacuous, sharp(100).sharp_vacuous) == (True, False)


def test_hamming_term_under_ifn_at_100_tags():
    bound = regret_bound("ncoc", IFN(0.1, 0.3), IFN([0.13] * 100, 0.28))
    assert bound.sharp_noise_term == pytest.approx(2 * 0.03 / 0.59)
    assert (bound.vacuous, bound.noise_term_exact) == (True, False)


def test_custom_loss_over_some_of_the_label_sets():
    rng = np.random.default_rng(4)
    true, estimated = random_model("ifn", rng), random_model("ifn", rng)
    listed = [6, 0, 3, 5]
    costs = rng.uniform(0, 5, (4, 4))
    bound = regret_bound(
        "ncoc", true, estimated, loss=MatrixLoss(true.label_space()[listed], costs), surrogate_regret=0.1
    )
    A = np.eye(8)[listed]
    surrogate, noise, _ = formulas("ncoc", true.matrix(), estimated.matrix(), A, costs, 3, 0.1)
    errors = (true.matrix() @ np.linalg.inv(estimated.matrix()) - np.eye(8)) @ A.T @ costs
    assert terms(bound) == pytest.approx((surrogate, noise, np.ptp(errors[listed], axis=1).max()))
    assert bound.loss_range == pytest.approx(np.ptp(costs))


def test_custom_loss_gives_scalar_rates_their_number_of_tags():
    sets = IFN([0] * 3, 0).label_space()
    own = regret_bound(
        "ncoc", IFN(0.1, 0.2), IFN(0.15, 0.2), loss=LowRankLoss(sets, *factors("hamming", sets))
    )
    assert terms(own) == pytest.approx(terms(regret_bound("ncoc", IFN([0.1] * 3, 0.2), IFN(0.15, 0.2))))


def test_models_are_matched_whatever_their_order_or_class():
    true, estimated = STSN(GROUPS, [0.1, 0.2, 0.3]), STSN(GROUPS, [0.15, 0.1, 0.3])
    expected = terms(regret_bound("ncefp", true, estimated, surrogate_regret=0.1))
    for same in (
        STSN([[2], [5, 1, 4], [0, 3]], [0.3, 0.2, 0.1]),
        GroupNoise(GROUPS, [block.matrix for block in true.blocks]),
        CCN(true.label_space()[::-1], true.matrix()[::-1, ::-1]),
    ):
        assert terms(regret_bound("ncefp", same, estimated, surrogate_regret=0.1)) == pytest.approx(expected)
    named = IFN({"a": 0.1, "b": 0.2}, 0), IFN({"b": 0.2, "a": 0.1}, 0)
    assert regret_bound("ncplug", *named).total == 0


def test_forward_learner_gets_the_plug_in_bound_as_a_guide():
    models = IFN(0.1, 0.3), IFN(0.13, 0.27)
    guide, plug_in = regret_bound("forward", *models), regret_bound("ncplug", *models)
    assert terms(guide) == terms(plug_in)
    assert (guide.guide, plug_in.guide) == (True, False)
    assert "sharp_noise_term" in guide._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("ncpulg", IFN(0.1, 0.1)), {}, "algorithm must be one of"),
        (("ncplug", STSN(GROUPS, 0.1)), {}, "IFN only"),
        (("ncplug", IFN(0.1, 0.1)), {"loss": "f1"}, "Hamming loss only"),
        (("ncefp", IFN(0.1, 0.1)), {"loss": "hamming"}, "F1 only"),
        (("ncplug", IFN([0.1, 0.6], 0.6), IFN(0.1, 0.1)), {}, "for tag 1"),
        (("ncoc", IFN([0.1] * 2, 0.1), IFN([0.1] * 3, 0.1)), {}, "same tags"),
        (("ncoc", IFN(0.1, 0.1), STSN(GROUPS, 0.1)), {}, "different label sets"),
        (("ncoc", "ifn"), {}, "noise must be a noise model"),
        (("ncoc", IFN(0.1, 0.1)), {"surrogate_regret": -1}, "surrogate_regret"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        regret_bound(*arguments, **options)


def test_bounds_load_no_heavy_library():
    code = (
        "import sys, noisyml; noisyml.diagnostics.sensitivity('ncefp', noisyml.IFN(0.1, 0.3));"
        "print({'torch', 'cvxpy', 'statsmodels', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
