"""Keeping the queue in step with the findings."""

from concurrent.futures import ThreadPoolExecutor


def test_three_sessions_at_once_queue_one_fix_for_a_finding(shop):
    shop.fact("app", "It starts in `src/app.py`.")
    shop.move("src/app.py", "src/main.py")
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda command: shop.spawn(*command), [["check", "--fix"], ["check", "--fix"], ["dream"]]))
    assert [run.status for run in runs] == [1, 1, 0], runs
    assert [proposal["kind"] for proposal in shop.proposals()] == ["stale_path"]
