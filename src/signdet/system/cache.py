"""The two caches: a corpus's, in `data_dir/.cache`, and the user's, which all commands share.

Every entry has a checksum, and one that is missing or damaged is computed again.
"""

import json
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from platformdirs import user_cache_path

from signdet import __version__
from signdet.system.files import atomic, content_digest, fingerprint, locked, stamp_of, write_text

_MOST_BYTES = 10 * 2**30  # in the user's cache
_BYTES_BETWEEN_TRIMS = 2**29
_BYTES_FOR_A_MARK = 2**16
_SECONDS_IN_USE = 600


@dataclass(frozen=True)
class FileCache:
    """Small facts about files, as JSON in a folder."""

    folder: Path | None  # None caches nothing

    def about(self, path: Path, key: object, compute: Callable[[], Any]) -> Any:
        """`compute()`, cached under `key` until the file or folder at `path` changes."""
        if self.folder is None:
            return compute()
        with suppress(KeyError):
            return self.recall(path, key)
        entry, text = self._entry(path, key), json.dumps(compute())
        with suppress(OSError):  # a read-only corpus can still be trained on
            write_text(entry, json.dumps([fingerprint(text), text]))
        return json.loads(text)

    def recall(self, path: Path, key: object) -> Any:
        """What `about` has cached. Raises KeyError if that is missing or damaged."""
        entry = self._entry(path, key)
        with suppress(OSError, ValueError, TypeError):
            checksum, text = json.loads(entry.read_bytes())
            if checksum == fingerprint(text):
                return json.loads(text)
        raise KeyError(key)

    def digest(self, path: Path) -> str:
        """A hash of the content, so that copying or touching a source recomputes nothing."""
        return str(self.about(path, "digest", lambda: content_digest(path)))

    def _entry(self, path: Path, key: object) -> Path:
        name = fingerprint([__version__, key, path.resolve(), _stamps(path)], 32)
        return Path(self.folder or "", f"{name}.json")


def _stamps(path: Path) -> object:
    if path.is_dir():
        return sorted((entry.name, stamp_of(entry.stat())) for entry in os.scandir(path))
    return stamp_of(path.stat())


@contextmanager
def user_cache() -> Iterator[Path]:
    """The folder of the user's cache, or a temporary one if that cannot be written to."""
    folder = Path(os.environ.get("SIGNDET_CACHE") or user_cache_path("signdet"), "computed")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        yield folder
    else:
        with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            yield Path(temporary)


@contextmanager
def cached_file(key: object, suffix: str, write: Callable[[Path], object]) -> Iterator[Path]:
    """A file in the user's cache. If it is missing or damaged, `write(path)` makes it first.

    `key` holds all that decides the content, apart from signdet's version. Open the file inside
    the `with` block, since it may be deleted afterwards.
    """
    with user_cache() as folder:
        path = _file_for(folder, key, suffix)
        with locked(path.with_suffix(".lock")):
            if is_new := not _is_whole(path):
                with atomic(path) as partial:
                    write(partial)
                write_text(path.with_suffix(".checksum"), content_digest(path))
        for used in (path, path.with_suffix(".checksum")):
            with suppress(OSError):  # in a shared cache, the file may be another user's
                os.utime(used)
        yield path
        with suppress(OSError):  # another command may be trimming it too
            if is_new and _has_grown(folder, path.stat().st_size):
                _trim(folder)


def is_cached(key: object, suffix: str) -> bool:
    """Whether `cached_file` has a file for this key. Its checksum is not checked here."""
    with user_cache() as folder:
        return _file_for(folder, key, suffix).exists()


def _file_for(folder: Path, key: object, suffix: str) -> Path:
    return folder / f"{fingerprint([__version__, key, suffix], 32)}{suffix}"


def _is_whole(path: Path) -> bool:
    try:
        return path.with_suffix(".checksum").read_bytes() == content_digest(path).encode()
    except OSError:
        return False


def _has_grown(folder: Path, added: int) -> bool:
    """Whether it is time for a trim, which lists the whole cache.

    A file of marks counts what was added since the last one, as commands can append to it at once.
    """
    with (folder / ".added").open("ab") as marks:
        marks.write(b"." * math.ceil(added / _BYTES_FOR_A_MARK))
        if is_due := marks.tell() * _BYTES_FOR_A_MARK >= _BYTES_BETWEEN_TRIMS:
            marks.truncate(0)
    return is_due


def _trim(folder: Path) -> None:
    """Delete the files that were used longest ago, until the rest fits."""
    size = 0
    files = (entry for entry in os.scandir(folder) if entry.is_file())
    for file in sorted(files, key=lambda file: -file.stat().st_mtime):
        size += file.stat().st_size
        if size > _MOST_BYTES and abs(time.time() - file.stat().st_mtime) > _SECONDS_IN_USE:
            os.unlink(file)
