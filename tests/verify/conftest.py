import io
import os
import sys

import pytest

# These record what they read, or read only the program's own files.
MAY_READ = ("Memo.observe", "WorkTree.", "CacheFiles.", "_start", "_find_and_load", "_query", "decode_with_encoding")


@pytest.fixture(autouse=True)
def rules_stay_off_the_disk(monkeypatch):
    """Fails a test in which a rule looks at the disk itself, since the cache would not learn of a change there."""
    culprits = []

    def watched(function):
        def call(*args, **options):
            frame, callers = sys._getframe(1), []
            while frame and not frame.f_code.co_qualname.startswith(MAY_READ):
                callers.append(frame.f_code.co_qualname)
                if frame.f_code.co_name == "check_claims":
                    culprits.append(callers)
                frame = frame.f_back
            return function(*args, **options)

        return call

    for module, name in ((os, "stat"), (os, "lstat"), (os, "scandir"), (os, "listdir"), (io, "open")):
        monkeypatch.setattr(module, name, watched(getattr(module, name)))
    yield
    assert culprits[:1] == [], "ask the view, or mark the function as `observed`"
