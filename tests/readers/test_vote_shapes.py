"""Votes in every shape read as one line per vote does, and each piece of advice leads to that."""

import json

import numpy as np
import pandas as pd
import pytest

from noisyml import Votes
from noisyml.readers import read_dataset

N_ROWS, PEOPLE, TOPICS = 90, ["ann_1", "ann_2", "ann_3"], np.array(["billing", "delivery", "log_in"])
TEXTS = [f"ticket {row} is about something" for row in range(N_ROWS)]


@pytest.fixture(scope="module")
def classes():
    """Rows x people, with a fifth of the votes at random and a tenth missing (-1)."""
    rng = np.random.default_rng(0)
    true = rng.integers(3, size=(N_ROWS, 1))
    votes = np.where(rng.random((N_ROWS, 3)) < 0.2, rng.integers(3, size=(N_ROWS, 3)), true)
    votes[:, 1:][rng.random((N_ROWS, 2)) < 0.1] = -1
    return votes


def listed(data):
    votes = data.votes
    names = [";".join(np.array(data.tags)[row == 1]) for row in votes.Y.values]
    return sorted(zip(votes.rows.tolist(), map(str, votes.annotators), names, strict=True))


def expected(classes, people=PEOPLE):
    return sorted(
        (row, people[at], TOPICS[classes[row, at]]) for row, at in np.argwhere(classes >= 0).tolist()
    )


def test_a_column_per_annotator(write, read_quietly, classes):
    cells = np.where(classes >= 0, TOPICS[classes], "")
    path = write(pd.DataFrame(cells, columns=PEOPLE).assign(text=TEXTS).to_csv(index=False))
    with pytest.raises(ValueError, match=r"votes='ann_\*'"):
        read_dataset(path, text="text", labels="ann_*")
    assert listed(read_quietly(path, text="text", votes="ann_*")) == expected(classes)


def test_rules_that_abstain_with_minus_one(write, read_quietly, classes):
    path = write(
        pd.DataFrame(classes, columns=["lf_a", "lf_b", "lf_c"]).assign(text=TEXTS).to_csv(index=False)
    )
    with pytest.warns(UserWarning, match=r"-1 is read as a class.*unknown"):
        read_dataset(path, text="text", votes="lf_*")
    data = read_quietly(path, text="text", votes="lf_*", unknown="-1")
    assert (data.tags, len(data.votes.rows)) == (["0", "1", "2"], (classes >= 0).sum())


def test_a_column_per_annotator_of_one_tag(write, read_quietly, classes):
    on = (classes == 0).astype(int)
    path = write(pd.DataFrame(on, columns=PEOPLE).assign(text=TEXTS).to_csv(index=False))
    with pytest.warns(UserWarning, match=r"votes='ann_\*'"):
        read_dataset(path, text="text", labels="ann_*")
    assert read_quietly(path, text="text", votes="ann_*").Y[:, 0].tolist() == (on.sum(axis=1) > 1).tolist()


@pytest.mark.parametrize("pattern", ["{tag}_{annotator}", "{annotator}:{tag}"])
def test_a_column_per_tag_and_annotator(write, read_quietly, classes, pattern):
    classes, people = abs(classes), ["kim", "lee", "max"]
    cells = {
        pattern.format(tag=tag, annotator=who): (classes[:, at] == number).astype(int)
        for number, tag in enumerate(TOPICS)
        for at, who in enumerate(people)
    }
    path = write(pd.DataFrame(cells).assign(text=TEXTS).to_csv(index=False))
    with pytest.warns(UserWarning, match="votes=") as caught:
        read_dataset(path, text="text", labels=list(cells))
    assert pattern in str(caught[0].message)
    assert listed(read_quietly(path, text="text", votes=pattern)) == expected(classes, people)


def test_real_tags_are_not_taken_for_votes(columns, read_quietly):
    on = np.random.default_rng(0).random((3, 200)) < 0.4
    path = columns(**{f"label_{at}": own.astype(int) for at, own in enumerate(on)})
    assert read_quietly(path, labels="label_*").votes is None


