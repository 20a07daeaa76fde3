import graphlib
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections import Counter
from pathlib import Path

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import noisyml

ROOT = Path(__file__).parents[1]


def test_heavy_libraries_are_loaded_only_when_needed():
    script = "import sys, noisyml; noisyml.IFN(0.1, 0.2); noisyml.read_dataset; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "noisyml.noise" in loaded
    assert not {"torch", "cvxpy", "statsmodels", "matplotlib"} & set(loaded)


def test_an_audit_of_a_csv_file_does_not_wait_for_the_workbook_library():
    script = "import sys, noisyml.workflows.audit; sys.exit('openpyxl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_every_public_name_exists():
    packages = [getattr(noisyml, name) for name in dir(noisyml) if name not in noisyml.__all__]
    for package in [noisyml, *packages]:
        assert all(getattr(package, name) is not None for name in package.__all__)


def test_the_lock_pins_every_dependency_within_its_range():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project = settings["project"]
    lists = [settings["build-system"]["requires"], project["dependencies"]]
    lists += project["optional-dependencies"].values()
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert [str(pin) for pin in pins if [spec.operator for spec in pin.specifier] != ["=="]] == []
    for needed in (Requirement(line) for listed in lists for line in listed):
        name = canonicalize_name(needed.name)
        if name != "noisyml":
            versions = [spec.version for pin in pins if pin.name == name for spec in pin.specifier]
            assert versions, f"{name} is not locked: run make lock-new"
            assert all(version in needed.specifier for version in versions), f"{needed}: run make lock-new"


def test_a_wheel_holds_every_file_of_the_package(tmp_path):
    shutil.copytree(
        ROOT / "noisyml", tmp_path / "noisyml", ignore=shutil.ignore_patterns("__pycache__", ".*")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    sources = {
        path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("noisyml/**/*") if path.is_file()
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    [wheel] = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("noisyml", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # its error names a circle
    assert order.index("noisyml.labels.core") < order.index("noisyml.labels.convert")


def test_no_source_folder_is_a_heap_of_files():
    files = [path for path in ROOT.glob("noisyml/**/*") if path.is_file() and path.suffix != ".pyc"]
    sizes = Counter(path.parent.relative_to(ROOT).as_posix() for path in files)
    assert {folder: size for folder, size in sizes.items() if size >= 20} == {}
