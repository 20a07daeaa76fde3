import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from noisyml import read_dataset

Y = [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
X = [[0, 0.5], [2, 0], [0, 0]]
HEADER = (
    "% a comment\n@RELATION 'demo: -C 3'\n@attribute a {0,1}\n@attribute b {0, 1}\n@attribute\tc{0,1}\n"
    "@attribute 'x 1' numeric\n@attribute x2 REAL % a comment\n@data\n"
)
DENSE = HEADER + "1,0,1,0,0.5\n0, '1', 0, 2, 0 % a comment\n0\t0\t0\t0\t0\n"
SPARSE = HEADER + "{0 1, 2 1, 4 0.5}\n{1 1,3 2}\n{}\n"
UNSTATED = DENSE.replace(": -C 3", "")
XML = (
    '<labels xmlns="http://mulan.sourceforge.net/labels">'
    '<label name="c"><label name="a"/></label><label name="b"/></labels>'
)
LIBSVM = "0,2 2:0.5\n1 1:2 # a comment\n 1:0\n"


def assert_clean(data, tags="abc"):
    assert (data.Y.tolist(), data.tags) == (Y, list(tags))
    assert (data.X.toarray() if sparse.issparse(data.X) else data.X).tolist() == X


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


@pytest.mark.parametrize(
    "name",
    [
        "emotions.arff",
        "flags.arff",
        "genbase.arff",
        "enron.arff",
        "Music.arff",
        "Music_missing_classes.arff",
        "yeast_test.txt",
    ],
)
def test_samples_give_their_counts(data_dir, name):
    expected = json.loads((data_dir / "formats" / f"{name}.expected.json").read_text())
    data = read_dataset(data_dir / "formats" / name)
    assert (data.X.shape, data.tags) == ((expected["rows"], expected["n_features"]), expected["tags"])
    assert dict(zip(data.tags, np.nansum(data.Y, axis=0), strict=True)) == expected["positives"]
    assert np.isnan(data.Y).sum() == sum(expected.get("missing", {}).values())


def test_libsvm_and_npz_agree_on_yeast(data_dir):
    text, arrays = read_dataset(data_dir / "formats" / "yeast_test.txt"), read_dataset(data_dir / "yeast.npz")
    np.testing.assert_allclose(text.X.toarray(), arrays.X[arrays.is_test], atol=1e-6)
    np.testing.assert_array_equal(text.Y, arrays.Y[arrays.is_test])


def test_sparse_arff_equals_dense(write):
    assert_clean(read_dataset(write(DENSE, "data.arff")))
    data = read_dataset(write(SPARSE, "data.txt"))
    assert_clean(data)
    assert (data.X.format, data.feature_names) == ("csr", ["x 1", "x2"])


def test_what_names_the_labels_in_arff(write):
    path = write(UNSTATED, "data-train.arff")
    with pytest.raises(ValueError, match=r"no -C.*labels="):
        read_dataset(path)
    for labels in (3, "3", "a,b,c", write(XML, "other.xml")):
        assert_clean(read_dataset(path, labels=labels))
    write(XML, "data.xml")
    assert_clean(read_dataset(path))
    last = "@relation 'r -C -1'\n@attribute x real\n@attribute a {0,1}\n@data\n5,1\n"
    assert read_dataset(write(last, "last.arff")).tags == ["a"]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (XML[:-3], "not plain XML"),
        (XML.replace('"b"', '"z"'), "'z'"),
        ('<!DOCTYPE l [<!ENTITY e "a">]><l/>', "not plain"),
    ],
)
def test_faulty_xml(write, xml, message):
    write(xml, "data.xml")
    with pytest.raises(ValueError, match=message):
        read_dataset(write(UNSTATED, "data.arff"))


def test_reversed_nominal_order(write):
    assert_clean(read_dataset(write(DENSE.replace("{0,1}", "{1,0}"), "data.arff")))
    content = "@relation 'r -C 1'\n@attribute a {1,0}\n@attribute x {1,0}\n@data\n{0 1,1 0}\n{0 0}\n{1 1}\n"
    with pytest.warns(UserWarning, match="'a', 'x' declares 1 before 0"):
        data = read_dataset(write(content, "data.arff"))
    assert (data.Y.ravel().tolist(), data.X.toarray().ravel().tolist()) == ([1, 0, 1], [0, 1, 1])


def test_nominal_features_and_gaps(write):
    content = (
        "@relation 'r -C 2'\n@attribute a {0,1}\n@attribute b numeric\n@attribute k {1,2,'x, y'}\n@data\n"
    )
    data = read_dataset(write(content + "1,?,'x, y'\n?,1,?\n{0 1}\n", "data.arff"))
    np.testing.assert_array_equal(data.Y, [[1, np.nan], [np.nan, 1], [1, 0]])
    assert data.X["k"].cat.codes.tolist() == [2, -1, 0]


