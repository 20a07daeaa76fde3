import pytest

from tests.diagnostics.simulated import make_audit


@pytest.fixture(scope="session")
def audit():
    return make_audit()
