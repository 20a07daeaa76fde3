import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache of encoded texts and pictures."""
    monkeypatch.setenv("NOISYML_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
