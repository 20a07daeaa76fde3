import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer

from noisyml.labels import as_labels, as_verified

CLEAN = [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
NAMES = ("a", "b", "c")
FRAME = pd.DataFrame(CLEAN, columns=NAMES)
NAN = np.nan

UNNAMED = {
    **{
        str(dtype): np.array(CLEAN, dtype=dtype)
        for dtype in (int, bool, "uint8", "float16", object, str, "S")
    },
    "list": CLEAN,
    "floats": [[float(cell) for cell in row] for row in CLEAN],
    "tuples": tuple(map(tuple, CLEAN)),
    "fortran": np.asfortranarray(CLEAN),
    "csr": sparse.csr_matrix(CLEAN),
    "todense": sparse.csr_matrix(CLEAN).todense(),
    "coo": sparse.coo_array(np.array(CLEAN, dtype=bool)),
    "indices": [[0, 2], [1], []],
    "object indices": np.array([[0, 2], [1], []], dtype=object),
    "index arrays": [np.array([0, 2]), np.array([1]), np.array([])],
    "sets": [{0, 2}, {1}, set()],
    "series of rows": pd.Series(CLEAN),
    "rows as text": ["[1, 0, 1]", "[0 1 0]", "[0. 0. 0.]"],
    "unnamed frame": pd.DataFrame(CLEAN),
}
NAMED = {
    "names": [["a", "c"], ["b"], []],
    "padded": np.array([["a", "c"], ["b", ""], ["", ""]]),
    "semicolons": ["a;c", "b", ""],
    "commas": np.array([" c , a,", "b", " "]),
    "bars": pd.Series(["a|c", "b", None]),
    "quoted names": ["'a', 'c'", '"b"', ""],
    "python": ["['a', 'c']", "['b']", "[]"],
    "numpy": ["['a' 'c']", "[np.str_('b')]", NAN],
    "json": ['["\\u0061","c"]', '["b"]', "[]"],
    "other brackets": ["{a,c}", "('b',)", "set()"],
    "one column": pd.DataFrame({"tags": ["a;c", "b", pd.NA]}),
    "frame": FRAME,
    "nullable": FRAME.astype("Int64"),
    "mixed": FRAME.astype({"a": "boolean", "b": float, "c": "category"}),
    "words": pd.DataFrame({"a": ["Yes", "no ", "N"], "b": ["FALSE", "TRUE", "false"], "c": [1, "0", False]}),
    "records": FRAME.to_dict("records"),
    "dict": FRAME.to_dict("list"),
    "arrow": pa.table(FRAME),
}


@pytest.mark.parametrize(("forms", "tags"), [(UNNAMED, (0, 1, 2)), (NAMED, NAMES)])
def test_every_form_reads_as_the_clean_one(forms, tags):
    for form, Y in forms.items():
        labels = as_labels(Y)
        assert (labels.values.tolist(), labels.tags, labels.complete) == (CLEAN, tags, True), form
        assert labels.values.dtype == np.uint8
        assert labels.named == (tags == NAMES)


def test_tensors():
    torch = pytest.importorskip("torch")
    dense = torch.tensor(CLEAN, dtype=torch.bfloat16, requires_grad=True)
    for Y in (dense, torch.tensor(CLEAN).to_sparse(), list(torch.tensor(CLEAN))):
        assert as_labels(Y).values.tolist() == CLEAN


@pytest.mark.parametrize(
    "Y",
    [
        [[1, NAN, 0]],
        [[1, None, 0]],
        np.ma.array([[1, 7, 0]], mask=[[0, 1, 0]]),
        pd.DataFrame([[1, pd.NA, 0]], dtype="Int64"),
        pd.DataFrame([["yes", "?", "no"]]),
        sparse.csr_matrix([[1, NAN, 0]]),
    ],
)
def test_unknown_cells_are_never_zeros(Y):
    labels = as_labels(Y)
    assert labels.known.tolist() == [[True, False, True]]
    assert labels.values.tolist() == [[1, 0, 0]]
    np.testing.assert_array_equal(labels.to_array(), [[1, NAN, 0]])


@pytest.mark.parametrize(
    ("Y", "options", "message"),
    [
        (None, {}, "requires y to be passed, but the target y is None"),
        ([[1, 2, 0], [0, 1, 0]], {}, "2 at row 0, column 1"),
        (np.array([[1, -1]]), {}, "-1 at row 0, column 1"),
        ([[0.3, 1.0]], {}, "0.3 at row 0"),
        (sparse.coo_matrix(([1, 1], ([0, 0], [1, 1]))), {}, "2 at row 0, column 1"),
        (pd.DataFrame({"a": [1, "maybe"], "b": 0}, index=[30, 10]), {}, "'maybe' at row 10, tag 'a'"),
        ([[1, 0, 1], [0, 1], [0, 0, 0]], {}, "row 1 has 2 values"),
        (np.array([0, 1, 1]), {}, r"reshape\(-1, 1\)"),
        (np.zeros((2, 2, 2)), {}, "shape"),
        ("a;b", {}, "list with the tags of each row"),
        ([], {}, "no rows"),
        ([[], []], {}, "no tags"),
        ([["a", 1], []], {}, "'a' at row 0"),
        ([[["a"]], []], {}, "flat list"),
        ([[10**12], []], {}, "too large"),
        (["a;b", "c,d"], {}, "separator"),
        (["['a']", "['a', 'b"], {}, "row 1 is not a whole list"),
        (["{'a': 1}"], {}, "not a whole list"),
        ([[1, 3], [2], []], {"n_tags": 3}, "index 3 at row 0.*exceeds.*from 0"),
        ([["a"], ["z"]], {"tags": NAMES}, "unknown tag 'z', first at row 1"),
        (FRAME[["a", "b"]], {"tags": NAMES}, "no column for the tag 'c'"),
        (FRAME, {"tags": ["a", "b"]}, "column 'c'"),
        (CLEAN, {"tags": ["a", "b"]}, "3 tags, but 2"),
        (FRAME[["a", "a"]], {}, "'a' more than once"),
        (CLEAN, {"form": "table"}, "form"),
        (sparse.csr_matrix((1_000_000, 100_000)), {}, "100.0 GB"),
    ],
)
def test_refusals_name_the_cause(Y, options, message):
    with pytest.raises(ValueError, match=message):
        as_labels(Y, **options)


def test_the_matrix_wins_unless_told():
    assert as_labels([[0, 1], [1, 0]]).values.tolist() == [[0, 1], [1, 0]]
    assert as_labels([[0, 1], [1, 0]], form="lists").values.tolist() == [[1, 1], [1, 1]]
    assert as_labels([[0, 2], [1, 2]]).values.tolist() == [[1, 0, 1], [0, 1, 1]]


def test_names_that_resemble_yes_and_no_stay_names():
    assert as_labels([["f", "n"], ["a", "t"]]).tags == ("a", "f", "n", "t")


def test_text_is_split_at_the_separator_only():
    assert as_labels(["joy", "science fiction", "science"]).tags == ("joy", "science", "science fiction")
    assert as_labels(["a,b;c", "c"], separator=";").tags == ("a,b", "c")
    assert as_labels(["['a;b', \"it's\"]"]).tags == ("a;b", "it's")
    with pytest.warns(UserWarning, match="If ' ' separates tags"):
        as_labels(["a b", "a", "b"])


def test_spellings_of_one_tag_are_merged_with_a_word():
    with pytest.warns(UserWarning, match="count as one tag"):
        labels = as_labels(["Joy", "joy", "ｊｏｙ.", "café", "cafe\u0301"])
    assert labels.tags == ("café", "joy")


def test_numbers_in_text_are_names_unless_only_indices_fit():
    assert as_labels(["10;9", "200"]).tags == ("9", "10", "200")
    assert as_labels(["0;2", "1", ""], tags=NAMES).values.tolist() == CLEAN
    assert as_labels([[1, 3], [2], []], tags=["1", "2", "3"]).values.tolist() == CLEAN
    with pytest.raises(ValueError, match="unknown tag '1'"):
        as_labels(["1", ""], tags=["10", "20"], form="lists")


def test_tags_are_matched_by_name_or_else_by_position():
    assert as_labels(FRAME[["c", "a", "b"]].rename(columns=str.upper), tags=NAMES).values.tolist() == CLEAN
    assert as_labels(CLEAN, tags=NAMES).tags == NAMES
    assert as_labels([["b"], []], tags=NAMES).values.tolist() == [[0, 1, 0], [0, 0, 0]]


def test_rows_keep_their_names():
    labels = as_labels(FRAME.set_axis([30, 10, 20]))
    assert as_labels(labels) is labels
    assert labels.take([2, 0]).to_frame().to_dict("index") == {
        20: {"a": 0, "b": 0, "c": 0},
        30: {"a": 1, "b": 0, "c": 1},
    }
    assert labels.take([]).shape == (0, 3)
    assert list(as_labels(CLEAN).row_ids) == [0, 1, 2]


@pytest.mark.parametrize("dtype", ["uint8", "bool"])
def test_the_callers_array_is_not_shared(dtype):
    Y = np.array(CLEAN, dtype=dtype)
    labels = as_labels(Y)
    assert not np.shares_memory(labels.values, Y)
    assert labels.known.strides == (0, 0)


@given(
    st.lists(st.sets(st.text("abcdé語", min_size=1, max_size=4)), min_size=1).filter(any),
    st.sampled_from(";,|"),
)
def test_lists_match_scikit_learn(rows, separator):
    binarizer = MultiLabelBinarizer()
    expected = binarizer.fit_transform(rows)
    for Y in (rows, [separator.join(row) for row in rows], [repr(sorted(row)) for row in rows]):
        labels = as_labels(Y)
        assert labels.tags == tuple(binarizer.classes_)
        np.testing.assert_array_equal(labels.values, expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.text("ab01 ;,[](){}'\"\\\n.", max_size=10), min_size=1, max_size=4))
