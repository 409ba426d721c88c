"""Remembered answers about files, so that large ones are read once and not once a job."""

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

    folder: Path | None  # None remembers nothing

    def about(self, path: Path, question: object, answer: Callable[[], Any]) -> Any:
        """`answer()`, or what it gave while the file or folder was as it is now."""
        if self.folder is None:
            return answer()
        with suppress(KeyError):
            return self.recall(path, question)
        note, text = self._note(path, question), json.dumps(answer())
        with suppress(OSError):  # a corpus that cannot be written to is still fit to train from
            write_text(note, text)
        return json.loads(text)

    def recall(self, path: Path, question: object) -> Any:
        """Raises KeyError unless it has been answered."""
        note = self._note(path, question)
        try:
            return json.loads(note.read_bytes())
        except (OSError, ValueError) as error:
            raise KeyError(question) from error

    def _note(self, path: Path, question: object) -> Path:
        key = fingerprint([__version__, question, path.resolve(), _state(path)], 32)
        return Path(self.folder or "", f"{key}.json")

    def digest(self, path: Path) -> str:
        """A hash of the content, so that copying or touching a source recomputes nothing."""
        return str(self.about(path, "digest", lambda: content_digest(path)))


def _state(path: Path) -> object:
    if path.is_dir():
        return sorted((entry.name, stamp_of(entry.stat())) for entry in os.scandir(path))
    return stamp_of(path.stat())
