"""The audit file: what it keeps, how it finds its data, and writing an audit again from it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy

import noisyml
from noisyml.cli import main
from noisyml.cpe import LinearCPE
from noisyml.storage import data_checksum, load_audit, save_audit
from noisyml.workflows.reopen import Reopened
from noisyml.workflows.request import Request


@pytest.fixture(scope="module")
def original(tmp_path_factory, pets):
    folder = tmp_path_factory.mktemp("project")
    pets.texts()[:400].to_csv(folder / "pets.csv", index=False)
    options = "--id name --labels tags --false-positive cat=0.1 --min-probability 0.4 --seed 3"
    assert main(["audit", str(folder / "pets.csv"), *options.split(), "--out", str(folder / "audit")]) == 0
    return folder


@pytest.fixture
def project(original, tmp_path, monkeypatch):
    """A copy of the data and its audit."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(original, tmp_path / "project").resolve()


def test_it_holds_the_estimate_and_the_request(project):
    audit = load_audit("project/audit")
    written = pd.read_csv(project / "audit/rates.csv")
    pd.testing.assert_frame_equal(audit.estimate.rates, written, check_dtype=False)
    assert audit.estimate.posterior.shape == (400, 3)
    request = Request.from_options(audit.data_path, audit.options)
    reading, learning = {"id": "name", "labels": "tags"}, {"false_positive": {"cat": 0.1}}
    assert request == Request(project / "pets.csv", reading, learning, seed=3, min_probability=0.4)
    assert not audit.data_has_changed()


def test_the_same_audit_gives_the_same_bytes(project):
    audit, contents = load_audit(project / "audit"), set()
    for _ in range(4):
        save_audit(audit, project / "audit")
        contents.add((project / "audit/audit.noisyml").read_bytes())
    assert len(contents) == 1


def test_it_finds_the_data_after_a_move(project, original):
    assert load_audit(project / "audit/audit.noisyml").data_path == project / "pets.csv"
    (project / "pets.csv").write_text("another file of the same name")
    assert load_audit(project / "audit").data_path == original.resolve() / "pets.csv"
    shutil.move(project / "audit", "alone")
    assert load_audit("alone").data_path == original.resolve() / "pets.csv"


def test_changed_or_missing_data_is_refused(project, original, monkeypatch):
    monkeypatch.setattr("noisyml.storage.audit_file._find", lambda *_: [project / "pets.csv"])
    (project / "pets.csv").write_text("edited")
    with pytest.raises(ValueError, match="has changed since it was audited"):
        Reopened(project / "audit").update(None)
    (project / "pets.csv").unlink()
    with pytest.raises(FileNotFoundError, match="no longer at"):
        Reopened(project / "audit").update(None)


def test_a_folder_s_checksum_follows_names_and_contents(tmp_path):
    (tmp_path / "a").write_text("1")
    first = data_checksum(tmp_path)
    (tmp_path / ".DS_Store").write_text("hidden")
    assert data_checksum(tmp_path) == first
    renamed = (tmp_path / "a").rename(tmp_path / "b")
    second = data_checksum(tmp_path)
    renamed.write_text("2")
    assert len({first, second, data_checksum(tmp_path)}) == 3


def test_a_file_that_cannot_be_used_says_why(project):
    path = project / "audit/audit.noisyml"
    content = path.read_bytes()
    with pytest.raises(ValueError, match="is a saved audit, but not a noisyml model"):
        noisyml.load(path)
    with safetensors.safe_open(path, "numpy") as file:
        newer = safetensors.numpy.save({}, file.metadata() | {"format_version": "99"})
    flipped = content[:-1] + bytes([content[-1] ^ 1])
    for broken, message in [(content[:-9], "cut off"), (flipped, "checksum"), (newer, "Upgrade noisyml")]:
        path.write_bytes(broken)
        with pytest.raises(ValueError, match=message):
            load_audit(path.parent)
    with pytest.raises(FileNotFoundError, match=r"holds no audit\.noisyml"):
        load_audit(project)


def test_an_update_uses_the_answers_and_fits_no_classifier(project, pets, sheet, monkeypatch):
    before, sample = load_audit(project / "audit"), (project / "audit/to_check.csv").read_bytes()
    answers = sheet(project / "audit/to_check.csv")[:200]
    answers[["cat", "dog", "fish"]] = pets.true[answers["row"].astype(int)]
    answers.to_csv("answers.csv", index=False)
    monkeypatch.setattr(LinearCPE, "cross_fit", pytest.fail)
    result = Reopened(Path("project/audit")).update(Path("answers.csv")).describe()
    after = load_audit(project / "audit")
    assert (result["verified_rows"], result["feature_columns"]) == (len(answers), ["review"])
    assert after.estimate.errors.lower <= (pets.true != pets.given)[:400].sum() <= after.estimate.errors.upper
    assert "verified" in set(after.estimate.rates["evidence"])
    assert np.array_equal(after.estimate.proba, before.estimate.proba)
    assert after.options == before.options | {"verified": Path("answers.csv").resolve()}
    assert "text" in sheet(project / "audit/label_errors.csv")
    assert (project / "audit/to_check.csv").read_bytes() == sample
