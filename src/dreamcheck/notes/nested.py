"""JSON from outside, refused where it nests too deep to be walked safely."""

import json
from typing import Any


def loads(text: str, nesting: int = 100) -> Any:
    """Raises ValueError, for that as for invalid JSON."""
    too_deep = ValueError(f"it nests more than {nesting} deep")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(nesting):
        parents = (item for item in level if isinstance(item, dict | list))
        level = [child for item in parents for child in (item.values() if isinstance(item, dict) else item)]
    if any(isinstance(item, dict | list) for item in level):
        raise too_deep
    return value
