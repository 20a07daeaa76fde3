"""Which lines become which rows: filters, merged lines, votes, and files without a header."""

import numpy as np
import pandas as pd
import pytest

from noisyml.labels import as_labels
from noisyml.readers import read_dataset
from noisyml.readers.doubts.copies import label_copies
from noisyml.readers.read import read_table

VOTES = pd.DataFrame(
    {
        "id": ["q", "p", "q", "q", "p"],
        "who": ["ann", "ann", "bo", "cy", "bo"],
        "size": [2.5, 1.5, 2.5, 2.5, 1.5],
        "tags": ["cat", "dog", "cat;dog", "", "dog"],
    }
)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "feather": lambda frame, path: frame.to_feather(path),
    "arff": lambda frame, path: path.write_text(
        "@relation r\n@attribute id string\n@attribute who string\n@attribute size real\n"
        "@attribute tags string\n@data\n" + frame.to_csv(index=False, header=False, quoting=2)
    ),
}


@pytest.fixture(params=WRITERS)
def votes_file(request, tmp_path):
    path = tmp_path / f"votes.{request.param}"
    WRITERS[request.param](VOTES, path)
    return path


def test_votes_in_every_table_format(votes_file, read_quietly):
    data = read_quietly(votes_file, labels="tags", id="id", annotator="who")
    assert (list(data.ids), data.X.tolist(), data.Y.tolist()) == (
        ["q", "p"],
        [[2.5], [1.5]],
        [[1, 0], [0, 1]],
    )
    assert (data.votes.rows.tolist(), data.votes.annotators.tolist()) == ([0, 1, 0, 0, 1], list(VOTES["who"]))
    assert data.votes.Y.values.tolist() == [[1, 0], [0, 1], [1, 1], [0, 0], [0, 1]]
    assert data.origin.records_of(0).tolist() == [0, 2, 3]


def test_filtered_and_merged_in_every_table_format(votes_file, read_quietly):
    data = read_quietly(
        votes_file, labels="tags", id="id", merge_rows=True, features="size", where=["who!=ann", "size=2.50"]
    )
    assert (list(data.ids), data.Y.tolist(), data.votes) == (["q"], [[1, 1]], None)
    assert (data.origin.records.tolist(), data.origin.n_records) == ([2, 3], 5)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        (
            {"size": [2.5, 1.5, 2.5, 9, 1.5]},
            {},
            "id 'q' differ in 'size': '2.5' at line 2, and '9.0' at line 5",
        ),
        ({"who": ["ann", "ann", "bo", "bo", "bo"]}, {}, "'bo' votes on the id 'q' at both line 4 and line 5"),
        ({"who": ["ann", "", "bo", "cy", "bo"]}, {}, "annotator column 'who' is empty at line 3"),
        ({}, {"id": None}, "annotator=.* needs .*id="),
        ({}, {"annotator": None}, "'q' stands at both line 2 and line 4.*merge_rows=.*annotator="),
    ],
)
def test_votes_that_do_not_add_up(write, changes, options, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(
            write(VOTES.assign(**changes).to_csv(index=False)), **{"id": "id", "annotator": "who"} | options
        )


def test_votes_without_features_or_with_one_line_per_tag(write, read_quietly):
    path = write("id,who,tags\n1,ann,a\n1,ann,b\n1,bo,a\n2,bo,\n")
    data = read_quietly(path, id="id", annotator="who", merge_rows=True)
    assert (data.X.shape, data.votes.Y.values.tolist()) == ((2, 0), [[1, 1], [1, 0], [0, 0]])


def test_merged_lines_need_their_features_only_once(write, read_quietly):
    path = write("doc,text,label\n7,,a\n8,bye,\n7,hello,b\n")
    data = read_quietly(path, text="text", id="doc", merge_rows=True)
    assert (data.texts, data.Y.tolist()) == (["hello", "bye"], [[1, 1], [0, 0]])
    assert (data.origin.lines_of(0).tolist(), data.origin.first_records.tolist()) == ([2, 4], [0, 1])


def test_merged_lines_that_answer_yes_or_no(write, read_quietly):
    path = write("text,label,applies\nhi,a,1\nhi,b,0\nho,a,0\nho,b,1\n")
    with pytest.warns(UserWarning, match="answer='applies'"):
        read_dataset(path, text="text", id="text", merge_rows=True)
    assert read_quietly(path, text="text", id="text", merge_rows=True, answer="applies").Y.tolist() == [
        [1, 0],
        [0, 1],
    ]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("part=train", [0, 1]),
        (" Part == 'TRAIN' ", [0, 1]),
        ("part!=train", [2, 3]),
        ("part=", [3]),
        (["part=test", "part=train"], [0, 1, 2]),
        (["part=train", "ok=true"], [0]),
        ({"part": ["test", "train"], "ok": 1}, [0, 2]),
        ({"ok": False}, [1, 3]),
    ],
)
def test_where(columns, read_quietly, where, kept):
    path = columns(part=["train", "Train ", "test", ""], ok=[True, False, True, False], tags=["a"] * 4)
    data = read_quietly(path, where=where, features="x")
    assert (data.X.ravel() - 0.5).tolist() == data.origin.records.tolist() == kept
    assert "part" not in read_quietly(path, where="part=train").feature_names


