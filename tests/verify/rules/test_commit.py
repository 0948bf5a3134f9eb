"""The commit rule, on live, rewritten and unknown commits."""


def test_commits(shop):
    dated = {"GIT_AUTHOR_DATE": "2024-01-01T00:00:00Z", "GIT_COMMITTER_DATE": "2024-01-01T00:00:00Z"}
    live = shop.git("rev-parse", "HEAD")
    shop.git("commit", "-q", "--allow-empty", "-m", "Fix", env=dated)
    old = shop.git("rev-parse", "HEAD")
    shop.git("commit", "-q", "--allow-empty", "--amend", "--no-edit")
    shop.fact(
        "fix", f"See `{live}` and {old}. Fixed in commit 1a2b3c4d. Upstream commit 5e6f7a8b. The colour is 9c0d1e2f."
    )
    assert [
        (f["kind"], f["text"], f.get("replacement")) for f in sorted(shop.findings(), key=lambda f: f["column"])
    ] == [("stale_commit", old, shop.git("rev-parse", "HEAD")), ("stale_commit", "1a2b3c4d", None)]
