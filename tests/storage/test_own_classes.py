"""Classes defined outside the package go wherever its own do, by what they declare."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest

from noisyml import IFN, NCPLUG, NoisyClassifier, load, save
from noisyml._base import state as _state
from noisyml.correction import DecisionRule
from noisyml.diagnostics import regret_bound, sensitivity
from noisyml.evaluation import corrected_score
from noisyml.losses import Loss, MatrixLoss
from noisyml.noise.blocks import tag_marginals
from noisyml.storage.migrations import Stored, migrate
from tests.simulation import logistic_data

NOISE = IFN([0.05] * 3, 0.35)
X, Y = logistic_data(3000, n_tags=3, sharpness=3)
GIVEN = NOISE.corrupt(Y, 0)


@dataclass(frozen=True)
class CostlyMisses(Loss):
    """A missed tag costs ``cost``, and an added one 1."""

    stored_name = "tests.CostlyMisses"
    is_per_tag = True
    cost: float = 4.0

    def factors(self, label_sets):
        sets = label_sets.T.astype(float)
        return sets, (self.cost - (1 + self.cost) * sets) / len(sets), sets.mean(axis=0)

    def statistics(self, blocks, weights):
        return tag_marginals(blocks, weights)

    def decode(self, blocks, statistics):
        return (statistics > 1 / (1 + self.cost)).astype(np.uint8)

    def cell_losses(self, marginals, predicted):
        return np.where(predicted, 1 - marginals, self.cost * marginals)

    def expected(self, blocks, weights, predicted):
        return self.cell_losses(tag_marginals(blocks, weights), predicted).mean(axis=1)


class Undeclared(CostlyMisses):
    is_per_tag = False


def true_cost(true, predicted):
    return np.mean(4 * (true > predicted) + (true < predicted))


@pytest.mark.parametrize("loss", [CostlyMisses(), Undeclared()], ids=str)
def test_a_new_loss_is_learned_scored_and_bounded(loss):
    predicted = NoisyClassifier(loss, noise=NOISE, random_state=0).fit(X, GIVEN).predict(X)
    for rival in (NoisyClassifier(noise=NOISE), NoisyClassifier(loss, noise=None)):
        rival.set_params(random_state=0).fit(X, GIVEN)
        assert true_cost(Y, predicted) < true_cost(Y, rival.predict(X))

    low, high = corrected_score(GIVEN, predicted, NOISE, loss).conf_int(0.999)
    assert low < true_cost(Y, predicted) < high < corrected_score(GIVEN, predicted, None, loss)

    sets, used = NOISE.label_space(), IFN(0.05, 0.3)
    listed = MatrixLoss(sets, [[true_cost(true, other) for other in sets] for true in sets])
    bound, reference = (regret_bound("ncoc", NOISE, used, loss=each) for each in (loss, listed))
    assert bound.sharp_noise_term == pytest.approx(reference.sharp_noise_term)
    worst = sensitivity("ncoc", used.for_tags(range(3)), loss=loss, rate_errors=0.06)
    assert worst["sharp_noise_term"][0] > bound.sharp_noise_term > 0


@dataclass(frozen=True, eq=False)
class Thresholds(DecisionRule):
    stored_name = "tests.Thresholds"
    values: np.ndarray

    def decide(self, coding, outputs):
        return (coding.marginals(outputs) > self.values).astype(np.uint8)


class TopTenth(NCPLUG):
    stored_name = "tests.TopTenth"
    stored_attributes = ("_share",)

    def _decision_rule(self, supervision, data, cpe):
        self._share = 0.1
        marginals = self.coding_.marginals(self.model_.outputs(data.features))
        return Thresholds(np.quantile(marginals, 1 - self._share, axis=0))


def test_a_new_learner_loads_only_where_its_class_is_defined(tmp_path, monkeypatch):
    save(TopTenth(noise=NOISE).fit(X, GIVEN), path := tmp_path / "model")
    loaded = load(path)
    assert (type(loaded), loaded._share) == (TopTenth, 0.1)
    np.testing.assert_allclose(loaded.predict(X).mean(axis=0), 0.1, atol=1e-3)

    monkeypatch.delitem(_state._DECLARED, "tests.TopTenth")
    modules = set(sys.modules)
    with pytest.raises(ValueError, match=r"'tests\.TopTenth', which is not defined here"):
        load(path)
    assert set(sys.modules) == modules


def test_a_subclass_is_migrated_with_its_base_and_only_from_an_older_file():
    stored = Stored("tests.TopTenth", {}, {"_share": 0.1}, {})
    assert migrate(stored, 2).attributes.keys() >= {"_share", "decision_rule_"}
    assert "decision_rule_" not in migrate(stored, 3).attributes


def test_a_declaration_is_not_inherited(tmp_path):
    save(NoisyClassifier(CostlyMisses(2), noise=None).fit(X[:200], Y[:200]), tmp_path / "model")
    assert load(tmp_path / "model").loss_ == CostlyMisses(2)
    with pytest.raises(ValueError, match=r"Undeclared.*stored_name"):
        save(NoisyClassifier(Undeclared(), noise=None).fit(X[:200], Y[:200]), tmp_path / "model")


@pytest.mark.parametrize(("name", "message"), [("NCPLUG", "hold a dot"), ("tests.TopTenth", "taken")])
def test_a_name_cannot_be_taken_over(name, message):
    with pytest.raises(TypeError, match=message):
        type("Other", (NCPLUG,), {"stored_name": name})
