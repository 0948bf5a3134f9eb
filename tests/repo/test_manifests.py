"""Reading the repo's JSON, TOML and YAML files."""

from dreamcheck.repo import manifests


def test_json_may_have_comments_and_keeps_its_versions_as_written():
    content = '{"python": 3.10, /* why */ "port": 80, "url": "http://a/1.50", "big": -1e3,} // end'.encode("utf-16")
    assert manifests.parse("a.json", content) == {"python": "3.10", "port": 80, "url": "http://a/1.50", "big": "-1e3"}
