"""Wild values, dates, lists of numbers, and many categories."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from noisyml import Featurizer, read_dataset

pytestmark = pytest.mark.filterwarnings("error")
DAYS = [dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 3), None]
SPANS = [dt.timedelta(hours=1), dt.timedelta(hours=3), None]


def arrow(cells, kind):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells).cast(kind)))


@pytest.mark.parametrize(
    "column",
    [
        arrow(DAYS, pa.timestamp("ms")),
        arrow(DAYS, pa.timestamp("s", "Asia/Tokyo")),
        arrow(DAYS, pa.date32()),
        arrow(SPANS, pa.duration("s")),
        arrow([dt.time(1), dt.time(3), None], pa.time64("us")),
        pd.Series(DAYS, dtype=object),
        pd.Series([day and day.date() for day in DAYS]),
        pd.Series(DAYS).astype("category"),
        pd.Series(DAYS).dt.to_period("D"),
        pd.Series(SPANS),
        pd.Series(np.array(["1500-01-01", "9999-12-31", "NaT"], dtype="M8[s]")),
        pd.Series(["2020-01-01", "2020-01-03", ""]),
        pd.Series(["2020-01-01T10:00:00+09:00", "2020-01-01 03:00:00Z", None]),
    ],
    ids=lambda column: f"{column.dtype}-{column[0]}",
)
def test_dates_and_durations_become_a_standardised_number(column):
    table = pd.DataFrame({"when": column}).set_axis(["a", "b", "a"])
    assert Featurizer().fit_transform(table).tolist() == [[-1, 0], [1, 0], [0, 1]]


def test_dates_mean_the_same_in_any_type():
    fitted = Featurizer().fit(pd.DataFrame({"when": DAYS}))
    for column in (["2020-01-04"], arrow([dt.datetime(2020, 1, 4)], pa.date32())):
        assert fitted.transform(pd.DataFrame({"when": column})).tolist() == [[2, 0]]


@pytest.mark.parametrize(
    "written", [list, tuple, np.array, str, lambda v: str(np.array(v)), lambda v: " ".join(map(str, v))]
)
def test_lists_of_numbers_become_a_column_each(written):
    values = np.random.default_rng(0).normal(size=(30, 3)).round(4)
    table = pd.DataFrame({"v": pd.Series([written(row) for row in values.tolist()], dtype=object)})
    fitted = Featurizer().fit(table)
    assert (fitted.used_columns, fitted.get_feature_names_out().tolist()) == (["v"], ["v[0]", "v[1]", "v[2]"])
    expected = (values - values.mean(axis=0)) / values.std(axis=0)
    np.testing.assert_allclose(fitted.transform(table), expected, atol=1e-6)
    expanded = pd.DataFrame(values, columns=["v[0]", "v[1]", "v[2]"])
    np.testing.assert_allclose(fitted.transform(expanded), expected, atol=1e-6)
    with pytest.raises(ValueError, match="'v' must hold lists of 3 numbers"):
        fitted.transform(pd.DataFrame({"v": [[1.0, 2.0]]}))


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["[1.5, 2.5]", "[1.5]"], "equally many"), (["[0.1 0.2 ... 0.4]", "[0.5 0.2 ... 0.3]"], "cut short")],
)
def test_lists_that_are_no_vectors_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        Featurizer().fit(pd.DataFrame({"v": cells}))


def test_a_raw_frame_gives_what_its_data_set_gives():
    raw = pd.DataFrame(
        {
            "v": [[1.0, 5.0], [2.0, 5.5], [4.0, 7.0], None],
            "price": ["1.250", "2.000", "900", ""],
            "kind": ["a", "#REF!", "", "b"],
            "text": ["see the # sign", "#N/A", "a b n", "see a b"],
            "tags": "t",
        }
    )
    before = raw.copy()
    with pytest.warns(UserWarning, match="count as empty"):
        X = read_dataset(raw, decimal=",").X
    fitted = Featurizer(text="text", decimal=",").fit(X)
    expected = fitted.transform(X).toarray()
    np.testing.assert_allclose(fitted.transform(raw).toarray(), expected)
    np.testing.assert_allclose(fitted.fit_transform(raw.drop(columns="tags")).toarray(), expected)
    pd.testing.assert_frame_equal(raw, before)


def test_texts_with_brackets_and_lists_of_words_stay_texts():
    table = pd.DataFrame({"a": ["[1] see the note", "(2) ask again now"], "b": [["x", "y"], ["z", "w"]]})
    assert Featurizer().fit(table).text_columns_ == ["a", "b"]


@pytest.mark.parametrize("wild", [999999999, -9999, 1e300])
def test_a_wild_value_counts_as_a_gap_and_is_named(wild):
    prices = np.random.default_rng(0).normal(20, 5, 200)
    table = pd.DataFrame({"price": np.r_[prices, wild]}, index=[f"item{at}" for at in range(201)])
    with pytest.warns(UserWarning, match=r"'price' holds (999999999|-9999|1e\+300) at row item200"):
        fitted = Featurizer().fit(table)
    features = fitted.transform(table)
    np.testing.assert_allclose(features[:200, 0], (prices - prices.mean()) / prices.std(), atol=1e-6)
    assert (features[200].tolist(), features[:, 1].sum()) == ([0, 1], 1)


def test_many_categories_stay_sparse():
    codes = np.random.default_rng(0).integers(400, size=(2000, 2))
    table = pd.DataFrame(codes, columns=["a", "b"]).map("k{}".format)
    features = Featurizer().fit_transform(table)
    assert sparse.issparse(features)
    np.testing.assert_array_equal(features.toarray(), pd.get_dummies(table))


@pytest.mark.parametrize("cells", [[[1], [3], [99]], [["red"], ["blue"], ["grey"]]])
def test_a_masked_cell_is_a_gap(cells):
    masked = np.ma.masked_array(cells, mask=[[False], [False], [True]])
    with_gap = np.array([*cells[:2], [None]], dtype=object)
    np.testing.assert_array_equal(Featurizer().fit_transform(masked), Featurizer().fit_transform(with_gap))
    assert not np.array_equal(Featurizer().fit_transform(masked), Featurizer().fit_transform(masked.data))
