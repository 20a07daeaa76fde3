"""Labels that mean something else than a row's tags, and the advice that leads to the right reading."""

import json

import numpy as np
import pandas as pd
import pytest

from noisyml.readers import read_dataset


def test_a_yes_or_no_for_each_line(write, read_quietly):
    rng = np.random.default_rng(0)
    true = np.where(rng.random((60, 3)) < 0.2, np.nan, rng.random((60, 3)) < 0.4)
    true[:, 0] = np.nan_to_num(true[:, 0])
    lines = [
        {"text": f"the text {row}", "label": "abc"[tag], "answer": "accept" if true[row, tag] else "reject"}
        for row, tag in np.argwhere(~np.isnan(true)).tolist()
    ]
    path, options = (
        write("\n".join(map(json.dumps, lines)), "data.jsonl"),
        {"text": "text", "labels": "label"},
    )
    for more in ({}, {"id": "text", "merge_rows": True}):
        with pytest.warns(UserWarning, match="answer") as caught:
            read_dataset(path, **options, **more)
        assert not any("merge_rows" in str(each.message) for each in caught)
    np.testing.assert_array_equal(read_quietly(path, **options, id="text", answer="answer").Y, true)


def test_an_answer_that_is_neither_yes_nor_no(columns):
    with pytest.raises(ValueError, match=r"'perhaps'.*unknown"):
        read_dataset(columns(tags=list("abc"), ok=["yes", "no", "perhaps"]), answer="ok")


def test_a_tag_that_is_both_accepted_and_rejected_is_unknown(columns):
    path = columns(x=[1.5] * 3, id=[1, 1, 1], tags=list("aab"), ok=["yes", "no", "yes"])
    with pytest.warns(UserWarning, match="both accepted and rejected"):
        np.testing.assert_array_equal(read_dataset(path, id="id", answer="ok").Y, [[np.nan, 1]])


@pytest.mark.parametrize("mark", [" > ", "/", "::"])
def test_tag_paths(columns, read_quietly, mark):
    path = columns(tags=["Orders", f"Orders{mark}Billing", f"Orders{mark}Late", "Account"] * 10)
    with pytest.warns(UserWarning, match=f"tag_path='{mark.strip()}'"):
        read_dataset(path)
    data = read_quietly(path, tag_path=mark.strip())
    assert dict(zip(data.tags, data.Y.sum(axis=0), strict=True))["Orders"] == 30


def test_an_llms_decorated_answers(columns):
    cells = [
        "billing",
        "**billing**",
        "Label: login",
        "login",
        '"login".',
        "billing (likely)",
        "NOT_PARSABLE",
    ]
    path = columns(tags=cells * 6)
    with pytest.warns(UserWarning, match="unknown|billing") as caught:
        read_dataset(path)
    advice = " ".join(str(each.message) for each in caught)
    assert "NOT_PARSABLE" in advice
    assert "tag_separator" not in advice
    with pytest.warns(UserWarning, match=r"\*\*billing"):
        data = read_dataset(path, unknown="NOT_PARSABLE")
    assert (data.tags, np.nansum(data.Y, axis=0).tolist()) == (["billing", "login"], [18, 18])


def test_a_line_of_units(write, read_quietly):
    path = write(
        "text,tags\n(free text),(list)\n" + "".join(f"some words {row},cat;dog\n" for row in range(9))
    )
    with pytest.warns(UserWarning, match="line of units") as caught:
        read_dataset(path, text="text")
    assert "where='text!=(free text)'" in str(caught[-1].message)
    assert read_quietly(path, text="text", where="text!=(free text)").tags == ["cat", "dog"]


def test_classes_that_are_named_beside_their_numbers(write):
    lines = [
        {"source": f"the text {row}", "job": row % 2, "job-metadata": {"class-name": ["cat", "dog"][row % 2]}}
        for row in range(6)
    ]
    data = read_dataset(
        write("\n".join(map(json.dumps, lines)), "output.manifest"), text="source", labels="job"
    )
    assert (data.tags, data.Y[:2].tolist()) == (["cat", "dog"], [[1, 0], [0, 1]])


def test_a_column_of_checked_answers(columns, read_quietly):
    data = read_quietly(columns(tags=list("abab"), gold=["", "a", "", "b"]), verified="gold")
    assert data.feature_names == ["x"]
    assert data.verified.known.any(axis=1).tolist() == [False, True, False, True]
    assert data.verified.values[[1, 3]].tolist() == [[1, 0], [0, 1]]


def test_a_folder_with_parts_gains_a_column(tmp_path):
    for name, n_rows in {"train-00000": 5, "test-00000": 3}.items():
        frame = pd.DataFrame({"x": np.arange(n_rows) + 0.5, "tags": ["a", "b", "a", "b", "a"][:n_rows]})
        frame.to_parquet(tmp_path / f"{name}.parquet")
    assert read_dataset(tmp_path).feature_names == ["x"]
    assert [len(read_dataset(tmp_path, where={"split": part}).Y) for part in ("train", "test")] == [5, 3]