@pytest.mark.parametrize(
    "row", ["1,0,1,0", "2,0,1,0,0", "1,0,1,x,0", "1,0,'1,0,0", "{5 1}", "{0 1, 0 1}", "{0 1", "{0 1}, {3}"]
)
def test_faulty_arff_rows(write, row):
    with pytest.raises(ValueError, match="line 12"):
        read_dataset(write(DENSE + row, "data.arff"))


@given(st.lists(st.text("ab ,%{}?'\"\\\né", max_size=8), min_size=1, max_size=5), st.booleans())
def test_arff_keeps_every_string(scratch, texts, is_sparse):
    quoted = [text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") for text in texts]
    rows = "".join(f"{{0 1, 1 '{text}'}}\n" if is_sparse else f"1,'{text}'\n" for text in quoted)
    header = "@relation 'r -C 1'\n@attribute a {0,1}\n@attribute t string\n@data\n"
    (scratch / "data.arff").write_bytes((header + rows).encode())
    assert read_dataset(scratch / "data.arff", text="t").texts == texts


@pytest.mark.parametrize("content", [LIBSVM, "3 2 3\n" + LIBSVM, "3 2 3\n0,2 1:0.5\n1 0:2\n\n"])
def test_libsvm_with_or_without_a_header(write, content):
    assert_clean(read_dataset(write(content, "data.txt")), tags="012")


def test_libsvm_lines_up_with_a_model(write):
    data = read_dataset(write("1 2:5\n", "data.svm"), features=["0", "1", "2", "3"], tags=["0", "1"])
    assert (data.X.toarray().tolist(), data.Y.tolist()) == ([[0, 0, 5, 0]], [[0, 1]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LIBSVM + "1 2:x\n1 1:1\n", "Line 4"),
        (LIBSVM + "1 2:1 1:1\n", "Line 4.*rising"),
        (LIBSVM + "1 99999999999999:1\n", "Line 4"),
        ("5 2 3\n" + LIBSVM, "declares 5 rows"),
        ("3 2 3\n" + LIBSVM.replace("0,2", "0,7"), "'7', first at line 2"),
        ("3 2 3\n" + LIBSVM.replace("2:0.5", "9:1"), "index 9"),
    ],
)
def test_faulty_libsvm(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(write(content, "data.txt"))


@given(arrays(float, (4, 3), elements=st.sampled_from([0, 1, -2.5, 1e-9])), arrays(bool, (4, 3)))
def test_libsvm_reads_what_scikit_learn_writes(scratch, features, labels):
    buffer = io.BytesIO(b"4 3 3\n")
    buffer.seek(0, io.SEEK_END)
    dump_svmlight_file(features, labels.astype(int), buffer, multilabel=True)
    (scratch / "data.txt").write_bytes(buffer.getvalue())
    data = read_dataset(scratch / "data.txt")
    np.testing.assert_array_equal(data.X.toarray(), features)
    np.testing.assert_array_equal(data.Y, labels)


def test_npz(tmp_path):
    path, csr = tmp_path / "data.npz", sparse.csr_matrix(X)
    parts = {"X_data": csr.data, "X_indices": csr.indices, "X_indptr": csr.indptr, "X_shape": csr.shape}
    for features in ({"X": np.float16(X)}, parts):
        np.savez(path, **features, Y=Y, tags=list("abc"), Y_noisy=np.ones((3, 3)), is_test=[0, 0, 1])
        data = read_dataset(path)
        assert_clean(data)
        assert (data.is_test.tolist(), data.Y_noisy.sum()) == ([False, False, True], 9)
    assert read_dataset(path, labels="Y_noisy").Y.all()
    for faulty, message in [
        ({"X": X, "Y": Y, "tags": np.array(list("abc"), dtype=object)}, "pickle"),
        ({"X": X[:2], "Y": Y}, "2 rows"),
        ({"X": X}, "no array 'Y'"),
        ({"Y": Y}, "no features"),
        ({**parts, "X_indices": [0, 9], "Y": Y}, "CSR"),
    ]:
        np.savez(path, **faulty)
        with pytest.raises(ValueError, match=message):
            read_dataset(path)


INTACT = {
    "dense.arff": DENSE,
    "sparse.arff": SPARSE,
    "data.svm": "3 2 3\n" + LIBSVM,
    "data.csv": 'x,t,labels\n1.5,"a, b",a;c\n2,c,b\n',
    "data.jsonl": '{"x": [1, 2], "labels": ["a"]}\n{"x": [3, 4], "labels": []}\n',
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", INTACT)
@settings(max_examples=150)
@given(st.integers(0, 250), st.integers(0, 12), st.text("01-9e.,;: \t\n'\"{}[]%?@\\#\0é²", max_size=4))
def test_a_damaged_file_is_read_or_refused(scratch, name, start, length, insert):
    content = INTACT[name]
    start %= len(content)
    (scratch / name).write_bytes((content[:start] + insert + content[start + length :]).encode())
    try:
        outcome = read_dataset(scratch / name)
    except ValueError as error:
        outcome = str(error)
    assert outcome.startswith(name) if isinstance(outcome, str) else outcome.X.shape[0] == len(outcome.Y)
