"""A project for the doctor to examine, and short forms of its results."""

from support.sandbox import write


def with_stale_notes(box):
    """Adds three facts, one of them in an odd form, and moves the file that they and CLAUDE.md name."""
    box.commit("Docs", {"CLAUDE.md": "See `src/billing.py`.\n"})
    box.fact("invoice-rules", "Invoices for the northern warehouse leave from `src/billing.py`.")
    box.fact("gone", "Run `make test`.")
    write(box.memory / "odd.md", "---\r\ndescription: Build: twice\r\n---\r\nCaf\xe9.".encode("latin-1"))
    box.move("src/billing.py", "src/pay.py")
    return box


def checks(box, *args, status=0):
    return {check["name"]: check for check in box.json("doctor", *args, status=status)["checks"]}


def problems(box, *args, status=1):
    results = box.json("doctor", *args, status=status)["checks"]
    return [check["name"] for check in results if check["state"] == "problem"]
