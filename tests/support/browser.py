"""The system's Chromium, for playwright to drive."""

import shutil

PROGRAM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def launch(playwright):
    if PROGRAM is None:
        raise SystemExit("This needs Chromium on the PATH.")
    return playwright.chromium.launch(executable_path=PROGRAM, args=["--disable-gpu", "--disable-quic"])
