"""A cache that all of a user's commands share, wherever they run. Deleting it only costs time."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from platformdirs import user_cache_path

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


_MOST_BYTES = 10 * 2**30


@contextmanager
def user_cache() -> Iterator[Path]:
    """Its folder; or a temporary one, where the user may not write."""
    folder = Path(os.environ.get("SIGNDET_CACHE") or user_cache_path("signdet"), "computed")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        yield folder
        _drop_oldest(folder)
    else:
        with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            yield Path(temporary)


def _drop_oldest(folder: Path) -> None:
    with suppress(OSError):  # another command is at it too
        files = sorted(os.scandir(folder), key=lambda file: -file.stat().st_mtime)
        size = files[0].stat().st_size if files else 0
        for file in files[1:]:
            if (size := size + file.stat().st_size) > _MOST_BYTES:
                os.unlink(file)