def test_counts_of_votes_are_named(columns, classes):
    counts = {tag: (classes == at).sum(axis=1) for at, tag in enumerate(TOPICS)}
    with pytest.raises(ValueError, match="counts of votes"):
        read_dataset(columns(**counts), labels=list(counts))


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_parallel_lists(tmp_path, read_quietly, classes, suffix):
    frame = pd.DataFrame({"text": TEXTS, "answers": [TOPICS[row[row >= 0]].tolist() for row in classes]})
    frame["answers.users"] = [np.array(PEOPLE)[row >= 0].tolist() for row in classes]
    path = tmp_path / f"export.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{suffix}")(path, index=False)
    with pytest.warns(UserWarning, match=r"annotator='answers.users'"):
        read_dataset(path, text="text", labels="answers")
    data = read_quietly(path, text="text", labels="answers", annotator="answers.users")
    assert listed(data) == expected(classes)


def test_parallel_lists_of_unequal_length_are_refused():
    frame = pd.DataFrame({"x": [1.5, 2.5], "labels": [["a", "b"], ["a"]], "users": [["u", "v"], ["u", "v"]]})
    with pytest.raises(ValueError, match="not one answer for each"):
        read_dataset(frame, annotator="users")


def test_a_file_per_annotator(tmp_path, read_quietly, classes):
    for at, who in enumerate(PEOPLE):
        rows = np.flatnonzero(classes[:, at] >= 0).tolist()
        lines = [
            json.dumps({"id": row, "text": TEXTS[row], "label": [TOPICS[classes[row, at]]]}) for row in rows
        ]
        (tmp_path / f"{who}.jsonl").write_text("\n".join(lines))
    options = {"text": "text", "labels": "label", "id": "id"}
    with pytest.raises(ValueError, match="annotator='file'"):
        read_dataset(tmp_path, **options)
    data = read_quietly(tmp_path, **options, annotator="file")
    assert listed(data) == expected(classes, [f"{who}.jsonl" for who in PEOPLE])


def test_files_of_other_shapes_are_not_joined(tmp_path):
    (tmp_path / "a.csv").write_text("x,tags\n1,cat\n")
    (tmp_path / "b.csv").write_text("y,tags\n1,cat\n")
    with pytest.raises(ValueError, match=r"b\.csv has other columns"):
        read_dataset(tmp_path)


def test_lines_that_all_lack_the_last_cells(write):
    lines = [f"{row // 2},w{row % 2},text of {row // 2},cat" for row in range(8)]
    path = write("\n".join(["HITId,WorkerId,Input.text,Answer.pet,Approve,Reject", *lines]))
    data = read_dataset(path, text="Input.text", labels="Answer.pet", id="HITId", annotator="WorkerId")
    assert (len(data.Y), len(data.votes.rows)) == (4, 8)


def test_a_frame_of_votes_for_numbered_classes():
    frame = pd.DataFrame({"task": [0, 0, 1, 1], "worker": list("abab"), "label": [0, 2, 1, 1]})
    votes = Votes.from_frame(frame, row="task", annotator="worker", labels="label")
    assert votes.Y.values.tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 0]]


def test_spellings_of_a_name_are_one_annotator_unless_both_vote_on_a_row(columns):
    path = columns(x=None, id=[1, 1, 2, 2], who=["Kim", "Lee", "KIM", "Lee"], tags=list("abab"))
    with pytest.warns(UserWarning, match="one annotator"):
        assert set(read_dataset(path, id="id", annotator="who").votes.annotators) == {"Kim", "Lee"}
    path = columns(x=None, id=[1, 1, 2, 2], who=["aB", "Ab", "aB", "Ab"], tags=list("abab"))
    assert set(read_dataset(path, id="id", annotator="who").votes.annotators) == {"aB", "Ab"}


def test_no_column_of_a_pattern_is_dropped_for_what_it_holds(write, read_quietly, classes):
    names, options = (
        ["late_kim", "late_lee", "lost_kim", "lost_lee"],
        {"text": "text", "votes": "{tag}_{annotator}"},
    )
    frame = pd.DataFrame(1.0 * (classes[:, [0, 1, 0, 1]] == [0, 0, 1, 1]), columns=names).assign(text=TEXTS)
    votes = read_quietly(write(frame.to_csv(index=False, float_format="%e")), **options).votes
    assert votes.Y.values.sum() == frame[names].sum(axis=None)
    with pytest.raises(ValueError, match="perhaps"):
        read_dataset(write(frame.assign(lost_lee="perhaps").to_csv(index=False)), **options)
