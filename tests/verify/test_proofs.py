"""How long the proofs of a model's verdict stand."""

import pytest

from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.errors import DreamcheckError
from dreamcheck.verify import proofs

SETTINGS = "[mail]\nhost = smtp\nretries = 3\n\n[shop]\ncurrency = EUR\n"


def ask(box, question, *arguments):
    with open_workspace(box.root, Mode.READ) as workspace:
        return question(*arguments, workspace.verifier.view)


@pytest.mark.parametrize(("old", "new", "stands"), [("EUR", "USD", True), ("smtp", "relay", False)])
def test_a_quote_outside_any_definition_rests_on_its_neighbours_up_to_a_blank_line(shop, old, new, stands):
    shop.commit("Add", {"shop.ini": SETTINGS})
    proof = ask(shop, proofs.quoted, "shop.ini", "retries = 3", 0)
    shop.write({"shop.ini": SETTINGS.replace(old, new)})
    assert ask(shop, proofs.still_standing, [proof]) == ({proof} if stands else set())


def test_a_path_proves_something_on_its_own_branch_and_until_it_goes(shop):
    shop.git("checkout", "-qb", "side")
    shop.commit("Add", {"jobs/a.py": "x = 1\n"})
    proof = ask(shop, proofs.existing, "jobs")
    assert (str(proof), ask(shop, proofs.is_only_on_this_branch, proof)) == ("jobs exists", True)
    shop.commit("Drop", {"jobs/a.py": None})
    assert ask(shop, proofs.still_standing, [proof]) == set()


def test_a_path_outside_the_project_proves_nothing(shop):
    with pytest.raises(DreamcheckError, match="outside the project"):
        ask(shop, proofs.missing_path, "../other/a.py")
