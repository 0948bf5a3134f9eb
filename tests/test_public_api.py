"""The functions that `dreamcheck` exports."""

import pytest

import dreamcheck


def test_remember_status_and_check_work_from_python(shop):
    assert all(getattr(dreamcheck, name) for name in dreamcheck.__all__)
    result = dreamcheck.remember("Invoices go out from `src/billing.py`.", directory=shop.root)
    assert dreamcheck.status(directory=shop.root).facts == 1
    shop.move("src/billing.py", "src/pay.py")
    assert {finding.replacement for finding in dreamcheck.check([result.file], directory=shop.root).findings} == {
        "src/pay.py"
    }
    with pytest.raises(dreamcheck.DreamcheckError, match="unknown type"):
        dreamcheck.remember("Text.", type="idea", directory=shop.root)
