import pytest


@pytest.fixture(autouse=True)
def usual_places(monkeypatch):
    monkeypatch.delenv("ONLOOKER_DIR", raising=False)
