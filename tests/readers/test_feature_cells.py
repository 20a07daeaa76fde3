"""A feature reads the same whichever format typed it, and is never a category by default."""

import json
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest

from noisyml.readers import read_dataset

DAYS = [datetime(2024, 1, 31), datetime(1999, 12, 1), datetime(2024, 2, 3)]
VECTORS = np.array([[0.5, -1.25, 3], [1e-9, 2, 0], [4, 5, 6.5]])


@pytest.fixture
def feature(columns, read_quietly):
    return lambda cells, **options: read_quietly(columns(x=cells, tags=["a"] * len(cells)), **options).X


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%a, %d %b %Y",
    ],
)
def test_dates_written_as_text(feature, pattern):
    X = feature([day.strftime(pattern) for day in DAYS] + ["", "n/a"])
    assert X["x"].tolist() == [*DAYS, pd.NaT, pd.NaT]


def test_times_of_day_and_zones(feature):
    cells = ["2024-01-31T13:30:00Z", "2024-01-31 15:00:00.000+01:30", "1/31/2024 1:30 PM"]
    assert feature(cells)["x"].tolist() == [datetime(2024, 1, 31, 13, 30)] * 3
    assert feature(["0:01:30", "2 days 00:00:01"])["x"].dt.total_seconds().tolist() == [90, 172_801]
    assert feature(["9999-12-31", "0001-01-01"])["x"].dt.year.tolist() == [9999, 1]


def test_short_years_and_other_languages(feature):
    assert feature(["Samstag, 3 Februar 2024"])["x"].tolist() == [DAYS[2]]
    assert feature(["1/31/68", "1/31/69", "31-Jan-72"])["x"].dt.year.tolist() == [2068, 1969, 1972]
    assert (
        feature(["2024年2月3日", "03.02.24", "Sat Feb  3 00:00:00 UTC 2024"])["x"].tolist() == [DAYS[2]] * 3
    )


def test_a_date_in_the_other_order_is_not_swapped(feature):
    with pytest.raises(ValueError, match="'31/01/2024' at line 5"):
        feature(["01/29/2024", "01/30/2024", "01/31/2024", "31/01/2024"])


def test_dates_that_could_be_read_two_ways(columns):
    with pytest.warns(UserWarning, match=r"'01/02/2024' at line 2.*month first"):
        read_dataset(columns(x=["01/02/2024", "03/04/2024"], tags=["a", "b"]))


def test_one_cell_among_dates(feature):
    cells = ["2024-01-01", "2024-01-02", "2024-01-03", "soon"]
    with pytest.raises(ValueError, match="'soon' at line 5"):
        feature(cells)
    assert feature(cells, categories="x")["x"].tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2.3", "1.10.0"],
        ["10.0.0.1", "10.0.0.2"],
        ["030 123 456", "040 987 654 3"],
        ["May", "June"],
        ["now", "today"],
        ["2024-01-31 10:00 GMT+2"],
    ],
)
def test_what_only_resembles_dates_or_lists(feature, cells):
    assert feature(cells)["x"].tolist() == cells


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_typed_dates_and_durations(tmp_path, read_quietly, suffix):
    path, spans = tmp_path / f"data.{suffix}", [timedelta(hours=36), timedelta(seconds=5), None]
    frame = pd.DataFrame(
        {"at": DAYS, "day": [date(2024, 1, 31), None, date(2020, 1, 1)], "span": spans, "tags": "a"}
    ).assign(clock=[time(1), time(0, 2), None])
    if suffix == "parquet":
        frame.to_parquet(path)
    else:
        import openpyxl

        book = openpyxl.Workbook()
        for row in [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]:
            book.active.append(row)
        book.save(path)
    X = read_quietly(path).X
    assert (X["at"].tolist(), X["day"].tolist()) == (DAYS, [DAYS[0], pd.NaT, datetime(2020, 1, 1)])
    np.testing.assert_array_equal(X["span"].dt.total_seconds(), [129_600, 5, np.nan])
    np.testing.assert_array_equal(X["clock"].dt.total_seconds(), [3600, 120, np.nan])


@pytest.mark.parametrize(
    ("declared", "pattern"),
    [
        ("", "%Y-%m-%dT%H:%M:%S"),
        ('"dd/MM/yyyy HH:mm"', "%d/%m/%Y %H:%M"),
        ("yyyyMMdd", "%Y%m%d"),
        ("'MMM d, yy' % x", "%b %d, %y"),
    ],
)
def test_arff_dates(write, read_quietly, declared, pattern):
    rows = "".join(f"1,'{day.strftime(pattern)}'\n" for day in DAYS)
    content = f"@relation 'r -C 1'\n@attribute a {{0,1}}\n@attribute d date {declared}\n@data\n{rows}0,?\n"
    assert read_quietly(write(content, "data.arff")).X["d"].tolist() == [*DAYS, pd.NaT]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["45%", "-2.5 %", ""], [0.45, -0.025, np.nan]),
        (["True", "FALSE", "NA"], [1, 0, np.nan]),
        (["WAHR", "FALSCH"], [1, 0]),
    ],
)
def test_percentages_and_truth_values(feature, cells, numbers):
    np.testing.assert_allclose(feature(cells).ravel(), numbers)


def test_true_and_false_among_other_words_are_categories(feature):
    cells = ["true", "false", "true", "true", "unproven"]
    assert feature(cells)["x"].tolist() == cells


@pytest.mark.parametrize(
    "show",
    [
        str,
        repr,
        lambda row: str(row.tolist()),
        lambda row: str(list(row)),
        lambda row: str(tuple(row.tolist())),
        lambda row: str([row.tolist()]),
        lambda row: json.dumps(row.tolist()).replace("[", "{").replace("]", "}"),
        lambda row: f"tensor({row.tolist()}, dtype=torch.float64)",
        lambda row: " ".join(map(str, row)),
        lambda row: ",".join(map(str, row)),
    ],
)
def test_printed_vectors(feature, show):
    np.testing.assert_allclose(feature([*map(show, VECTORS), ""]), [*VECTORS, [np.nan] * 3])


@pytest.mark.parametrize(
    ("cells", "message"),
    [([str(np.arange(2000.0))] * 2, "cut short"), (["[1, 2]", "[1, 2, 3]"], "line 3.*equally many")],
)
def test_printed_lists_that_are_no_vectors(feature, cells, message):
    with pytest.raises(ValueError, match=message):
        feature(cells)
    assert feature(cells, text="x")["x"].tolist() == cells


def test_errors_among_features(columns, feature):
    with pytest.raises(ValueError, match="'#DIV/0!' at line 3"):
        feature(["1.5", "#DIV/0!", "#DIV/0!"])
    for options in ({}, {"text": "x"}, {"categories": "x"}):
        with pytest.warns(UserWarning, match=r"'#REF!' in line 3.*empty"):
            data = read_dataset(columns(x=["red", "#REF!"], tags=["a", "b"]), **options)
        assert data.X["x"].tolist() == ["red", ""]
    for role in ("id", "fold_by"):
        with pytest.raises(ValueError, match=r"line 3.*#REF!|#REF!.*line 3"):
            read_dataset(columns(key=["k", "#REF!"], tags=["a", "b"]), **{role: "key"})


def test_pixels_with_spaces_between_them(feature):
    assert feature(["70 0 82 255", "1 0 3 10"]).tolist() == [[70, 0, 82, 255], [1, 0, 3, 10]]
