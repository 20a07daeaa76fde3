import numpy as np
import pandas as pd
import pytest

from noisyml import IFN, NoisyClassifier
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data import scaling
from noisyml.cpe.linear import model as linear
from noisyml.cpe.objectives import Logistic
from noisyml.diagnostics.bounds import rate_cost as cost
from noisyml.labels import as_labels
from noisyml.readers.formats import delimited
from tests.simulation import logistic_data


@pytest.fixture
def calls_of(monkeypatch):
    def watch(owner, name):
        calls, function = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: calls.append(1) or function(*args, **kwargs))
        return calls

    return watch


@pytest.fixture
def table(tmp_path):
    X, Y, *_ = logistic_data(600)
    frame = pd.DataFrame(X).add_prefix("x").assign(cat=Y[:, 0], dog=Y[:, 1], kind=np.where(Y[:, 0], "a", "b"))
    frame.to_csv(tmp_path / "pets.csv", index=False)
    return tmp_path / "pets.csv"


@pytest.mark.parametrize("rates", [(0.0, 0.0), (0.1, 0.3)])
def test_a_fit_searches_for_the_ridge_once(rates, calls_of):
    X, Y, *_ = logistic_data(1500)
    searches = calls_of(linear, "choose_ridges")
    NoisyClassifier(random_state=0).fit(X, IFN(*rates).corrupt(Y, 0))
    assert len(searches) == 1


def test_finding_copies_and_fitting_share_the_passes_that_scale_the_rows(calls_of):
    X, Y, *_ = logistic_data(500)
    searches, moments = calls_of(scaling, "find_wild_values"), calls_of(scaling, "_moments")
    NoisyClassifier(random_state=0).fit(X, Y)
    assert (len(searches), len(moments)) == (1, 1)


@pytest.mark.parametrize("change", ["nothing", "targets", "mask"])
def test_an_earlier_search_changes_no_fit(change):
    X, Y, *_ = logistic_data(500)
    used, fresh = (TrainingSet(X, as_labels(Y), device="cpu", random_state=0) for _ in range(2))
    targets = used.tensor(Y).float()[:, None]
    linear.LinearCPE().cross_fit(used, Logistic(targets))
    objective = {
        "nothing": Logistic(targets.clone()),
        "targets": Logistic(targets.flip(0)),
        "mask": Logistic(targets, used.tensor(np.indices(targets.shape)[0] < 50)),
    }[change]
    after, alone = (linear.LinearCPE().train(data, [objective]) for data in (used, fresh))
    np.testing.assert_array_equal(after.weight, alone.weight)


@pytest.mark.parametrize("options", ["cat,dog --ignore kind", "kind --ignore cat,dog --noise classes"])
def test_predict_runs_the_model_once(options, table, run, calls_of):
    run("fit", [table], f"--labels {options} --out model.noisyml")
    runs = calls_of(linear.LinearModel, "logits")
    run("predict model.noisyml", [table], "--out predicted.csv")
    assert len(runs) == 1
    assert len(pd.read_csv("predicted.csv")) == 600


def test_an_audit_works_out_the_cost_once(table, run, calls_of):
    simulations = calls_of(cost, "likely_costs")
    run("audit", [table], "--labels cat,dog --ignore kind --out audit")
    assert len(simulations) == 1


def test_an_audit_reads_its_file_once(table, run, calls_of):
    readings = calls_of(delimited, "read_text")
    run("audit", [table], "--labels cat,dog --ignore kind --out audit")
    assert len(readings) == 1
    assert pd.read_csv("audit/to_check.csv")["key"].is_unique
