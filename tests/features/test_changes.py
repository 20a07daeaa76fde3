import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from noisyml import Featurizer
from noisyml.cli import main

pytestmark = pytest.mark.filterwarnings("error")


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "height": rng.normal(170, 10, n_rows),
            "change": rng.normal(size=n_rows),
            "income": rng.lognormal(10, 1.5, n_rows),
            "refund": rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.15),
            "stars": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(1, 6, n_rows)),
            "member": rng.random(n_rows) < 0.2,
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(365, size=n_rows), "D"),
            "plan": rng.choice(["free", "paid", "trial"], n_rows, p=[0.7, 0.2, 0.1]),
            "town": [f"t{code}" for code in rng.zipf(1.5, n_rows)],
            "text": [" ".join(f"w{word}" for word in rng.zipf(1.3, 12)) for _ in range(n_rows)],
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return Featurizer(text="text").fit(table(400, 0))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("height", lambda column: column / 100, "check the unit"),
        ("height", lambda column: column + 20, "check the unit"),
        ("height", lambda column: 170, "check the unit"),
        ("height", lambda column: None, "100% of its cells are empty, against 0%"),
        ("height", lambda column: column.where(column.index % 4 > 0), "25% of its cells are empty"),
        ("height", lambda column: column.where(column.index != 7, 1e9), "1000000000 at row 7"),
        ("height", lambda column: pd.Timestamp("2020-01-01"), "holds dates, but held numbers"),
        ("change", lambda column: column * 4, "check the unit"),
        ("change", lambda column: column / 4, "check the unit"),
        ("income", lambda column: column / 1000, "check the unit"),
        ("refund", lambda column: column * 100, "check the unit"),
        ("member", lambda column: ~column, "are 0"),
        ("member", lambda column: False, "100% of its cells are 0"),
        ("stars", lambda column: column * 2, "check the unit"),
        ("day", lambda column: 45000 + column.index, "holds numbers, but held dates"),
        ("day", lambda column: column - pd.DateOffset(years=53), "against from 2023"),
        ("plan", lambda column: column.str[0], "100% of its cells hold values that the model does not know"),
        ("plan", lambda column: column.replace("paid", "pro"), r"does not know.*\('pro'; it knows"),
        ("plan", lambda column: column.replace({"paid": "free", "free": "paid"}), "are 'free'"),
        ("plan", lambda column: "", "are empty"),
        ("town", lambda column: column.index * 1.5, "does not know"),
        ("text", lambda column: column.str.replace("w", "v"), "few of the usual words"),
        ("text", lambda column: column.str[:8], "characters"),
        ("text", lambda column: None, "are empty"),
    ],
)
def test_a_changed_column_is_named(fitted, name, change, message):
    other = table(200, 1)
    other[name] = change(other[name])
    with pytest.warns(UserWarning, match=f"Column '{name}' looks unlike.*{message}"):
        assert list(fitted.check_columns(other)) == [name]


def test_three_rows_in_another_unit_are_enough(fitted):
    with pytest.warns(UserWarning, match="'height'.*check the unit"):
        fitted.transform(table(3, 1).assign(height=[1.6, 1.7, 1.8]))
    assert fitted.transform_batch(table(3, 1).assign(height=1.7)).shape[0] == 3


@pytest.mark.parametrize("n_train", [40, 400])
def test_other_rows_of_the_same_source_set_off_nothing(n_train):
    for seed in range(3):
        fitted = Featurizer(text="text").fit(table(n_train, 100 + seed))
        for n_rows in (1, 3, 10, 50, 1500):
            assert fitted.check_columns(table(n_rows, n_rows + seed)) == {}


def test_later_dates_are_expected(fitted):
    later = table(200, 1)
    assert fitted.check_columns(later.assign(day=later["day"] + pd.DateOffset(years=3))) == {}


def test_a_sparse_matrix_is_remembered_too():
    X = sparse.random(600, 8, 0.3, format="csr", random_state=0)
    fitted = Featurizer().fit(X[:300])
    assert fitted.check_columns(X[300:]) == {}
    with pytest.warns(UserWarning, match="unlike") as caught:
        assert len(fitted.check_columns(X[300:].toarray() * 255)) == 8
    assert len(caught) == 6


def test_predict_and_evaluate_warn(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in (("train", table(200, 0)), ("test", table(100, 1))):
        rows = rows[["height", "plan", "day"]].assign(tags=np.where(rows["height"] > 170, "tall", "short"))
        rows.to_csv(f"{name}.csv", index=False)
    rows.assign(height=rows["height"] / 2.54).to_csv("inches.csv", index=False)
    assert main(["fit", "train.csv", "--noise", "none", "--out", "model.noisyml"]) == 0
    for data, warns in (("test.csv", False), ("inches.csv", True)):
        for command in (["predict", "--out", f"out-{data}"], ["evaluate", "--clean"]):
            capsys.readouterr()
            assert main([command[0], "model.noisyml", data, *command[1:]]) == 0
            assert ("warning: Column 'height' looks unlike" in capsys.readouterr().err) == warns
