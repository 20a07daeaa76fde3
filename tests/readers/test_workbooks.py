"""What a workbook shows is what is read."""

import zipfile
from datetime import datetime

import openpyxl
import pytest

from noisyml.readers import read_dataset


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows, merged=(), **replacements):
        """``replacements`` change the workbook's XML, as pairs of old and new."""
        book, plain, path = openpyxl.Workbook(), tmp_path / "plain.xlsx", tmp_path / "data.xlsx"
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(plain)
        with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w") as copy:
            for name in source.namelist():
                content = source.read(name).decode()
                for old, new in replacements.values():
                    content = content.replace(old, new)
                copy.writestr(name, content)
        return path

    return workbook


def test_an_error_names_its_cell(workbook):
    with pytest.raises(ValueError, match="'#REF!' in cell C4"):
        read_dataset(workbook([[], [None, "x", "tags"], [None, 1, "a"], [None, 2, "#REF!"]]))
    with pytest.raises(ValueError, match="'#VALUE!' at cell C3"):
        read_dataset(workbook([["x", "a", "b"], [1, 0, 1], [2, 1, "#VALUE!"]]), labels="a,b")
    with pytest.raises(ValueError, match="'#DIV/0!' at cell A3"):
        read_dataset(workbook([["x", "tags"], [1, "a"], ["#DIV/0!", "b"]]))


def test_dates_in_place_of_tags_or_numbers(workbook):
    with pytest.raises(ValueError, match=r"date.*cell B3"):
        read_dataset(workbook([["x", "tags"], [1, "3"], [2, datetime(2024, 1, 2)]]))
    with pytest.raises(ValueError, match=r"mixes dates.*cell A3"):
        read_dataset(workbook([["x", "tags"], [13.5, "a"], [datetime(2024, 5, 1), "b"], [20.5, "b"]]))


def test_cells_merged_down(workbook, read_quietly):
    rows = [["x", "kind", "tags"], [1, "u", "a;b"], [2], [3, "v"], [4, "v", "b"]]
    data = read_quietly(workbook(rows, ["C2:C4", "B2:B3"]))
    assert (data.Y.tolist(), data.X["kind"].tolist()) == ([[1, 1]] * 3 + [[0, 1]], list("uuvv"))


def test_cells_merged_across(workbook, read_quietly):
    rows = [["x", "a", "b"], [1, 1], [2], [3, 0, 1]]
    assert read_quietly(workbook(rows, ["B2:C3"]), labels="a,b").Y.tolist() == [[1, 1], [1, 1], [0, 1]]
    with pytest.warns(UserWarning, match="row 2, text is merged"):
        data = read_dataset(workbook([["x", "text", "tags"], [1, "long"], [2, "short", "a"]], ["B2:C2"]))
    assert data.tags == ["a"]


def test_merged_titles_headers_and_headings(workbook):
    rows = [["Report"], ["text", "Tags"], [None, "a", "b"], ["hi", 1, 0], ["Part two"], ["ho", 0, 1]]
    with pytest.warns(UserWarning, match="above the column names"), pytest.warns(UserWarning, match="row 5"):
        data = read_dataset(workbook(rows, ["A1:C1", "A2:A3", "B2:C2", "A5:C5"]), text="text", labels="a,b")
    assert (data.texts, data.Y.tolist()) == (["hi", "ho"], [[1, 0], [0, 1]])


def test_a_merged_id_over_one_line_per_tag(workbook, read_quietly):
    path = workbook(
        [["id", "text", "tag"], [7, "hi", "a"], [None, None, "b"], [8, "ho", "b"]], ["A2:A3", "B2:B3"]
    )
    assert read_quietly(path, text="text", id="id", merge_rows=True).Y.tolist() == [[1, 1], [0, 1]]


def test_escaped_characters(workbook, read_quietly):
    texts = {
        "a_x000A_b_x000d__x0009_": "a\nb\r\t",
        "_x005F_x000A_": "_x000A_",
        "_xD83D__xDE00_": "😀",
        "x_x": "x_x",
    }
    data = read_quietly(workbook([["text", "tags"], *([text, "a"] for text in texts)]), text="text")
    assert data.texts == list(texts.values())


def test_strict_workbooks(workbook, read_quietly):
    usual, strict = "http://schemas.openxmlformats.org/", "http://purl.oclc.org/ooxml/"
    path = workbook(
        [["x", "tags"], [1.5, "a;b"], [2.5]],
        ["B2:B3"],
        main=(usual + "spreadsheetml/2006/main", strict + "spreadsheetml/main"),
        links=(usual + "officeDocument/2006/relationships", strict + "officeDocument/relationships"),
    )
    data = read_quietly(path)
    assert (data.X.tolist(), data.Y.tolist()) == ([[1.5], [2.5]], [[1, 1], [1, 1]])
