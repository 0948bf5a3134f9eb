"""`doctor --shareable`."""

import pytest
from support.doctor import problems, with_stale_notes
from support.sandbox import made_up_password, write


def test_a_report_is_screened(shop, home):
    with_stale_notes(shop)
    lines = [
        "Two of three findings were right.",
        f"password={made_up_password()}",
        "see /home/me/x",
        "in src/pay.py:3",
        "invoice-rules is stale",
        "It says invoices for the",
        "northern warehouse do.",
    ]
    assert problems(shop, "--shareable", write(home / "r.md", "\n".join(lines))) == [
        f"line {n}" for n in (2, 3, 4, 5, 7)
    ]


@pytest.mark.parametrize("path", ["./src/app.py", "/work/shop/src/app.py", "src\\app.py", "shop/api"])
def test_a_file_or_the_project_is_found_inside_a_longer_path(shop, path):
    report = shop.data.parent / "report.md"
    report.write_text(f"It failed on {path} today.\n")
    assert "names the project" in shop.run("doctor", "--shareable", report).out
