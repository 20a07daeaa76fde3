from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisyml import read_dataset
from noisyml._base.folders import all_or_none
from noisyml.readers.spreadsheet import escape, read_sheet, unescape, write_table
from noisyml.review import read_verified
from noisyml.review.side_files import read_proba, read_rates
from noisyml.review.tables import check_sheet, is_filled_in, sheet_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAN = np.nan
PROBA = [[0.9, 0.25, 1.0], [0.0, 0.75, 0.1], [0.1, 0.2, 0.3]]


@pytest.fixture
def write(tmp_path):
    def write(content, name="side.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def dataset(write):
    path = write("name,review,tags\n01,première ligne,a;c\n02,दूसरी बात,b\n03,third one,\n", "data.csv")
    return read_dataset(path, text="review", id="name")


@given(st.text("'=+-@ \t\r\na1", max_size=6))
def test_escaping_stops_formulas_and_round_trips(text):
    assert not escape(text).lstrip(" ").startswith(("=", "+", "-", "@"))
    assert unescape(escape(text)) == text


def test_a_written_table_reads_back(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "'=x", "a\rb", 'é,"\n'], "n": [-1, 2, 3, 4]})
    write_table(frame, tmp_path / "t.csv")
    assert read_sheet(tmp_path / "t.csv", ["n"]).frame.to_dict("list") == frame.astype(str).to_dict("list")


def test_a_failure_while_moving_files_restores_the_earlier_ones(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("earlier")
    move = Path.replace
    monkeypatch.setattr(Path, "replace", lambda self, to: 1 / 0 if self.name == "c" else move(self, to))

    def write_three():
        with all_or_none(tmp_path) as drafts:
            for name in "abc":
                (drafts / name).write_text("new")

    with pytest.raises(ZeroDivisionError):
        write_three()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "earlier"}


@pytest.mark.parametrize(
    "content",
    [
        "row,a,b,c\n1,0,1,1\n0,,,\n2,0,0,0\n",
        "Row;ID;text;A;B;C;comment\n2.0;3;third one;no;no;no;hm\n1;2;????? ???;FALSE;x;TRUE;\n",
        'Row,True Tags,a\n1,"C, b",0\n0,,\n2,none,\n',
        "name,tags\n02,b;c\n03,\n",
        "review,a,b,c\nदूसरी बात,0,1,1\nThird one,0,0,0\n",
    ],
)
def test_ways_of_answering(write, dataset, content):
    verified = read_verified(write(content), dataset, dataset.texts)
    np.testing.assert_array_equal(verified.cells.to_array(), [[NAN] * 3, [0, 1, 1], [0, 0, 0]])
    assert verified.sampling == "random"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("row,a,b,c\n1,,,\n", "Nothing is checked"),
        ("row,a,b,c\n1,2,0,0\n", "'2' at line 2"),
        ("row,a,b,c\n1,1,0,0\n1,0,0,0\n", "two different answers"),
        ("row,true_tags,a\n1,b,1\n", "disagree"),
        ("row,true_tags\n1,d\n", "unknown tag 'd'"),
        ("row,text,a\n1,third one,1\n", "lacks the text"),
        ("name,a\n04,1\n", "no row with the id"),
        ("a,b\n0,1\n", "which rows"),
        ("row,d\n0,1\n", "No column is named"),
    ],
)
def test_unclear_answers_are_refused(write, dataset, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_verified(write(content), dataset, dataset.texts)


def test_any_note_makes_a_sheet_filled_in(dataset, tmp_path):
    sheet, _ = check_sheet(dataset.labels, dataset.texts, 3, 0, None)
    for changed, filled in (
        (sheet, False),
        (sheet.assign(b=["", "0", ""]), True),
        (sheet.assign(why="hm"), True),
    ):
        write_table(changed, tmp_path / "s.csv")
        assert is_filled_in(tmp_path / "s.csv") == filled


def test_rates_as_people_type_them(write):
    rates = read_rates(
        write("Target;Parameter;Estimate\nA;False positive;0,125\na ;false_negative;30%\n"), ["a"]
    )
    assert rates.to_numpy().tolist() == [["a", "false_positive", 0.125], ["a", "false_negative", 0.3]]
    with pytest.raises(ValueError, match="'30' at line 2"):
        read_rates(write("target,parameter,estimate\na,false_positive,30\n"))


def test_probabilities_are_matched_by_tag_and_id(write, dataset):
    path = write("name,c,a,b,unused\n03,0.3,0.1,0.2,0.5\n01,1,0.9,0.25,0\n02,0.1,0,0.75,0\n")
    dataset, proba = read_proba(path, dataset)
    assert (dataset.tags, dataset.Y[:, 3].tolist()) == (["a", "b", "c", "unused"], [0, 0, 0])
    np.testing.assert_allclose(proba[:, :3], PROBA)


def test_probabilities_as_arrays(write, dataset, tmp_path):
    np.save(tmp_path / "p.npy", [np.column_stack([1 - column, column]) for column in np.transpose(PROBA)])
    np.testing.assert_allclose(read_proba(tmp_path / "p.npy", dataset)[1], PROBA)
    from_one = read_dataset(write("x,tags\n1,1;3\n2,2\n3,\n"))
    with pytest.raises(ValueError, match="Count indices from 0"):
        read_proba(tmp_path / "p.npy", from_one)


def test_scores_that_are_no_probabilities(write, dataset):
    with pytest.raises(ValueError, match=r"ranges from -2\.3 to 4\.1"):
        read_proba(write("a,b,c\n-2.3,0,0\n4.1,0,0\n0.2,0,0\n"), dataset)


def test_ids_that_look_like_positions_win_in_answers_and_probabilities(write):
    moved = read_dataset(write("id,x,tags\n2,1,a\n0,2,b\n1,3,a\n", "data.csv"), id="id")
    assert read_verified(write("row,id,a,b\n0,0,0,1\n"), moved, None).rows.tolist() == [1]
    proba = read_proba(write("row,id,a,b\n0,0,0,1\n1,1,0.25,1\n2,2,0.5,1\n"), moved)[1]
    assert proba[:, 0].tolist() == [0.5, 0, 0.25]


def test_data_answers_rates_and_probabilities_may_be_frames():
    frame = pd.DataFrame({"text": ["one", "two", "three"], "tags": [["a", "c"], ["b"], []]})
    dataset = read_dataset(frame, text="text")
    sheet = sheet_for(dataset, dataset.texts, np.array([2, 0]))
    sheet.loc[0, ["a", "b"]] = [1, "no"]
    moved = read_dataset(frame.iloc[::-1].reset_index(drop=True), text="text")
    cells = read_verified(sheet, moved).cells
    np.testing.assert_array_equal(cells.to_array(), [[1, 0, NAN], [NAN] * 3, [NAN] * 3])
    own = pd.DataFrame({"row": [1], "true_tags": [["a", "b"]]})
    assert read_verified(own, dataset).cells.values.tolist() == [[0, 0, 0], [1, 1, 0], [0, 0, 0]]

    for proba in (np.array(PROBA), pd.DataFrame(PROBA, columns=list("abc"))[list("cab")]):
        np.testing.assert_allclose(read_proba(proba, dataset)[1], PROBA)
    rates = pd.DataFrame({"target": "a", "parameter": ["false_positive", "false_negative"], "estimate": 0.1})
    assert read_rates(rates, ["a"]).to_numpy().tolist() == rates.to_numpy().tolist()
