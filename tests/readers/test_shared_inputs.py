"""Exports and limits that were once misread. They skip where the files are not beside the checkout."""

import warnings

import numpy as np
import pytest

from noisyml.features.pictures import open_picture
from noisyml.readers import read_dataset
from noisyml.review import apply_fixes

TEXT = {"text": "text"}


@pytest.fixture
def inputs(data_dir):
    if not (data_dir.parent / "inputs").is_dir():
        pytest.skip("the files are not beside the checkout")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield data_dir.parent / "inputs"


@pytest.mark.parametrize(
    ("name", "options", "n_votes", "n_annotators"),
    [
        ("wide-binary.csv", {"votes": "annotator_*"}, 720, 4),
        ("wide-classes.csv", {"votes": "annotator_*"}, 720, 4),
        (
            "argilla.parquet",
            {"labels": "topic.responses", "annotator": "topic.responses.users", "where": "status=completed"},
            630,
            4,
        ),
        ("doccano", {"labels": "label", "id": "id", "annotator": "file"}, 360, 3),
    ],
)
def test_votes(inputs, name, options, n_votes, n_annotators):
    votes = read_dataset(inputs / "shapes" / name, **TEXT, **options).votes
    assert (len(votes.rows), len(set(votes.annotators))) == (n_votes, n_annotators)


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("shapes/tag-by-rater.csv", TEXT | {"votes": "{tag}_{annotator}"}, [107, 102, 134]),
        (
            "shapes/accept-reject.jsonl",
            TEXT | {"labels": "label", "id": "text", "answer": "answer"},
            [51, 53, 39],
        ),
        ("shapes/llm.csv", TEXT | {"unknown": "NOT_PARSABLE"}, [96, 99, 99]),
    ],
)
def test_counts(inputs, name, options, counts):
    assert np.nansum(read_dataset(inputs / name, **options).Y, axis=0).tolist() == counts


def test_yes_is_on_whatever_its_number(inputs):
    assert read_dataset(inputs / "formats/hf_yes_no.parquet", labels="toxic,spam").Y[:, 0].sum() == 4


def test_a_square_matlab_matrix(inputs):
    assert len(read_dataset(inputs / "formats/square.mat").Y) == 40


def test_limits(inputs):
    with pytest.raises(ValueError, match="unpack"):
        read_dataset(inputs / "limits/dictionary.parquet")
    assert read_dataset(inputs / "limits/far-feature.svm").X.shape[1] < 100


def test_pictures(inputs):
    assert open_picture(inputs / "formats/exif_float_make.jpg", 99).mode == "RGB"
    assert np.array(open_picture(inputs / "formats/nodata.tif", 99)).std() > 20
    with pytest.raises(ValueError, match=r"damaged\.avif"):
        open_picture(inputs / "formats/damaged.avif", 99)


def test_an_array_formula_is_not_written_into(inputs, tmp_path):
    with pytest.raises(ValueError, match="formula"):
        apply_fixes(
            inputs / "formats/array.xlsx",
            inputs / "formats/array_fix.csv",
            tmp_path / "a.xlsx",
            {"labels": "a,b"},
        )
