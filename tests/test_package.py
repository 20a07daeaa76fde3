import subprocess
import sys

import noisyml


def test_heavy_libraries_are_loaded_only_when_needed():
    script = "import sys, noisyml; noisyml.IFN(0.1, 0.2); noisyml.read_dataset; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "noisyml.noise" in loaded
    assert not {"torch", "cvxpy", "statsmodels", "matplotlib"} & set(loaded)


def test_every_public_name_exists():
    packages = [getattr(noisyml, name) for name in dir(noisyml) if name not in noisyml.__all__]
    for package in [noisyml, *packages]:
        assert all(getattr(package, name) is not None for name in package.__all__)
