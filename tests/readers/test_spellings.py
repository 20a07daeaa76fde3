"""Further ways in which people and programs spell tags, answers, amounts and dates."""

import json

import numpy as np
import openpyxl
import pytest

from noisyml.readers import read_dataset


def joined(tagged, mark=";", nothing="", names=None):
    return [mark.join((names or {}).get(tag, tag) for tag in row) or nothing for row in tagged]


@pytest.mark.parametrize("mark", ["和", "<br>", " [SEP] ", ""])
def test_any_glue_between_names_is_reported(columns, tagged, mark):
    with pytest.warns(UserWarning, match="is read as one tag.*tag_separator"):
        read_dataset(columns(tags=joined(tagged, mark)))


def test_compound_words_are_not_glued_names(columns, read_quietly):
    names = ["foot", "ball", "football", "basket", "basketball"]
    assert read_quietly(columns(tags=names * 4)).tags == sorted(names)


def test_whole_numbers_with_a_point_are_not_joined(columns, read_quietly):
    assert read_quietly(columns(tags=["0", "1;2", "2.0", "1.0", "3"])).tags == ["0", "1", "2", "3"]


def test_a_mark_inside_the_only_item_of_a_list(write, tagged):
    rows = [{"x": at + 0.5, "tags": [cell] if cell else []} for at, cell in enumerate(joined(tagged, "/"))]
    with pytest.warns(UserWarning, match="'cat/dog'.*list them apart"):
        read_dataset(write("\n".join(map(json.dumps, rows))), format="jsonl")


def test_a_conjunction_after_the_last_comma(columns):
    with pytest.warns(UserWarning, match="'and fish'"):
        read_dataset(columns(tags=["cat, dog, and fish", "fish", "cat", "dog"]))


@pytest.mark.parametrize("word", ["no-tags", "NoLabel", "n.a.", "sin etiqueta", "該当なし", "\\N", "-1"])
def test_words_for_no_tags_beside_empty_cells(columns, tagged, word):
    with pytest.warns(UserWarning, match="no_tags="):
        read_dataset(columns(tags=[*joined(tagged, nothing=word)[:-1], ""]))


def test_a_word_for_no_finding_that_once_stands_beside_a_tag(columns, tagged):
    with pytest.warns(UserWarning, match="'No defects'.*no_tags="):
        read_dataset(columns(tags=[*joined(tagged, nothing="No defects"), "cat;No defects"]))


def test_an_unknown_word_for_no_tags_in_a_short_file(columns, tagged):
    with pytest.warns(UserWarning, match="'dim byd'.*no_tags="):
        read_dataset(columns(tags=joined(tagged[:100], nothing="dim byd")))


@pytest.mark.parametrize(
    "names", [("Y", "N", "M"), ("yes", "no", "maybe"), ("NA", "EU", "AS"), ("none", "missing", "on")]
)
def test_real_tags_with_such_names_are_quiet(columns, read_quietly, tagged, names):
    cells = joined(tagged, names=dict(zip(("cat", "dog", "fish"), names, strict=True)))
    assert read_quietly(columns(tags=cells)).tags == sorted(names)


def test_a_filler_beside_tags_is_still_reported(columns, tagged):
    with pytest.warns(UserWarning, match="'nan'"):
        read_dataset(columns(tags=[";".join([*row, *["nan"] * 3][:3]) for row in tagged]))


@pytest.mark.parametrize("cell", ["#ADR!", "#NAZWA?", "#YOK", "[object Object]", "System.String[]", "45322"])
def test_what_a_program_left_in_a_cell(columns, tagged, cell):
    with pytest.warns(UserWarning, match="is read as a tag, but looks like"):
        read_dataset(columns(tags=[*joined(tagged), cell]))


def test_hashtags_are_no_errors(columns, read_quietly):
    assert read_quietly(columns(tags=["#WOW!", "#NYC;#cats", "#NYC"])).tags == ["#NYC", "#WOW!", "#cats"]


@pytest.mark.parametrize("cells", [["a:0.9;b:0.25", "a:0.5"], ["a=1;b=0", "a=0;b=1"]])
def test_names_with_values(columns, cells):
    with pytest.warns(UserWarning, match="names with a value"):
        read_dataset(columns(tags=cells))


def test_invisible_marks_make_no_new_tag(columns):
    with pytest.warns(UserWarning, match="count as one tag"):
        data = read_dataset(columns(tags=["cat", "cat", "cat\u200b;dog", "\u200e"]))
    assert (data.tags, data.Y.tolist()) == (["cat", "dog"], [[1, 0], [1, 0], [1, 1], [0, 0]])


@pytest.mark.parametrize(("yes", "no"), [("VERDADERO", "FALSO"), ("是", "否"), ("on", "off")])
def test_other_answers_count_only_in_several_columns(columns, read_quietly, yes, no):
    path = columns(a=[yes, no, no], b=[yes, yes, no])
    assert read_quietly(path, labels="a,b").Y.tolist() == [[1, 1], [0, 1], [0, 0]]
    assert read_quietly(path, labels="a").tags == sorted([yes, no])


def test_tags_named_like_fractions_are_a_header(columns, read_quietly):
    path = columns(**{"1.1": [0, 1, 1], "1.2": [1, 0, 1]})
    assert read_quietly(path, labels=["1.1", "1.2"]).tags == ["1.1", "1.2"]


def test_a_column_for_the_main_tag_copies_the_labels(columns, read_quietly, tagged):
    main = [row[0] if row else "" for row in tagged]
    with pytest.warns(UserWarning, match="'main' copy the labels"):
        read_dataset(columns(main=main, tags=joined(tagged)))
    read_quietly(columns(main=main[::-1], tags=joined(tagged)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-$1.50", "$2"], [-1.5, 2]),
        (["(1,200.50)", "3.00"], [-1200.5, 3]),
        (["EUR 1.5", "EUR 2"], [1.5, 2]),
        (["1.5kg", "2kg"], [1.5, 2]),
        (["0", "45%"], [0, 0.45]),
        (["2024年2月3日", "03.04.24"], np.array(["2024-02-03", "2024-04-03"], "M8[D]")),
        (["Fri Feb 02 01:00:00 +0100 2024", "Sat Feb  3 00:00:00 2024"], np.array([19755, 19756], "M8[D]")),
        (["9:30", "1:00 PM"], np.array([570, 780], "m8[m]")),
        (["4G", "5G"], ["4G", "5G"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
    ],
)
def test_amounts_and_dates(columns, read_quietly, cells, expected):
    data = read_quietly(columns(x=cells, tags=["a", "b"]))
    assert (np.asarray(data.X)[:, 0] == expected).all()


def test_mixed_units_are_reported(columns, read_quietly, tagged):
    path = columns(x=[f"{at} {'kg' if at % 2 else 'g'}" for at in range(200)], tags=joined(tagged))
    with pytest.warns(UserWarning, match="'0 g'.*one unit"):
        read_dataset(path)
    read_quietly(path, categories="x")


@pytest.mark.filterwarnings("error")
def test_ragged_rows_of_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "tags", None, "note"], [1, "a"], [2, "b", None, "seen", None, " "], [3]):
        book.active.append(row)
    book.save(tmp_path / "ragged.xlsx")
    assert read_dataset(tmp_path / "ragged.xlsx").Y.tolist() == [[1, 0], [0, 1], [0, 0]]
