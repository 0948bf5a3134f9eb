"""What every edit has."""

from pathlib import Path
from typing import Self

from msgspec import Struct


class FileEdit(Struct, frozen=True, tag=True, tag_field="edit", omit_defaults=True):
    file: str

    @property
    def path(self) -> Path:
        return Path(self.file)

    def reworded(self, old: str, new: str) -> Self:
        """With the user's text in place of the proposed one, if it writes that."""
        return self
