"""The formats in which benchmark sets are published."""

import numpy as np
import pytest
from scipy import io, sparse

from noisyml.readers import read_dataset

X = np.array([[0, 0.5], [2, 0], [0, 0], [1, 1]])
Y = np.array([[1, 0, 1], [0, 1, 0], [0, 0, 0], [1, 1, 0]])
ARFF = "@relation '{}'\n@attribute a {{0,1}}\n@attribute b {{0,1}}\n@attribute s string\n@data\n"


def assert_clean(data):
    assert (sparse.csr_matrix(data.X).toarray().tolist(), data.Y.tolist()) == (X.tolist(), Y.tolist())


@pytest.fixture
def mat(tmp_path):
    def mat(**variables):
        io.savemat(tmp_path / "data.mat", variables, do_compression=True)
        return tmp_path / "data.mat"

    return mat


@pytest.mark.parametrize(
    "variables",
    [
        {"data": X, "target": Y.T},
        {"data": X, "target": 2.0 * Y.T - 1},
        {"X": sparse.csc_matrix(X), "Y": sparse.csc_matrix(Y.astype(float))},
        {"features": X.T, "labels": Y.astype(bool), "about": {"by": "somebody"}},
        {"data": X, "candidate_labels": Y.T},
        {"train_data": X[:2], "train_target": Y[:2].T, "test_data": X[2:], "test_target": Y[2:].T},
    ],
)
def test_matlab_layouts(mat, read_quietly, variables):
    data = read_quietly(mat(**variables))
    assert_clean(data)
    assert data.is_test is None if "test_data" not in variables else data.is_test.tolist() == [0, 0, 1, 1]


def test_matlab_candidates_and_names(mat, read_quietly):
    path = mat(
        data=X, target=Y.T, partial_labels=np.ones((3, 4)), label_names=np.array(["a", "bb", "c"], object)
    )
    with pytest.warns(UserWarning, match="candidates in 'partial_labels'"):
        data = read_dataset(path)
    assert_clean(data)
    assert (data.tags, data.Y_noisy.sum()) == (["a", "bb", "c"], 12)
    assert read_quietly(path, labels="partial_labels").Y.all()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"A": X, "target": Y}, "features.*'A 4 × 2'"),
        ({"data": X, "B": Y}, "labels=.*'B 4 × 3'"),
        ({"data": X, "target": np.eye(4)}, "square"),
        ({"data": X, "target": np.ones((3, 5))}, r"shape \(3, 5\)"),
        ({"data": X, "target": Y - Y[::-1]}, "-1 at row"),
    ],
)
def test_faulty_matlab_files(mat, variables, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(mat(**variables))


def test_a_matlab_file_that_is_cut_off(mat, write):
    content = mat(data=X, target=Y).read_bytes()
    for length in (0, 60, 140, len(content) - 9):
        with pytest.raises(ValueError, match="MATLAB"):
            read_dataset(write(content[:length], "cut.mat"))


def write_sparse_text(path, matrix):
    rows = [" ".join(f"{at}:{value}" for at, value in enumerate(row) if value) for row in matrix]
    path.write_text("\n".join([f"{len(matrix)} {matrix.shape[1]}", *rows, ""]))


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        ("mtx", io.mmwrite),
        ("mtx", lambda path, matrix: io.mmwrite(path, sparse.coo_matrix(matrix))),
        ("npy", np.save),
        ("npz", lambda path, matrix: sparse.save_npz(path, sparse.csr_matrix(matrix))),
        ("npz", lambda path, matrix: sparse.save_npz(path, sparse.coo_array(matrix))),
        ("txt", write_sparse_text),
    ],
)
def test_one_matrix_per_file(tmp_path, read_quietly, suffix, save):
    features, labels = tmp_path / f"X.{suffix}", tmp_path / f"Y.{suffix}"
    save(features, X)
    save(labels, Y)
    assert_clean(read_quietly(features, labels=str(labels)))
    assert read_quietly(features, labels=()).Y.shape == (4, 0)
    with pytest.raises(ValueError, match=r"one matrix.*labels="):
        read_dataset(features)
    save(labels, Y[:3])
    with pytest.raises(ValueError, match="4 rows"):
        read_dataset(features, labels=labels)


def test_a_matrix_of_objects_is_never_unpickled(tmp_path):
    np.save(tmp_path / "X.npy", np.array([[{}]], dtype=object))
    with pytest.raises(ValueError, match="pickle"):
        read_dataset(tmp_path / "X.npy", labels=())


def test_the_xml_file_outranks_the_header(write, read_quietly):
    path = write(ARFF.format("r: -C 1") + "1,0,x\n", "Set-train.arff")
    write('<labels><label name="b"/></labels>', "set.xml")
    with pytest.warns(UserWarning, match="-C 1 makes 'a' the labels, but set.xml lists 'b'"):
        assert read_dataset(path).tags == ["b"]
    assert read_quietly(path, labels=1).tags == ["a"]
    write('<labels><label name="a"/></labels>', "set.xml")
    assert read_quietly(path).tags == ["a"]
    write('<labels><label name="z"/></labels>', "set.xml")
    with pytest.warns(UserWarning, match="header's -C 1, since set.xml lists 'z'"):
        assert read_dataset(path).tags == ["a"]


def test_a_filters_option_counts_no_labels(write):
    with pytest.raises(ValueError, match="no -C"):
        read_dataset(
            write(ARFF.format("r-weka.filters.unsupervised.attribute.AddID-C1") + "1,0,x\n", "r.arff")
        )


@pytest.mark.parametrize(
    "row", ["{0 1} {5}", "{0 1, 2 x}, {0.5}", "{2 'x'}{5} % why", "1,0,x {5}", "1,0,x,{5}"]
)
def test_a_weight_is_never_glued_to_a_value(write, row):
    with pytest.raises(ValueError, match=r"line 6.*weight"):
        read_dataset(write(ARFF.format("r -C 2") + row, "data.arff"))


def test_braces_that_are_no_weight(write, read_quietly):
    path = write(ARFF.format("r -C 2") + "1,0,'x {5}'\n{2 y} % {5}\n", "data.arff")
    assert read_quietly(path, text="s").texts == ["x {5}", "y"]


def test_sparse_features_that_copy_the_labels(tmp_path):
    labels = np.random.default_rng(0).random((40, 3)) < 0.4
    io.savemat(tmp_path / "data.mat", {"X": sparse.csc_matrix(np.c_[np.arange(40.0), labels]), "Y": labels})
    with pytest.warns(UserWarning, match="'x1', 'x2', 'x3' copy the labels"):
        read_dataset(tmp_path / "data.mat")


def test_published_files_give_no_warning(data_dir, read_quietly):
    for name in ("formats/flags.arff", "formats/genbase.arff", "enron.npz", "yeastmf.npz", "bibtex.npz"):
        assert read_quietly(data_dir / name).tags
    assert read_quietly(
        data_dir / "people/chexpert-reports.items.csv.gz", labels="gold", id="id", features=()
    ).tags


def test_arff_labels_of_minus_one_and_one(write, read_quietly):
    content = ARFF.format("r -C 2").replace("{0,1}", "{-1,1}") + "1,-1,x\n{1 1}\n?,1,y\n"
    np.testing.assert_array_equal(read_quietly(write(content, "data.arff")).Y, [[1, 0], [0, 1], [np.nan, 1]])
