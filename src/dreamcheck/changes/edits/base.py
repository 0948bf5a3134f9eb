"""What every edit has."""

from pathlib import Path

from msgspec import Struct


class FileEdit(Struct, frozen=True, tag=True, tag_field="edit", omit_defaults=True):
    file: str

    @property
    def path(self) -> Path:
        return Path(self.file)
