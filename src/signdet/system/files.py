"""Writing that is all or nothing, locks, hashes of files, and safe names."""

import hashlib
import json
import os
import platform
import re
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError

File = str | os.PathLike[str]  # as the public functions take it
Stamp = tuple[int, int, int]

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]{0,99}")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to; `path` appears only once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name is hashed, so that a name of the greatest length still has room for its partial file.
    writer = f"{_this_machine()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    partial = path.with_name(f".{fingerprint(path.name)}.{writer}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        unnamed = error.filename is None or partial.name in str(error.filename)
        if unnamed and error.errno is not None:
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Clear what killed writers of `path` left. Call it only while holding that file's lock."""
    for partial in path.parent.glob(f".{fingerprint(path.name)}.*.partial"):
        partial.unlink(missing_ok=True)


def remove_abandoned_partials(folder: Path) -> None:
    """Clear what this machine's killed writers left in a folder. It needs no lock."""
    for partial in folder.glob(f".*.{_this_machine()}-*.partial"):
        import psutil

        if not psutil.pid_exists(int(partial.name.split("-")[-2])):
            with suppress(OSError):  # it may be another user's
                partial.unlink()


def _this_machine() -> str:
    return fingerprint(platform.node(), 8)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise SigndetError(f"{path}: is not valid JSON ({error}). Restore the file.") from error
    if not isinstance(value, dict):
        raise SigndetError(f"{path}: holds no JSON object. Restore the file.")
    return value


def optional_path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def path_from(folder: Path, path: Path) -> Path:
    """`path` as seen from `folder`. It is absolute where Windows has them on different drives."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve()))
    except ValueError:
        return path.resolve()


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Hold a lock that dies with the process. Yields False if it is taken and `wait` is off.

    Where the file system has no locks, the block runs anyway.
    """
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, blocking=wait, fallback_to_soft=False)
    free = True
    try:
        lock.acquire()
    except Timeout:
        free = False
    except (OSError, NotImplementedError):
        pass
    try:
        yield free
    finally:
        lock.release()


def fingerprint(value: object, length: int = 16) -> str:
    """A short hash of anything that JSON can hold; other objects count by their text."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def stamp_of(status: os.stat_result) -> Stamp:
    """Changes with the file. The change time catches an edit that kept its size and its date."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def content_digest(path: Path) -> str:
    if path.is_dir():
        files = sorted(entry for entry in path.iterdir() if entry.is_file())
        return fingerprint([(file.name, content_digest(file)) for file in files], 32)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-.")[:40]


def file_stems(ids: Collection[str]) -> dict[str, str]:
    """A file name for each id that stays in its folder and is unique, whatever the letter case."""
    spellings = Counter(name.casefold() for name in ids)

    def is_plain(name: str) -> bool:
        safe = _PLAIN_NAME.fullmatch(name) and not _WINDOWS_DEVICE.fullmatch(name)
        return bool(safe) and spellings[name.casefold()] == 1

    # No plain name has a '~', so a plain name never equals a hashed one.
    return {
        name: name if is_plain(name) else f"{slug(name).replace('.', '-')}~{fingerprint(name)}"
        for name in ids
    }


def digest_of(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:32]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn an OSError into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise SigndetError(
            f"{error.filename or path}: {error.strerror}. Check the path and its permissions."
        ) from error


def printable(text: object) -> str:
    """Text that UTF-8 can hold. A file name's bytes that are not UTF-8 appear as in \\xfc."""
    return str(text).encode(errors="surrogateescape").decode(errors="backslashreplace")
