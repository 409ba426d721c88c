"""Writing that is all or nothing and spares the user's files, locks, and safe names."""

import glob
import hashlib
import json
import os
import re
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signdet.errors import SigndetError

File = str | os.PathLike[str]  # as the public functions take it
Stamp = tuple[int, int, int]
Writer = Callable[[Path], object]

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]{0,99}")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to; `path` appears only once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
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
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        partial.unlink(missing_ok=True)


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


@contextmanager
def rewriting(path: Path) -> Iterator[Path]:
    """Like `atomic`, for a place of the user's: a link stays a link, and a file keeps its mode."""
    refuse_unwritable(path)
    with atomic(_followed(path)) as partial:
        yield partial
        if path.exists():
            shutil.copymode(path, partial)


def refuse_unwritable(path: Path) -> None:
    if path.is_dir():
        raise SigndetError(f"{path}: is a folder. Choose another name.")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest != path and not nearest.is_dir():
        raise SigndetError(f"{nearest}: is a file, not a folder. Choose another name.")
    if not os.access(nearest, os.W_OK):
        raise SigndetError(f"{nearest}: is read-only. Make it writable, or choose another name.")


def _followed(path: Path) -> Path:
    return path.resolve() if path.is_symlink() else path


def receipt_of(path: Path) -> Path:
    """The hidden file that says what we wrote to `path`: a hash and a command on each line."""
    path = _followed(path)
    return path.with_name(f".{path.name}.written")


def _written(path: Path) -> dict[str, str]:
    receipt = receipt_of(path)
    lines = receipt.read_text(errors="replace").splitlines() if receipt.exists() else []
    return {digest: command for digest, _, command in (line.partition(" ") for line in lines)}


def last_written(path: Path) -> str:
    """The hash of what we last wrote there, whatever the file holds now; '' if we never did."""
    return next(iter(_written(path)), "")


def is_ours(path: Path) -> bool:
    """Whether signdet wrote this file, and nobody has changed it since."""
    return path.is_file() and content_digest(path) in _written(path)


@dataclass(frozen=True)
class Outputs:
    """Writes one command's files where users keep their own.

    It replaces what the command itself wrote. `force` adds such files that were edited since, and
    those that the user `named`. Nothing replaces an input, or a stranger whose name we made up.
    """

    command: str
    force: bool = False
    named: Collection[Path | None] = ()
    inputs: Collection[Path | None] = ()
    older: Collection[Path] = ()  # ours and unedited, but from a release that left no receipts
    renew: bool = True  # False: even an unedited file of ours needs `force`

    def check(self, *paths: Path | None) -> None:
        """Refuse now what `write` would refuse after the work."""
        wanted = [path for path in paths if path is not None]
        self._refuse_clashes(wanted)
        for path in wanted:
            refuse_unwritable(path)
            self._refuse_loss(path)

    def write(self, writers: Mapping[Path, Writer]) -> None:
        """Each writer fills a hidden file. Old files are replaced once all new ones are whole."""
        self._refuse_clashes(writers)
        with ExitStack() as stack:
            partials = {}
            for path, write in writers.items():
                partials[path] = stack.enter_context(rewriting(path))
                write(partials[path])
            self.approve(partials)

    def approve(self, partials: Mapping[Path, Path]) -> None:
        """The last look at the old files, and the receipts for the new."""
        digests = {path: content_digest(partial) for path, partial in partials.items()}
        for path, digest in digests.items():
            if path.exists() and content_digest(path) != digest:
                self._refuse_loss(path)
        for path, digest in digests.items():
            # The old file stays on the receipt, in case we are stopped before it is replaced.
            kept = [content_digest(path)] if self.owns(path) else []
            write_text(receipt_of(path), "".join(f"{d} {self.command}\n" for d in (digest, *kept)))

    def owns(self, path: Path) -> bool:
        """Whether this command wrote the file, and nobody has changed it since."""
        if not path.is_file():
            return False
        return path in self.older or _written(path).get(content_digest(path)) in ("", self.command)

    def _refuse_clashes(self, paths: Collection[Path]) -> None:
        inputs = [path for path in self.inputs if path is not None and path.exists()]
        places = Counter(path.resolve() for path in paths)
        for path in paths:
            if places[path.resolve()] > 1:
                raise SigndetError(f"{path}: is named for two outputs. Give each its own name.")
            if path.exists() and any(map(path.samefile, inputs)):
                raise SigndetError(
                    f"{path}: is also an input, which not even --force replaces. Choose another "
                    "name."
                )

    def _refuse_loss(self, path: Path) -> None:
        if not path.exists():
            return
        if self.owns(path):
            if not (self.renew or self.force):
                raise SigndetError(f"{path}: exists already. Choose another name, or pass --force.")
        elif path not in self.named and self.command not in _written(path).values():
            raise SigndetError(
                f"{path}: is not from `signdet {self.command}`, which would replace it. Move it, "
                "or choose another --out."
            )
        elif not self.force:
            raise SigndetError(
                f"{path}: was edited, or is not from this command. Move it, choose another name, "
                "or pass --force to lose what it holds."
            )


@contextmanager
def keeping_edits(path: Path, force: bool) -> Iterator[Path]:
    """`Outputs` for a single file that the user named, in the form of `atomic`."""
    with rewriting(path) as partial:
        yield partial
        Outputs("", force, named=[path]).approve({path: partial})


def path_from(folder: Path, path: Path) -> Path:
    """`path` as seen from `folder`. It is absolute where Windows has them on different drives."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve()))
    except ValueError:
        return path.resolve()


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Hold a lock that dies with the process. Yields False if it is taken and `wait` is off.

    Where the file system has no locks the block runs anyway: locks only save double work here,
    and `atomic` keeps the files whole.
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

    # No plain name holds a '~', so the two kinds cannot meet.
    return {
        name: name if is_plain(name) else f"{slug(name).replace('.', '-')}~{fingerprint(name)}"
        for name in ids
    }