@pytest.mark.parametrize(
    ("where", "message"),
    [("part", "COLUMN=VALUE"), ("prat=a", "Did you mean 'part'"), ("part=b", "no rows.*holds 'a'")],
)
def test_faulty_where(columns, where, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(columns(part=["a"], tags=["a"]), where=where)


def test_rows_that_were_left_out_are_not_read(columns, read_quietly):
    path = columns(x=["1", "oops", "2"], use=["y", "n", "y"], tags=["a", "#REF!", "b"])
    assert read_quietly(path, where="use=y").Y.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("name", "done", "skipped", "step"),
    [
        ("answer", "accept", "ignore", 4),
        ("answer", "accept", "ignore", 70),
        ("state", "A", "B", 4),
        ("was_cancelled", "False", "True", 70),
        ("finished", "1", "0", 4),
        ("finished_at", "2024-01-01 10:{:02}", "", 4),
    ],
)
def test_skipped_rows(columns, read_quietly, tagged, name, done, skipped, step):
    states = [done.format(row % 60) if row % step else skipped for row in range(len(tagged))]
    path = columns(**{name: states}, tags=[";".join(t) if row % step else "" for row, t in enumerate(tagged)])
    with pytest.warns(UserWarning, match=f"{name}.*where=") as caught:
        read_dataset(path, features="x")
    advice = str(caught[0].message).rpartition(" to ")[2].strip("'.")
    assert len(read_quietly(path, where=advice).Y) == sum(map(skipped.__ne__, states))


def test_a_file_whose_end_is_not_yet_labelled(columns, read_quietly, tagged):
    cells = [";".join(row) for row in tagged]
    with pytest.warns(UserWarning, match="the last 6\\d rows"):
        read_dataset(columns(tags=cells + [""] * 60))
    read_quietly(columns(tags=sorted(cells, reverse=True)))


@pytest.mark.parametrize("options", [{"text": "story"}, {}, {"text": "story", "id": "line"}])
def test_one_line_per_tag(columns, read_quietly, tagged, options):
    stories, tags = zip(
        *((f"story {row}", tag) for row, own in enumerate(tagged) for tag in own), strict=True
    )
    path = columns(x=None, line=range(len(tags)), story=stories, label=tags)
    with pytest.warns(UserWarning, match=r"merge_rows=.*'story'"):
        read_dataset(path, **options)
    merged = read_quietly(path, text="story", id="story", merge_rows=True)
    assert merged.Y.tolist() == as_labels([row for row in tagged if row]).values.tolist()


def test_one_line_per_vote(write):
    with pytest.warns(UserWarning, match=r"annotator=.*'rater'"):
        read_dataset(write(VOTES.rename(columns={"who": "rater"}).to_csv(index=False)), features="size")


