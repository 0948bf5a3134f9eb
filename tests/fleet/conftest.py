import pytest
from support.fleet import share
from support.sandbox import project


@pytest.fixture
def web(home, shop):
    """A second project, which has pulled the one fact that `shop` shares."""
    share(shop)
    box = project(home / "web", {"package.json": "{}"})
    assert box.json("pull")["pulled"] == ["commits"]
    box.canonical, box.mirror = box.config / "memory/commits.md", box.memory / "commits.md"
    return box
