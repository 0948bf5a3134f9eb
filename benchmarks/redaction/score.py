#!/usr/bin/env python3
"""Counts the secrets that redaction keeps, and the harmless look-alikes that it changes.

Each line of a batch is one case, and `⏎` is a line break. Values are made at run time, afresh for each of 20 rounds:
`‹v›` has letters and digits, `‹p›` has signs too, `‹w›` is a password that a person might choose, `‹b›` is Base64,
`‹h›` is hexadecimal, `‹U›` has capitals and digits, and `‹u›` is a UUID. A number sets the length, as in `‹h40›`.
A secret counts as kept if any six characters of it in a row are left.

    score.py [-v] [BATCH ...]
"""

import base64
import json
import random
import re
import string
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

ROUNDS = 20
_LETTERS = string.ascii_letters + string.digits
_ALPHABETS = {"v": _LETTERS, "p": _LETTERS + "!#$%^*()/+-_", "h": "0123456789abcdef", "U": _LETTERS[26:]}
_WORDS = "Winter Falcon harbor Maple tiger Copper Lisbon rocket".split()


def make_value(code: str, chance: random.Random) -> str:
    kind, length = code[0], int(code[1:] or chance.choice([32, 64] if code == "h" else [12, 16, 20, 24, 32, 40]))
    if kind == "w":
        return f"{chance.choice(_WORDS)}{chance.randrange(10, 2030)}{chance.choice(['', '!', '#x'])}"
    if kind == "u":
        return str(uuid.UUID(int=chance.getrandbits(128), version=4))
    if kind == "b":
        return base64.b64encode(chance.randbytes(length)).decode()
    return "".join(chance.choices(_ALPHABETS[kind], k=length))


def fill(case: str, chance: random.Random) -> tuple[str, list[str]]:
    """Returns a case's text, and the values in it."""
    values = {code: make_value(code, chance) for code in re.findall(r"‹(\w+)›", case)}
    return re.sub(r"‹(\w+)›", lambda code: values[code[1]], case).replace("⏎", "\n"), list(values.values())


def read_batch(path: Path) -> tuple[list[str], list[str]]:
    """Returns the forms of secrets and the look-alikes, which a blank line parts."""
    forms, look_alikes = path.read_text(encoding="utf-8").strip().split("\n\n")
    return forms.split("\n"), look_alikes.split("\n")


def failures(cases: list[str], are_secrets: bool, redact: Callable[[str], str]) -> list[tuple[str, str]]:
    """Returns the case and the result of each round that went wrong."""
    chance, failed = random.Random(1), []
    for case in cases * ROUNDS:
        text, values = fill(case, chance)
        result = redact(text)
        is_kept = any(value[at : at + 6] in result for value in values for at in range(len(value) - 5))
        if is_kept if are_secrets else result != text:
            failed.append((case, result))
    return failed


def main(redact: Callable[[str], str]) -> None:
    paths = [Path(name) for name in sys.argv[1:] if name != "-v"] or sorted(Path(__file__).parent.glob("*.txt"))
    for path in paths:
        forms, look_alikes = read_batch(path)
        kept, mangled = failures(forms, True, redact), failures(look_alikes, False, redact)
        counts = {"batch": path.stem, "forms": len(forms), "look_alikes": len(look_alikes)}
        shares = {"kept": len(kept) / len(forms), "mangled": len(mangled) / len(look_alikes)}
        print(json.dumps(counts | {name: f"{share / ROUNDS:.1%}" for name, share in shares.items()}))
        if "-v" in sys.argv:
            for case, result in dict(kept + mangled).items():
                print(f"  {sum(case == other for other, _ in kept + mangled):2} {case}  ->  {result!r}")


if __name__ == "__main__":
    from dreamcheck.redact import redact

    main(redact)
