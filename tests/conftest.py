import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test gets a loopscan home of its own."""
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LOOPSCAN_HOME", str(path))
    return path
