"""Random tables go through an audit's sheets, a spreadsheet, sorting and ``fix``."""

import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyml import read_dataset
from noisyml.cli import main
from noisyml.review import apply_fixes, check_sheet, fixes_table, read_verified, write_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IDS = [
    [str(4006381333000 + at) for at in range(12)],
    [str(1234567890123456700 + at) for at in range(12)],
    [f"{whole}.{part}" for whole in (1, 2) for part in ("1", "10", "100", "2", "20", "3")],
    ["0" * zeros + digit for zeros in range(3) for digit in "0123"],
    [f"{month}-{day}" for month in (1, 2, 3) for day in (1, 2, 3, 4)],
    [str(at) for at in range(12)],
    ["1E3", "1000", "1e3", "true", "TRUE", "=1+1", "-5", "+5", "5", "'5", "é", "ü"],
]
TAGS = [["cat", "dog", "text"], ["1.1", "1.10", "2"], ["007", "7", "70"], ["1-2", "2-1", "=x"]]
TEXTS = ["Hello,\nparcel", "Hello,\ninvoice", "hello", "0.50", "=A1", "कमल", ""]


def as_a_spreadsheet_saves(cell):
    if re.fullmatch(r"[-+]?\d+\.?\d*([eE]\d+)?", cell):
        return f"{float(cell):.5E}" if abs(float(cell)) >= 1e11 else f"{float(cell):.10g}"
    if match := re.fullmatch(r"([1-3])-(\d)", cell):
        return f"{match[2]}-{('Jan', 'Feb', 'Mar')[int(match[1]) - 1]}"
    return cell.upper() if cell.lower() == "true" else cell.encode("cp1252", "replace").decode("cp1252")


def read_cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")


def through_a_spreadsheet(path, seed, delimiter=","):
    sheet = read_cells(path).map(as_a_spreadsheet_saves).rename(columns=as_a_spreadsheet_saves)
    sheet.sample(frac=1, random_state=seed).to_csv(path, index=False, sep=delimiter, encoding="cp1252")


def as_frame(rows, values, tags, as_lists):
    frame = pd.DataFrame(rows, columns=["name", "body"])
    if as_lists:
        return frame.assign(labels=[";".join(np.array(tags)[row > 0]) for row in values])
    return frame.assign(**{f"{tag}": values[:, at] for at, tag in enumerate(tags)})


def contents(path, tags, as_lists):
    """Each row as its cells and its set of tags."""
    frame = read_cells(path)
    if as_lists:
        sets = [frozenset(filter(None, cell.split(";"))) for cell in frame["labels"]]
    else:
        sets = [frozenset(tag for tag in tags if row[tag] == "1") for _, row in frame.iterrows()]
    return list(zip(frame["name"], frame["body"], sets, strict=True))