def test_any_text_is_read_or_refused(cells):
    try:
        labels = as_labels(cells)
    except ValueError:
        return
    assert labels.shape[0] == len(cells)


@pytest.mark.parametrize(
    "Y_verified",
    [
        [[NAN] * 3, [1, 1, 0], [NAN] * 3],
        [None, [1, 1, 0], None],
        [None, [0, 1], None],
        [None, ["a", "b"], NAN],
        pd.Series({10: "b;a"}),
        pd.DataFrame({"c": [0], "b": [1], "a": [1]}, index=[10]),
        pd.DataFrame({"c": [0, NAN, NAN], "b": [1, NAN, NAN], "a": [1, NAN, NAN]}, index=[10, 20, 30]),
    ],
)
def test_verified_rows_are_placed_by_name(Y_verified):
    verified = as_verified(Y_verified, as_labels(FRAME.set_axis([30, 10, 20])))
    np.testing.assert_array_equal(verified.to_array(), [[NAN] * 3, [1, 1, 0], [NAN] * 3])
    assert (verified.tags, list(verified.index)) == (NAMES, [30, 10, 20])


def test_verified_may_cover_some_tags_or_find_none():
    given_labels = as_labels(FRAME)
    assert np.argwhere(as_verified(pd.DataFrame({"b": {2: 1}}), given_labels).known).tolist() == [[2, 1]]
    assert as_verified([[], None, ""], given_labels).known.all(axis=1).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("Y_verified", "message"),
    [
        (np.zeros((2, 3)), "2 rows, but Y has 3"),
        (np.zeros((3, 2)), "2 tags, but 3"),
        (pd.DataFrame({"a": {7: 1}}), "holds 7"),
        (pd.DataFrame({"z": {0: 1}}), "column 'z'"),
        (pd.DataFrame({"a": [1, 0]}, index=[1, 1]), "repeats 1"),
    ],
)
def test_verified_refusals(Y_verified, message):
    with pytest.raises(ValueError, match=message):
        as_verified(Y_verified, as_labels(FRAME))
