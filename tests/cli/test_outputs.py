"""No command writes over an input, however the path is spelled."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest

from noisyml._base.files import protecting, write_whole
from noisyml._base.folders import all_or_none
from noisyml.cli import main

READ = "--labels cat,dog,fish"
RATES = "target,parameter,estimate\n" + "".join(
    f"{tag},false_{kind},0.1\n" for tag in ("cat", "dog", "fish") for kind in ("positive", "negative")
)
ARFF = "@relation r\n@attribute cat {0,1}\n@attribute dog {0,1}\n@attribute x real\n@data\n0,1,2\n1,0,3\n"


@pytest.fixture(scope="module")
def originals(tmp_path_factory, pets):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "parts").mkdir()
    pets.numbers().to_csv(folder / "pets.csv", index=False)
    pets.numbers().to_parquet(folder / "parts/0.parquet")
    (folder / "side.csv").write_text(RATES)
    (folder / "fixes.csv").write_text("row,tag,suggested\n0,cat,1\n")
    (folder / "pets.arff").write_text(ARFF)
    for name in ("pets.xml", "names.xml"):
        (folder / name).write_text('<labels><label name="cat"/><label name="dog"/></labels>')
    fit = ["fit", str(folder / "pets.csv"), *READ.split(), "--noise", "none", "--out", str(folder / "model")]
    assert main(fit) == 0
    return folder


@pytest.fixture
def files(originals, run, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    import_module("noisyml.report")  # before HOME moves, since Matplotlib keeps a cache there
    monkeypatch.setenv("HOME", str(tmp_path))
    return lambda: {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}


@pytest.mark.parametrize("spelling", ["new/../{}", "~/{}", "symbolic", "hard"])
@pytest.mark.parametrize(
    ("command", "victim"),
    [
        (f"fit pets.csv {READ} --out", "pets.csv"),
        (f"fit pets.csv {READ} --verified side.csv --out", "side.csv"),
        (f"fit pets.csv {READ} --proba side.csv --out", "side.csv"),
        (f"fit pets.csv {READ} --noise side.csv --out", "side.csv"),
        (f"fit parts {READ} --out", "parts/0.parquet"),
        ("fit pets.arff --out", "pets.xml"),
        ("fit pets.arff --labels names.xml --out", "names.xml"),
        ("fix pets.csv --fixes fixes.csv --out", "pets.csv"),
        ("fix pets.csv --fixes fixes.csv --out", "fixes.csv"),
        ("predict model pets.csv --out", "pets.csv"),
        ("predict model pets.csv --out", "model"),
        ("bounds side.csv --plot", "side.csv"),
        (f"audit pets.csv {READ} --out", "pets.csv"),
        (f"compare pets.csv {READ} --methods auto --out", "pets.csv"),
        (f"compare parts {READ} --methods auto --keep", "parts/0.parquet"),
    ],
)
def test_an_input_is_never_the_output(run, files, command, victim, spelling):
    link = Path("link" + Path(victim).suffix)
    (link.hardlink_to if spelling == "hard" else link.symlink_to)(victim)
    before = files()
    error = run(command, spelling.format(victim) if "{}" in spelling else str(link)).error
    assert "also an input" in error or "inside the data folder" in error
    assert files() == before


@pytest.mark.parametrize("option", ["--verified", "--proba", "--noise"])
def test_an_audit_spares_the_inputs_in_its_folder(run, files, option):
    Path("rates.csv").write_text(RATES)
    assert "also an input" in run("audit pets.csv", READ, option, "rates.csv --out new/..").error


def test_an_audit_finds_earlier_answers_through_a_missing_folder(run, files):
    Path("to_check.csv").write_text("row,cat\n0,1\n")
    assert run("audit pets.csv", READ, "--out new/..").status == 0
    assert Path("to_check.csv").read_text() == "row,cat\n0,1\n"


def test_a_read_only_file_is_refused(run, files):
    Path("side.csv").chmod(0o444)
    assert "read-only" in run("predict model pets.csv --out side.csv").error
    assert Path("side.csv").read_text() == RATES


def test_the_writers_guard_without_being_asked(tmp_path):
    data = write_whole(tmp_path / "data", b"labels")
    with protecting([data]):
        with pytest.raises(ValueError, match="also an input"):
            write_whole(tmp_path / "new/../data", b"lost")
        with pytest.raises(ValueError, match="also an input"), all_or_none(tmp_path / "new/..") as drafts:
            (drafts / "data").write_bytes(b"lost")
    assert data.read_bytes() == b"labels"
    assert write_whole(data, b"replaced").read_bytes() == b"replaced"


def test_a_second_writer_of_a_folder_waits_for_the_first(tmp_path):
    def write(folder, text):
        with all_or_none(folder) as drafts:
            (drafts / "rates.csv").write_text(text)

    with ThreadPoolExecutor() as threads, all_or_none(tmp_path / "audit") as drafts:
        threads.submit(write, tmp_path / "other", "free").result(timeout=30)
        second = threads.submit(write, tmp_path / "other/../audit", "second")
        with pytest.raises(TimeoutError):
            second.result(timeout=0.5)
        (drafts / "rates.csv").write_text("first")
    second.result()
    assert (tmp_path / "audit/rates.csv").read_text() == "second"
    assert {path.name for path in tmp_path.rglob("*")} == {"audit", "other", "rates.csv"}
