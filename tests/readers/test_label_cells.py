"""A label cell that is not understood never becomes a tag."""

import json

import numpy as np
import pytest

from noisyml.labels import as_labels
from noisyml.readers import read_dataset

NAN = np.nan
Y = [[1, 0, 1], [0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("mark", ["，", "；", "｜", "、", "، ", "؛"])
def test_separators_of_other_keyboards(columns, read_quietly, mark):
    data = read_quietly(columns(tags=[f"a{mark}c", "b", ""]))
    assert (data.tags, data.Y.tolist(), data.origin.style.separator) == (list("abc"), Y, mark.strip())


def test_a_typist_who_switches_keyboards(columns, read_quietly):
    assert read_quietly(columns(tags=["a,c", "b，a"])).Y.tolist() == [[1, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(
    "mark",
    ["/", " / ", "+", " & ", " and ", "::", "#", "~", "·", "•", "\n", "\t", "  ", " - ", "-", "_", ".", "\\"],
)
def test_any_mark_between_names_that_stand_alone(columns, read_quietly, tagged, mark):
    path = columns(tags=[mark.join(row) for row in tagged])
    with pytest.warns(UserWarning, match="tag_separator="):
        read_dataset(path)
    assert read_quietly(path, tag_separator=mark).Y.tolist() == as_labels(tagged).values.tolist()


@pytest.mark.parametrize("pattern", ["<{}>", "[{}]", "#{} "])
def test_names_that_each_have_their_own_marks(columns, tagged, pattern):
    path = columns(tags=["".join(map(pattern.format, row)) for row in tagged])
    with pytest.warns(UserWarning, match="tag_separator="):
        read_dataset(path)
    data = read_dataset(path, tag_separator=pattern[-1] + pattern[0] if "#" not in pattern else "space")
    assert data.Y.tolist() == as_labels(tagged).values.tolist()


@pytest.mark.parametrize("odd", ["cat/dog", "cat、dog", "cat dog"])
def test_one_cell_with_another_mark(columns, tagged, odd):
    with pytest.warns(UserWarning, match=f"{odd}.*tag_separator="):
        read_dataset(columns(tags=[*map(";".join, tagged), odd]))


@pytest.mark.parametrize(
    "names",
    [
        ["c", "c++", "c#", "asp.net", "node.js", "tcp/ip"],
        ["B-PER", "I-PER", "B-LOC", "I-LOC", "B-ORG", "I-ORG"],
        ["science", "science fiction", "rock & roll", "non-fiction"],
        ["401.9", "250.00", "250.0", "428"],
    ],
)
def test_names_with_marks_of_their_own(columns, read_quietly, names):
    assert read_quietly(columns(tags=names)).tags == sorted(names)


def test_a_comma_inside_a_name(columns, read_quietly):
    path = columns(tags=["Food, Drink", "Travel"] * 6)
    with pytest.warns(UserWarning, match=r"never occur apart.*tag_separator="):
        read_dataset(path)
    assert read_quietly(path, tag_separator=";").tags == ["Food, Drink", "Travel"]


@pytest.mark.parametrize(
    "word",
    ["none", "None", "(none)", "No Finding", "no_tags", "-", "—", "N/A", "keine", "无", "Normal", "O", "zzz"],
)
def test_words_for_no_tags(columns, read_quietly, tagged, word):
    path = columns(tags=["|".join(row) or word for row in tagged])
    with pytest.warns(UserWarning, match="no_tags="):
        read_dataset(path)
    data = read_quietly(path, no_tags=word.upper())
    assert (data.Y.tolist(), data.origin.style.no_tags) == (as_labels(tagged).values.tolist(), word)


def test_no_tags_inside_lists_and_as_a_column(write, columns, read_quietly):
    lines = [json.dumps({"x": 1, "tags": row}) for row in (["a", "c"], ["b", "none"], ["none"])]
    with pytest.warns(UserWarning, match="beside tags in 1 rows, first at line 2"):
        assert read_dataset(write("\n".join(lines), "data.jsonl"), no_tags="none").Y.tolist() == Y
    path = columns(a=[1, 0, 0], b=[0, 1, 0], none=[0, 0, 1], c=[1, 0, 0])
    with pytest.warns(UserWarning, match=r"column 'none'.*no_tags="):
        read_dataset(path, labels="a,b,none,c")
    assert read_quietly(path, labels="a,b,none,c", no_tags=["none", "-"]).Y.tolist() == Y


def test_classes_and_tags_that_only_sound_like_nothing(columns, read_quietly, tagged):
    assert len(read_quietly(columns(label=["normal", "viral", "bacterial"] * 9)).tags) == 3
    assert (
        "no parking"
        in read_quietly(columns(tags=[";".join(r).replace("dog", "no parking") for r in tagged])).tags
    )


@pytest.mark.parametrize("error", ["#REF!", "#N/A", "#DIV/0!", "#NAME?", "#WERT!", "#¡VALOR!", "Err:502"])
def test_errors_among_tags(columns, read_quietly, error):
    for cell in (error, f"a;{error}"):
        with pytest.raises(ValueError, match=r"error.*line 3, column 'tags'"):
            read_dataset(columns(tags=["a;b", cell, "b"]))
    np.testing.assert_array_equal(
        read_quietly(columns(tags=["a;b", error]), unknown=error).Y, [[1, 1], [NAN, NAN]]
    )


def test_hashtags_are_no_errors(columns, read_quietly):
    assert read_quietly(columns(tags=["#ref", "#WIN!", "#name"])).tags == ["#WIN!", "#name", "#ref"]


@pytest.mark.parametrize("date", ["02-Jan", "2024-01-02", "1/2/2024", "02.01.2024"])
def test_tags_that_a_spreadsheet_made_dates_of(columns, date):
    with pytest.warns(UserWarning, match="looks like a date"):
        read_dataset(columns(tags=["3", date, "5"]))


@pytest.mark.parametrize(
    "show",
    [
        lambda row: str(list(np.float64(row))),
        lambda row: str(list(np.int64(row))),
        lambda row: str(list(np.array(row, dtype=bool))),
        lambda row: str(tuple(np.float32(row))),
        lambda row: str(np.array(row, dtype=bool)),
        lambda row: str(np.float64(row)),
        lambda row: repr(np.float32(row)),
        lambda row: f"tensor({[float(on) for on in row]}, device='cuda:0')",
        lambda row: "[" + ", ".join(f"tensor({on}.)" for on in row) + "]",
        lambda row: "[" + " ".join(f"{on:.3e}" for on in row) + "]",
        lambda row: str(2 * np.array(row) - 1),
        lambda row: " ".join(map(str, row)),
        lambda row: ",".join(map(str, row)),
        lambda row: "".join(map(str, row)),
        lambda row: " ".join(map(str, np.flatnonzero(row))),
        lambda row: str(np.flatnonzero(row)),
        lambda row: str(list(np.flatnonzero(row))),
        lambda row: str(list(np.flatnonzero(row).astype(float))),
        lambda row: str(list(np.array(list("abc"))[np.flatnonzero(row)])),
        lambda row: repr(np.array(list("abc"), dtype=object)[np.flatnonzero(row)]),
        lambda row: str([name.encode() for name, on in zip("abc", row, strict=True) if on]),
        lambda row: str(dict(zip("abc", row, strict=True))),
        lambda row: json.dumps(dict(zip("abc", map(bool, row), strict=True))),
    ],
)
def test_lists_as_programs_print_them(columns, read_quietly, show):
    assert read_quietly(columns(labels=list(map(show, Y)))).Y.tolist() == Y


def test_printed_lists_in_python():
    assert as_labels([str(list(np.float64(row))) for row in Y]).values.tolist() == Y
    assert as_labels(['c("a", "c")', "b", "character(0)"]).values.tolist() == Y
    assert as_labels(["['np.float64(1.0)']", "['f(x)']"]).tags == ("f(x)", "np.float64(1.0)")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[0 1 0 ... 0 0 1]", "[1 0 0 ... 0 0 0]"], "not a whole list"),
        (["[0.2, 0.9]", "[0.7, 0.1]"], "neither 0 nor 1"),
        (["0.2", "0.9", "1"], "neither 0 nor 1"),
        (["[0, 0, 1]", "[1, -1, 0]"], "'-1' at line 3.*unknown="),
    ],
)
def test_numbers_that_are_no_tags(columns, cells, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(columns(labels=cells))


def test_whole_numbers_are_one_tag_however_written(write, columns, read_quietly):
    assert read_quietly(columns(tags=["0.0;2.0", "1", "2"])).tags == ["0", "1", "2"]
    data = read_quietly(write("0.0,2.000e+00 1:0.5\n1.0 2:1\n2 1:1\n", "data.txt"))
    assert (data.tags, data.Y.tolist()) == (["0", "1", "2"], [[1, 0, 1], [0, 1, 0], [0, 0, 1]])
    assert read_quietly(write("2 1:1\n", "data.svm"), tags=["1.0", "2.0"]).Y.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("cells", "tags"),
    [
        (["ja", "no", "ja"], ["ja", "no"]),
        (["ja;no", "no;ja"], ["ja", "no"]),
        (["['no']", "['yes']"], ["no", "yes"]),
        (["t", "n", "t"], ["n", "t"]),
        (["y", "n", "y;n"], ["n", "y"]),
        (["f", "t", ""], ["f", "t"]),
        (["no", "", "no"], ["no"]),
    ],
)
def test_a_name_is_never_taken_for_yes_or_no(columns, read_quietly, cells, tags):
    assert read_quietly(columns(tags=cells)).tags == tags


def test_yes_and_no_are_one_tag(columns, read_quietly):
    assert read_quietly(columns(spam=["Y", "n", "yes"]), labels="spam").Y.tolist() == [[1], [0], [1]]
    assert read_quietly(columns(no=["no", ""], sv=["", "sv"]), labels="no,sv").Y.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("third", ["-1", "-1.0", "2", "0.5", "99", "maybe", "U"])
def test_a_third_value(columns, read_quietly, third):
    path = columns(a=["1", "0"] * 5 + [third], b=["0", "0"] * 5 + ["1"])
    with pytest.raises(ValueError, match=r"line 12.*unknown="):
        read_dataset(path, labels="a,b")
    if third != "0.5":
        with pytest.warns(UserWarning, match="unknown="):
            read_dataset(path, labels="a", features="x")
    for labels, last in (("a,b", [NAN, 1]), ("a", [NAN])):
        data = read_quietly(path, labels=labels, features="x", unknown=third.removesuffix(".0"))
        np.testing.assert_array_equal(data.Y[-1], last)


def test_three_numbered_classes(columns, read_quietly):
    assert read_quietly(columns(label=[0, 1, 2] * 3)).tags == ["0", "1", "2"]


def test_minus_one_and_plus_one(write, columns, read_quietly):
    data = read_quietly(columns(a=["+1", "-1", "-1"], b=[-1.0, 1.0, -1.0], c=[1, "−1", -1]), labels="a,b,c")
    assert (data.Y.tolist(), data.origin.style.is_signed) == (Y, True)
    assert read_quietly(columns(a=[1, -1]), labels="a").Y.tolist() == [[1], [0]]
    assert read_quietly(write("+1 1:2\n-1 1:3\n", "data.svm")).Y.tolist() == [[1], [0]]
    unsure = read_quietly(columns(a=[1, 0], b=[-1, 1]), labels="a,b", unknown=0)
    np.testing.assert_array_equal(unsure.Y, [[1, 0], [NAN, 1]])


def test_minus_one_beside_empty_cells_is_not_guessed(columns, read_quietly):
    path = columns(a=[1, "", -1], b=["", 1, ""])
    for blank in (None, "absent"):
        with pytest.raises(ValueError, match="unknown="):
            read_dataset(path, labels="a,b", blank=blank)
    data = read_quietly(path, labels="a,b", blank="absent", unknown=-1)
    np.testing.assert_array_equal(data.Y, [[1, 0], [0, 1], [NAN, 0]])
    np.testing.assert_array_equal(
        read_quietly(path, labels="a,b", blank="unknown").Y, [[1, NAN], [NAN, 1], [0, NAN]]
    )


def test_unknown_rows_in_lists(write, columns, read_quietly):
    np.testing.assert_array_equal(
        read_quietly(columns(tags=["a;b", "?", "a;?", ""]), unknown="?").Y,
        [[1, 1], [NAN, NAN], [1, NAN], [0, 0]],
    )
    path = write('{"x": 1, "tags": ["a"]}\n{"x": 2}\n{"x": 3, "tags": []}', "data.jsonl")
    np.testing.assert_array_equal(read_quietly(path, unknown="").Y, [[1], [NAN], [0]])
    np.testing.assert_array_equal(
        read_quietly(columns(tags=["[1, -1]", "[0, 1]"]), unknown=-1).Y, [[1, NAN], [0, 1]]
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["pain (chest, back)", "cough"], "cut off inside its brackets.*tag_separator="),
        (["['a;b']", "['a']", "['b']"], "'a;b' in 'tags' is read as one tag"),
        (["[a b]", "[a]", "[b]"], "tag_separator="),
        (["1;2", "45293", "3"], "'45293'.*looks like a date"),
        (["a;b", "0", "a"], "'0'.*no_tags="),
    ],
)
def test_tags_that_are_pieces_or_leftovers(columns, cells, message):
    with pytest.warns(UserWarning, match=message):
        read_dataset(columns(tags=cells))


def test_more_names_that_are_no_answers(columns, read_quietly):
    assert read_quietly(columns(tags=["['y', 'n']", "['n', 'y']"])).tags == ["n", "y"]
    assert read_quietly(columns(grade=["F", "", "F"]), labels="grade").tags == ["F"]
    assert read_quietly(columns(tags=["['yes', 'no']", "['no', 'no']"])).Y.tolist() == [[1, 0], [0, 0]]
    assert read_quietly(columns(tags=["[a b]", "[b]"]), tag_separator="space").Y.tolist() == [[1, 1], [0, 1]]
