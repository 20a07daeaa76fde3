import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import noisyml
from noisyml.storage import Storable
from noisyml.storage.classes import LISTED, class_named, name_of


def test_every_listed_class_is_where_the_list_says():
    names = [name for names in LISTED.values() for name in names]
    assert len(set(names)) == len(names)
    for module, names in LISTED.items():
        assert all(class_named(name).__module__.startswith(module) for name in names), module


def test_every_storable_class_is_listed():
    found = pkgutil.walk_packages(noisyml.__path__, "noisyml.")
    modules = [import_module(module.name) for module in found if module.name != "noisyml.__main__"]
    classes = {cls for module in modules for _, cls in inspect.getmembers(module, inspect.isclass)}
    storable = {
        cls for cls in classes - {Storable} if issubclass(cls, Storable) and not inspect.isabstract(cls)
    }
    assert noisyml.NCPLUG in storable
    assert [cls for cls in storable if name_of(cls) is None] == []


def test_a_class_does_not_pass_for_a_listed_one_of_its_name():
    assert name_of(type("NCPLUG", (noisyml.NCPLUG,), {})) is None


def test_opening_an_audit_imports_no_learner():
    audit = Path(__file__).parents[1] / "released/f5138a5/tags/verified"
    script = "import sys, noisyml.storage as s; s.load_audit(sys.argv[1]); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script, audit], capture_output=True, text=True, check=True)
    loaded = set(result.stdout.split())
    assert "noisyml.estimation" in loaded
    assert not {"torch", "noisyml.correction", "noisyml.partial", "noisyml.report"} & loaded
