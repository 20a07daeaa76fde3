"""An audit's folder holds one audit, whatever was there before and wherever a writer is killed."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from noisyml._base.folders import all_or_none, finish_interrupted

KILLED_WRITER = """
import os, sys
from pathlib import Path
from noisyml._base.folders import all_or_none

left, replace = [int(sys.argv[2])], Path.replace

def replace_or_die(self, target):
    left[0] -= 1
    if left[0] < 0:
        os._exit(9)
    return replace(self, target)

Path.replace = replace_or_die
with all_or_none(Path(sys.argv[1]), outdated=["stale.csv"]) as drafts:
    for name in ("a.csv", "b.csv", "kept.csv"):
        (drafts / name).write_text("old" if name == "kept.csv" else "new")
    if left[0] < 0:
        os._exit(9)
"""
OLD = {"a.csv": "old", "b.csv": "old", "stale.csv": "old"}
NEW = {"a.csv": "new", "b.csv": "new", "kept.csv": "old"}


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def kill_a_writer(folder, renames):
    for name, text in OLD.items():
        (folder / name).write_text(text)
    command = [sys.executable, "-c", KILLED_WRITER, str(folder), str(renames)]
    assert subprocess.run(command, check=False, cwd=Path(__file__).parents[2]).returncode == 9


@pytest.mark.parametrize("renames", [-1, 0, 1, 2, 3])
def test_a_killed_write_is_finished_or_undone(tmp_path, renames):
    kill_a_writer(tmp_path, renames)
    assert (tmp_path / "a.csv").read_text() == "old" or (tmp_path / "kept.csv").exists()
    finish_interrupted(tmp_path)
    assert contents(tmp_path) == (OLD if renames < 0 else NEW)


def test_a_file_that_was_edited_after_the_kill_is_kept(tmp_path):
    kill_a_writer(tmp_path, 1)
    (tmp_path / "b.csv").write_text("my marks")
    with pytest.warns(UserWarning, match=r"b_edited.csv"):
        finish_interrupted(tmp_path)
    assert contents(tmp_path) == NEW | {"b_edited.csv": "my marks"}


def test_a_failed_write_names_the_users_file(tmp_path):
    def fill_the_disk():
        with all_or_none(tmp_path / "audit") as drafts:
            (drafts / "rates.csv").touch()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(OSError, match="No space") as caught:
        fill_the_disk()
    assert (caught.value.filename, contents(tmp_path)) == (str(tmp_path / "audit" / "rates.csv"), {})


def test_a_second_audit_leaves_no_table_of_the_first(run, pets):
    votes = [
        pets.texts(labels)[:200].assign(who=who) for who, labels in enumerate([pets.given, pets.true] * 2)
    ]
    pd.concat(votes).to_csv("votes.csv", index=False)
    pets.numbers().to_csv("numbers.csv", index=False)
    assert run("audit votes.csv --id name --annotator who --ignore review --out audit").status == 0
    assert {"consensus.csv", "annotators.csv"} <= set(os.listdir("audit"))
    written = run("audit numbers.csv --labels cat,dog,fish --out audit --json").json["files"]
    assert set(os.listdir("audit")) == {Path(path).name for path in written}


def test_fit_and_evaluate_take_their_own_parts(run, pets):
    Path("parts").mkdir()
    for name, rows in {"train": slice(700), "test": slice(700, None)}.items():
        pets.numbers()[rows].to_parquet(f"parts/{name}-00000-of-00001.parquet", index=False)
    fitted = run("fit parts --labels cat,dog,fish --out model.noisyml --json")
    assert (fitted.json["rows"], "train" in fitted.err) == (700, True)
    assert run("evaluate model.noisyml parts --json").json["rows"] == 200


def test_running_out_of_memory_is_one_message(run, pets, monkeypatch):
    def allocate(*_, **__):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes")

    pets.numbers().to_csv("numbers.csv", index=False)
    monkeypatch.setattr("torch.zeros", allocate)
    outcome = run("audit numbers.csv --labels cat,dog,fish --out audit")
    assert outcome.status == 1
    assert outcome.err.splitlines()[-1].startswith("error: There is not enough memory")
