"""A line finds its own row and tag, or the sheet is refused."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

from noisyml import read_dataset
from noisyml.readers.content import RowContent
from noisyml.review import check_sheet, fixes_table, is_reviewed, read_proba, read_verified, write_table
from noisyml.review.sheets.rewriting import can_be

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(ids, tags=None, **columns):
    columns = columns or {"x": [f"{at}.50" for at in range(len(ids))]}
    frame = pd.DataFrame({"id": ids, **columns, "tags": tags or ["a"] * (len(ids) - 1) + ["b"]})
    return frame.to_csv(index=False)


def cells(text):
    return pd.read_csv(StringIO(text), dtype=str, keep_default_na=False)


def edited(sheet, **columns):
    return cells(sheet).assign(**columns).to_csv(index=False)


def reordered(data, rows):
    return cells(data).iloc[list(rows)].to_csv(index=False)


def changes(data, fixed, by="id"):
    before, after = cells(data), cells(fixed.read_text())
    return dict(after[before["tags"] != after["tags"]][[by, "tags"]].to_numpy().tolist())


@pytest.mark.parametrize(
    ("written", "original", "fits"),
    [
        ("7", "007", True),
        ("7.0", "7", True),
        ("15,2", "15.20", True),
        ("1,234", "1234", True),
        ("4.00638E+12", "4006381333215", True),
        ("4E+12", "4000000333215", True),
        ("1.20E+04", "12E3", True),
        ("1234567890123450000", "1234567890123456789", True),
        ("0.123456789", "0.1234567891234", True),
        ("2-Jan", "1-2", True),
        ("1/2/2024", "2024-01-02", True),
        ("1-Mar", "MARCH1", True),
        ("TRUE", "true", True),
        ("??? x", "कमल x", True),
        ("cafÃ©", "café", True),
        ("15.2", "15.21", False),
        ("4E+12", "4006381333215", False),
        ("4006381333216", "4006381333215", False),
        ("1234567890123456788", "1234567890123456789", False),
        ("3-Jan", "1-2", False),
        ("aB", "Ab", False),
        ("cafè", "café", False),
    ],
)
def test_what_a_spreadsheet_can_make_of_a_cell(written, original, fits):
    assert can_be(written, original) == fits


def test_digests_never_change_since_sheets_hold_them():
    frame = pd.DataFrame({"n": [1.5, 7.0], "t": ["a b", "é"]})
    saved_again = pd.DataFrame({"t": [" a\r\n\xa0b", "e\u0301"], "n": ["1,50", "007"], "empty": ["", "NA"]})
    assert (
        RowContent.of(frame).digests.tolist()
        == RowContent.of(saved_again).digests.tolist()
        == [14892618984614977410, 2844255886808476780]
    )


EAN = [str(4006381333000 + at) for at in range(6)]


@pytest.mark.parametrize(
    ("ids", "written"),
    [
        (EAN, "4.00638E+12"),
        (["15.1", "15.2", "15.20", "15.3", "15.4", "15.5"], "15.2"),
        (["7", "07", "007", "8", "9", "10"], "7"),
        (["1-1", "2-1", "1-2", "1-3", "1-4", "1-5"], "2-Jan"),
        (["(1)", "-3", "(3)", "x", "y", "z"], "(3) "),
    ],
)
def test_a_key_finds_its_row_whatever_became_of_the_id(fix, audited, ids, written):
    data = table(ids, x=["same"] * 6)
    sheet = edited(audited("d.csv", data, [(2, "b")], id="id"), id=written)
    for order in ([0, 1, 2, 3, 4, 5], [0, 2, 1, 3, 4, 5], [1, 2, 3, 4, 5]):
        moved = reordered(data, order)
        assert changes(moved, fix("d.csv", moved, sheet)) == {ids[2]: "a;b"}
    with pytest.raises(ValueError, match="no longer in the data"):
        fix("d.csv", reordered(data, [0, 1, 3, 4, 5]), sheet)


def test_positions_of_an_audit_without_ids_are_not_read_as_ids(fix, audited):
    data = table([3, 2, 0, 1, 4])
    assert changes(data, fix("d.csv", data, audited("d.csv", data, [(1, "b")]), id="id")) == {"2": "a;b"}


def test_a_key_survives_the_data_being_saved_again_or_converted(fix, audited, tmp_path):
    data = table(["007", "008", "009"], x=["0.1234567891234", "2.50", ""], t=["a\r\nb", "TRUE", "c"])
    audited("d.csv", data, [(0, "b"), (1, "b")])
    saved = 'tags;t;x;id\nb;c;NA;9\na;True;2,5;8\na;"a\nb";0,123456789;7\n'
    assert fix("e.csv", saved).read_text() == saved.replace("\na;", '\n"a;b";')
    pd.read_csv(tmp_path / "d.csv").iloc[::-1].to_parquet(tmp_path / "d.parquet", index=False)
    assert pd.read_parquet(fix("d.parquet"))["tags"].tolist() == ["b", "a;b", "a;b"]


def test_a_key_covers_columns_that_the_audit_did_not_use(fix, audited):
    data = table([1, 2, 3], text=["Hello"] * 3, source=["p", "q", "r"])
    sheet, moved = audited("d.csv", data, [(0, "b")], text="text"), reordered(data, [1, 0, 2])
    assert changes(moved, fix("d.csv", moved, sheet), "source") == {"p": "a;b"}
    with pytest.raises(ValueError, match="no longer in the data"):
        fix("d.csv", data.replace(",p,", ",other,"), sheet)


def test_copies_of_a_row_are_told_apart_by_position_and_tags(fix, audited):
    data = "x,tags\n1,a\n1,a\n1,c\n2,b\n"
    sheet = audited("d.csv", data, [(1, "b"), (2, "a")])
    assert fix("d.csv", data, sheet).read_text() == "x,tags\n1,a\n1,a;b\n1,c;a\n2,b\n"
    assert fix(
        "d.csv", "x,tags\n2,b\n1,c\n1,a\n1,a\n".replace("2,b\n1,c", "1,c\n2,b"), sheet
    ).read_text() == ("x,tags\n1,c;a\n2,b\n1,a;b\n1,a\n")
    with pytest.raises(ValueError, match="or a copy of it"):
        fix("d.csv", "x,tags\n1,a\n1,c\n2,b\n", sheet)
    with pytest.raises(ValueError, match="no longer has the tags"):  # else the other copy would get the tag
        fix("d.csv", "x,tags\n1,a\n1,a;b\n1,c;a\n2,b\n", sheet)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"row": 1}, "written for row 0"),
        ({"id": "q"}, "not that of the row"),
        ({"key": "k00000000-x"}, "damaged"),
    ],
)
def test_a_line_that_contradicts_its_key_is_refused(fix, audited, columns, cause):
    data = table(["p", "q", "r"])
    sheet = edited(audited("d.csv", data, [(0, "b")], id="id"), **columns)
    with pytest.raises(ValueError, match=cause):
        fix("d.csv", data, sheet)


def test_lines_of_ones_own_beside_keyed_ones(fix, audited):
    data = table(["p", "q", "r"])
    sheet = cells(audited("d.csv", data, [(0, "b")]))
    own = pd.DataFrame([{"row": 1, "tag": "b", "suggested": 1, "row_tags": "a"}], dtype=str)
    sheet = pd.concat([sheet, own]).to_csv(index=False)
    assert changes(data, fix("d.csv", data, sheet)) == {"p": "a;b", "q": "a;b"}
    with pytest.raises(ValueError, match="may have moved"):
        fix("d.csv", reordered(data, [1, 0, 2]), sheet)


def test_with_other_columns_only_ids_find_the_rows(fix, audited):
    data = table(["p", "q", "r"])
    wider = edited(reordered(data, [1, 0, 2]), note="new")
    sheet = audited("d.csv", data, [(0, "b")], id="id")
    with pytest.warns(UserWarning, match="keys say nothing"):
        assert changes(wider, fix("d.csv", wider, sheet)) == {"p": "a;b"}
    with pytest.raises(ValueError, match="may have moved"):
        fix("d.csv", wider, audited("d.csv", data, [(0, "b")]))


CODES = "x,tags\n1,1.1\n2,1.10\n3,007\n4,1-2;2-1\n5,\n"


@pytest.mark.parametrize(
    ("tag", "written", "meant"),
    [
        ("1.10", "1.1", "1.10"),
        ("1.1", "1.1", "1.1"),
        ("007", "7", "007"),
        ("1-2", "2-Jan", "1-2"),
        ("1.1", "007", "007"),
        ("1-2", "2-1", "2-1"),
        ("1.10", "tag: 1.1", "1.1"),
    ],
)
def test_a_key_finds_its_tag_unless_another_was_typed(fix, audited, tag, written, meant):
    sheet = edited(audited("d.csv", CODES, [(4, tag)]), tag=written)
    assert fix("d.csv", CODES, sheet).read_text() == CODES.replace("5,", f"5,{meant}")


def test_without_a_key_a_tag_must_fit_only_one(fix):
    with pytest.raises(ValueError, match=r"can mean the tags '1\.1', '1\.10'"):
        fix("d.csv", CODES, "row,tag,given,suggested\n4,1.1,0,1\n")
    for line, row in (("4,7,0,1", "5,007"), ("4,tag: 1.1,0,1", "5,1.1"), ("1,1.1,1,0", "2,")):
        assert f"\n{row}\n" in fix("d.csv", CODES, f"row,tag,given,suggested\n{line}\n").read_text()


KEYLESS = "row,id,tag,given,suggested,row_tags\n"


def test_without_a_key_a_respelled_id_needs_one_row_or_its_position(fix):
    data = table(["15.2", "0016", "15.20", "17"])
    assert changes(data, fix("d.csv", data, KEYLESS + "2,15.2,b,0,1,a\n", id="id")) == {"15.20": "a;b"}
    assert changes(data, fix("d.csv", data, KEYLESS + "3,16,b,0,1,a\n", id="id")) == {"0016": "a;b"}
    assert changes(data, fix("d.csv", data, "id,tag,suggested\n15.20,b,1\n", id="id")) == {"15.20": "a;b"}
    for lines in ("1,15.2,b,0,1,a\n", "2,15.2,b,0,1,a\n0,16,b,0,1,a\n"):
        with pytest.raises(ValueError, match="fits 2 rows"):
            fix("d.csv", data, KEYLESS + lines, id="id")


@pytest.mark.parametrize("options", [{}, {"id": "id"}])
def test_without_a_key_rounded_ids_need_proof_that_no_row_moved(fix, options):
    tags = ["c"] * 100
    tags[10:12], tags[50] = ["a", "a"], "b"
    data = table([str(4006381333000 + at) for at in range(100)], tags)
    lines = ["10,4.00638E+12,b,0,1,a\n", "50,4.00638E+12,a,0,1,b\n"]
    assert list(changes(data, fix("d.csv", data, KEYLESS + "".join(lines), **options))) == [
        "4006381333010",
        "4006381333050",
    ]
    with pytest.raises(ValueError, match="fits 99 rows"):  # the neighbour has the same tags
        fix("d.csv", reordered(data, range(1, 100)), KEYLESS + lines[0], **options)


def test_without_a_key_the_whole_text_counts(fix):
    data = 'text,tags\n"Hello,\nparcel",a\n"Hello,\nparcel late",a\n"hello, parcel",a\nbye,b\n'
    for row in (1, 2):
        with pytest.raises(ValueError, match="lacks the text"):
            fix("d.csv", data, f'row,tag,suggested,text,row_tags\n{row},b,1,"Hello,\nparcel",a\n')
    fixed = fix("d.csv", data, 'row,tag,suggested,text,row_tags\n0,b,1,"Hello,\r\nparcel",a\n')
    assert changes(data, fixed, "text") == {"Hello,\nparcel": "a;b"}


def test_without_a_key_ids_that_repeat_positions_must_have_one_reading(fix):
    from_one, line = table([1, 2, 3, 4]), KEYLESS + "1,1,b,0,1,a\n"
    with pytest.raises(ValueError, match="could be the data's, or the positions"):
        fix("d.csv", from_one, line, id="id")
    assert changes(from_one, fix("d.csv", from_one, line)) == {"2": "a;b"}
    with pytest.raises(ValueError, match="Set id="):
        fix("d.csv", table([1, 0, 2, 3]), line)


def test_answers_find_their_rows_and_tags(tmp_path):
    data = table(EAN, ["1.1", "1.10", "007", "text", "", ""])
    (tmp_path / "d.csv").write_text(data)
    sheet, _ = check_sheet(read_dataset(tmp_path / "d.csv", id="id"), None, 6)
    assert list(sheet)[3:-1] == ["007", "tag: 1.1", "tag: 1.10", "tag: text"]
    sheet = sheet[sheet["row"] == 4].assign(id="4.00638E+12", **{"007": 1, "tag: 1.10": 0})
    write_table(sheet.rename(columns={"007": "7"}), str(tmp_path / "s.csv"))
    (tmp_path / "d.csv").write_text(reordered(data, [0, 1, 2, 3, 5, 4]))
    verified = read_verified(tmp_path / "s.csv", read_dataset(tmp_path / "d.csv", id="id"))
    assert (verified.rows.tolist(), verified.sampling) == ([5], "random")
    np.testing.assert_array_equal(verified.cells.to_array()[5], [1, np.nan, 0, np.nan])


def test_probabilities_follow_any_column_of_ids(tmp_path):
    (tmp_path / "d.csv").write_text("path,x,tags\n007,1,a\n008,2,b\n")
    (tmp_path / "p.csv").write_text("path,a,b\n008,0.25,1\n007,0.5,0\n")
    with pytest.warns(UserWarning, match="matched by 'path'"):
        assert read_proba(tmp_path / "p.csv", read_dataset(tmp_path / "d.csv"))[1][:, 0].tolist() == [
            0.5,
            0.25,
        ]
    (tmp_path / "p.csv").write_text("path,a,b\n8,0.25,1\n7,0.5,0\n")
    dataset = read_dataset(tmp_path / "d.csv", id="path")
    assert read_proba(tmp_path / "p.csv", dataset)[1][:, 0].tolist() == [0.5, 0.25]


def test_any_edit_makes_a_list_reviewed(audited, tmp_path):
    data = table(["p", "q", "r"], text=["=1+1", 'é "x"\r\n y', " 007 "])
    sheet, path = audited("d.csv", data, [(0, "b"), (1, "b"), (2, "a")], text="text"), tmp_path / "fixes.csv"
    assert not is_reviewed(path)
    edits = [{"suggested": 0}, {"tag": "a"}, {"accept": "no"}, {"why": "hm"}, {"key": ""}, {"swap_with": "a"}]
    for changed in (*(edited(sheet, **columns) for columns in edits), reordered(sheet, [0, 2])):
        path.write_text(changed, encoding="utf-8")
        assert is_reviewed(path)
    path.write_text(reordered(sheet, [2, 1, 0]), encoding="utf-8")
    assert not is_reviewed(path)


def test_further_columns_do_not_disturb(fix, audited):
    data = table(["p", "q", "r"])
    sheet = edited(audited("d.csv", data, [(0, "b"), (0, "a")]), swapped_with=["y", "n"], score=[0.5, 2])
    assert changes(data, fix("d.csv", data, sheet)) == {"p": "b"}
    assert changes(data, fix("d.csv", data, reordered(sheet, [0]))) == {"p": "a;b"}


def test_a_saved_index_that_only_counts_lines_is_no_id(tmp_path):
    (tmp_path / "d.csv").write_text(",x,tags\n2,1,a\n0,2,b\n1,3,b\n")
    (tmp_path / "p.csv").write_text(",a,b\n0,0.25,1\n1,0.5,0\n2,0.75,0\n")
    assert read_proba(tmp_path / "p.csv", read_dataset(tmp_path / "d.csv"))[1][:, 0].tolist() == [
        0.25,
        0.5,
        0.75,
    ]


def test_a_line_of_ones_own_does_not_turn_positions_into_ids(fix):
    data = table(["1", "2", "3", "x", "y"], ["a", "a", "a", "a", "b"])
    with pytest.raises(ValueError, match="could be the data's, or the positions"):
        fix("d.csv", data, KEYLESS + "1,1,b,0,1,a\n2,2,b,0,1,a\n3,x,b,0,1,a\n", id="id")


def test_keys_tell_the_label_columns_where_nothing_else_does(fix, audited):
    data = "flag,a,b,c,x\n0,0,0,0,1\n1,0,0,1,2\n"
    sheet = cells(audited("d.csv", data, [(0, "b")], labels="a,b,c")).drop(columns="read_with")
    moved = reordered(data, [1, 0])
    assert fix("d.csv", moved, sheet.to_csv(index=False)).read_text() == moved.replace("0,0,0,0", "0,0,1,0")
    with pytest.raises(ValueError, match="'read_with' holds"):
        fix("d.csv", moved, sheet.assign(read_with='{"where": 3}').to_csv(index=False))


@pytest.mark.parametrize("has_key", [True, False])
def test_the_given_class_of_votes_needs_no_majority(tmp_path, has_key):
    (tmp_path / "d.csv").write_text("item,who,tags\np,1,fox\np,2,owl\nq,1,cat\nq,2,cat\n")
    dataset = read_dataset(tmp_path / "d.csv", id="item", annotator="who", features=())
    errors = pd.DataFrame({"row": [0], "given": "fox", "suggested": "cat", "probability": 0.9})
    sheet = fixes_table(errors, dataset).drop(columns=[] if has_key else "key")
    assert read_verified(sheet, dataset).cells.values.tolist() == [[1, 0, 0], [0, 0, 0]]
    with pytest.raises(ValueError, match="'owl' of row 0 is given as 1, but in the data it is 0"):
        read_verified(sheet.assign(given="owl"), dataset)


def test_a_swap_needs_two_tags_and_one_line(fix):
    data, header = "x,tags\n1,a\n2,b;c\n", "row,tag,suggested,swap_with\n"
    assert fix("d.csv", data, header + "0,b,1,a\n").read_text() == data.replace("1,a", "1,b")
    for lines, cause in (("0,a,1,a\n", "swapped with itself"), ("0,b,1,a\n0,c,1,a\n", "swap one tag")):
        with pytest.raises(ValueError, match=cause):
            fix("d.csv", data, header + lines)