@st.composite
def cases(draw):
    n_rows, has_ids = draw(st.integers(3, 10)), draw(st.booleans())
    family = draw(st.sampled_from(IDS))
    names = draw(st.lists(st.sampled_from(family), min_size=n_rows, max_size=n_rows, unique=has_ids))
    texts = draw(st.lists(st.sampled_from(TEXTS), min_size=n_rows, max_size=n_rows))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    values = (rng.random((n_rows, 3)) < 0.3).astype(int)
    is_wrong = rng.random(values.shape) < 0.15
    is_wrong[rng.integers(n_rows), rng.integers(3)] = True
    order = draw(st.permutations(range(n_rows)))[draw(st.integers(0, 1)) :]
    # The last row keeps every tag in the data.
    rows = [*zip(names, texts, strict=True), ("last", "all")]
    values, is_wrong = np.vstack([values, [1, 1, 1]]), np.vstack([is_wrong, [False] * 3])
    return rows, values, is_wrong, [*order, n_rows], has_ids


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(cases(), st.sampled_from(TAGS), st.booleans(), st.booleans(), st.sampled_from(",;"))
def test_a_line_changes_its_own_cell_or_nothing(case, tags, as_lists, by_answers, delimiter):
    rows, values, is_wrong, order, has_ids = case
    options = {"labels": "labels" if as_lists else tags, "text": "body"} | ({"id": "name"} if has_ids else {})
    with tempfile.TemporaryDirectory() as folder:
        data, sheet, out, right = (Path(folder, f"{name}.csv") for name in ("data", "sheet", "out", "right"))
        as_frame(rows, values, tags, as_lists).to_csv(data, index=False)
        dataset, truth = read_dataset(data, **options), values ^ is_wrong
        if by_answers:
            lines = check_sheet(dataset, dataset.texts, len(rows))[0]
            lines = lines[is_wrong.any(axis=1)[lines["row"]]].copy()
            lines[list(lines)[4:-1]] = truth[lines["row"]][:, [tags.index(tag) for tag in dataset.tags]]
        else:
            at, tag = np.nonzero(is_wrong)
            errors = {
                "row": at,
                "tag": np.array(tags)[tag],
                "given": values[is_wrong],
                "suggested": truth[is_wrong],
            }
            lines = fixes_table(pd.DataFrame(errors).assign(probability=0.9), dataset, dataset.texts)
        write_table(lines, sheet)
        through_a_spreadsheet(sheet, len(rows), delimiter)
        as_frame(rows, values, tags, as_lists).iloc[order].to_csv(data, index=False)
        as_frame(rows, truth, tags, as_lists).iloc[order].to_csv(right, index=False)
        named, copies = {rows[at] for at in np.flatnonzero(is_wrong.any(axis=1))}, Counter(rows)
        if any(rows[at] in named for at in set(range(len(rows))) - set(order)):
            with pytest.raises(ValueError, match="no longer in the data"):
                apply_fixes(data, sheet, out)
            assert not out.exists()
            return
        has_copies = any(copies[row] > 1 for row in named)
        try:
            apply_fixes(data, sheet, out)
        except ValueError:
            assert has_copies  # one may have taken the place of another
            return
        # Rows that were the same in every cell are interchangeable.
        arranged = Counter if has_copies else list
        assert arranged(contents(out, tags, as_lists)) == arranged(contents(right, tags, as_lists))
        if by_answers and not has_copies:
            moved = read_dataset(data, **options)
            verified = read_verified(sheet, moved, moved.texts)
            assert verified.rows.tolist() == np.flatnonzero(is_wrong[order].any(axis=1)).tolist()


def test_an_audit_without_ids_and_a_fix_with_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, tags = np.random.default_rng(0), TAGS[1]
    truth = (rng.random((300, 3)) < 0.4).astype(int)
    values = truth ^ (rng.random(truth.shape) < 0.1)
    frame = as_frame([(str(at), "") for at in rng.permutation(300)], values, tags, as_lists=True)
    frame.assign(**{f"x{at}": 9 * truth[:, at] + rng.normal(size=300).round(2) for at in range(3)}).to_csv(
        "d.csv", index=False
    )
    assert main(["audit", "d.csv", "--features", "x*", "--out", "a"]) == 0
    listed = read_cells("a/label_errors.csv")
    for row, tag in zip(listed["row"].astype(int), listed["tag"], strict=True):
        values[row, tags.index(tag)] ^= 1
    assert len(listed) > 50
    through_a_spreadsheet("a/label_errors.csv", 0)
    order = np.argsort(read_cells("d.csv")["x0"].astype(float).to_numpy())
    read_cells("d.csv").iloc[order].to_csv("d.csv", index=False)
    assert main(["fix", "d.csv", "--id", "name", "--fixes", "a/label_errors.csv", "--out", "fixed.csv"]) == 0
    assert [row[2] for row in contents("fixed.csv", tags, True)] == [
        set(np.array(tags)[row > 0]) for row in values[order]
    ]