@pytest.mark.parametrize("seed", range(8))
def test_one_class_per_row_is_no_cause_for_doubt(columns, read_quietly, seed):
    rng, n_rows = np.random.default_rng(seed), 30 * 2 ** (seed % 4)
    classes = rng.integers(3 + 40 * (seed // 4), size=n_rows)
    texts = [f"text {row if rng.random() < 0.9 else -classes[row]}" for row in range(n_rows)]
    path = columns(
        user_id=rng.integers(n_rows, size=n_rows),
        age=rng.integers(18, 80, size=n_rows),
        annotator=rng.integers(5, size=n_rows),
        text=texts,
        label=[f"c{each}" for each in classes],
    )
    assert len(read_quietly(path).Y) == len(read_quietly(path, text="text").Y) == n_rows


@pytest.mark.parametrize(
    "copy",
    [
        lambda row: int("dog" in row),
        lambda row: "dog" not in row,
        lambda row: "yes" if "dog" in row else "no",
        lambda row: "x" if "dog" in row else "",
        lambda row: " ".join(row),
        lambda row: sum(2**at for at, tag in enumerate(["cat", "dog", "fish"]) if tag in row),
        lambda row: str([int(tag in row) for tag in ("cat", "dog", "fish")]),
    ],
)
def test_features_that_copy_the_labels(columns, read_quietly, tagged, copy):
    path = columns(extra=list(map(copy, tagged)), tags=list(map(";".join, tagged)))
    with pytest.warns(UserWarning, match=r"'extra.*copy the labels.*ignore="):
        read_dataset(path)
    assert label_copies(read_table(path), read_quietly(path, ignore="extra")) == ["extra"]


def test_a_strong_feature_is_no_copy(columns, read_quietly, tagged):
    strong = [int(("dog" in row) != (at % 10 == 0)) for at, row in enumerate(tagged)]
    assert read_quietly(columns(strong=strong, tags=list(map(";".join, tagged)))).feature_names == [
        "x",
        "strong",
    ]


def test_no_header(write, tmp_path, read_quietly):
    rows = [["a short text", "1", "u"], ["another text", "0,2", "v"], ["a third", "1", "w"]]
    pd.DataFrame(rows).to_excel(tmp_path / "data.xlsx", index=False, header=False)
    for path in (write("".join("\t".join(row) + "\n" for row in rows), "data.tsv"), tmp_path / "data.xlsx"):
        data = read_quietly(path, text="0", labels="1", header=False)
        assert (data.Y.tolist(), data.origin.lines.tolist()) == ([[0, 1, 0], [1, 0, 1], [0, 1, 0]], [1, 2, 3])
        for options in ({"text": "0", "labels": "1"}, {}):
            with pytest.raises(ValueError, match="header=False") as caught:
                read_dataset(path, **options)
            assert "short text" not in str(caught.value)


def test_a_first_row_that_happens_to_hold_the_name(write):
    with pytest.warns(UserWarning, match=r"line 1 is read as the column names.*header=False"):
        read_dataset(write("0.5,1,2.5\n0.7,0,2.1\n0.2,1,2.9\n0.4,0,2.2\n"), labels="1")


def test_numbers_as_column_names(write, read_quietly):
    data = read_quietly(write("400.5,401.5,0,1\n0.1,0.2,0,1\n0.3,0.1,1,0\n0.2,0.2,1,1\n"), labels="0,1")
    assert data.feature_names == ["400.5", "401.5"]


@pytest.mark.parametrize("name", ["x\x1b[2J", "−", "語"])
def test_short_utf8_is_utf8(columns, read_quietly, name):
    assert read_quietly(columns(**{name: ["+1", "−1"]}, tags=["a", "b"])).feature_names == ["x", name]


def test_no_header_on_a_file_that_has_one(write):
    with pytest.warns(UserWarning, match="line 1 looks like a title or column names"):
        read_dataset(write("text,tags\nhi,a\nho,b\n"), header=False, text=0, labels=1)


def test_commas_in_tab_separated_text_without_a_header(write, read_quietly):
    path = write("one, two, three\ta\nfour, five, six\tb\n", "data.tsv")
    assert read_quietly(path, header=False, text=0, labels=1).tags == ["a", "b"]
