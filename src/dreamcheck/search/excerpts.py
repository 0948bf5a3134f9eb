"""Shortening a text for a reader with little room. Hooks import this: standard library only."""


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def printable_line(text: str) -> str:
    return "".join(c for c in " ".join(text.split()) if c.isprintable())


def passage(text: str, terms: list[str], length: int) -> str:
    """One printable line: the stretch of a text that has most of the terms, as far as their first letters tell."""
    text = printable_line(text)
    if len(text) <= length:
        return text
    lower, starts = text.lower(), {term[:5] for term in terms}
    places = {0, *(max(0, find(start) - length // 4) for start in starts for find in (lower.find, lower.rfind))}
    at = max(sorted(places), key=lambda at: sum(start in lower[at : at + length] for start in starts))
    at = min(at, len(text) - length)
    at = (text.find(" ", at, at + 20) + 1 or at) if at else 0
    return ("…" if at else "") + clipped(text[at:], length)
