"""Cached results of reading files, so that large ones are read once and not once a job."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signdet import __version__
from signdet.system.files import content_digest, fingerprint, stamp_of, write_text


@dataclass(frozen=True)
class FileCache:
    """A folder of small JSON files. Deleting it only costs time."""

    folder: Path | None  # None caches nothing

    def about(self, path: Path, key: object, compute: Callable[[], Any]) -> Any:
        """`compute()`, cached under `key` until the file or folder at `path` changes."""
        if self.folder is None:
            return compute()
        with suppress(KeyError):
            return self.recall(path, key)
        entry, text = self._entry(path, key), json.dumps(compute())
        with suppress(OSError):  # a corpus that cannot be written to is still fit to train from
            write_text(entry, text)
        return json.loads(text)

    def recall(self, path: Path, key: object) -> Any:
        """Raises KeyError unless it is cached."""
        entry = self._entry(path, key)
        try:
            return json.loads(entry.read_bytes())
        except (OSError, ValueError) as error:
            raise KeyError(key) from error

    def _entry(self, path: Path, key: object) -> Path:
        name = fingerprint([__version__, key, path.resolve(), _stamps(path)], 32)
        return Path(self.folder or "", f"{name}.json")

    def digest(self, path: Path) -> str:
        """A hash of the content, so that copying or touching a source recomputes nothing."""
        return str(self.about(path, "digest", lambda: content_digest(path)))


def _stamps(path: Path) -> object:
    if path.is_dir():
        return sorted((entry.name, stamp_of(entry.stat())) for entry in os.scandir(path))
    return stamp_of(path.stat())
