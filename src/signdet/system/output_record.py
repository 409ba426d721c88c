"""The record of the files that signdet has written into a folder.

Each folder has its own, a hidden SQLite file. It names files and inputs relative to the folder, so
the folder can be moved. A file's entry is stored before the file is put in place, together with
the entry that it replaces. After a kill, the file's content says which of the two holds.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from signdet.core.errors import SigndetError
from signdet.system.files import content_digest, locked

RECORD = ".signdet-outputs"
# Names are bytes, since a file's name need not be UTF-8.
_TABLES = """
CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, entry, replaced_digest, replaced_entry);
CREATE TABLE IF NOT EXISTS subfolders (name BLOB PRIMARY KEY);
"""


class Origin(NamedTuple):
    """The input that an output was made from."""

    path: Path  # as `real_place` gives it
    digest: str | None = None  # of its content; None for a folder that is expected to grow


class Entry(NamedTuple):
    command: str
    digest: str  # of the file as it was written
    origin: Origin | None
    details: Any  # the command's own, as JSON


def real_place(path: Path) -> Path:
    """An absolute path without links among its folders. The file itself may be a link."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


class Record:
    """One folder's record, open and locked. Get it from `open_record`."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._place, self._database = folder, folder.resolve(), database

    def entries(self, first: bytes, last: bytes) -> dict[Path, Entry]:
        """For the files in a range of names, oldest first. They exist, but may have been edited."""
        query = "SELECT * FROM files WHERE name BETWEEN ? AND ? ORDER BY rowid"
        found = {}
        for name, entry, replaced_digest, replaced in self._database.execute(query, [first, last]):
            if os.path.isfile(path := self._folder / os.fsdecode(name)):
                never_replaced = replaced_digest and content_digest(path) == replaced_digest
                if text := replaced if never_replaced else entry:
                    found[path] = self._from_json(text)
        return found

    def entry(self, path: Path) -> Entry | None:
        name = os.fsencode(path.name)
        return self.entries(name, name).get(path)

    def store(self, path: Path, entry: Entry, replaced_digest: str | None = None) -> None:
        """With `replaced_digest`, the entry holds only once the file with that digest is gone."""
        replaced = self.entry(path)
        if replaced_digest or entry != replaced:
            before = replaced_digest, self._to_json(replaced) if replaced else None
            row = os.fsencode(path.name), self._to_json(entry), *before
            self._database.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", row)

    def forget(self, path: Path) -> None:
        self._database.execute("DELETE FROM files WHERE name = ?", [os.fsencode(path.name)])

    def subfolders(self) -> list[Path]:
        """The folders, at any depth, whose outputs belong with those of this one."""
        rows = self._database.execute("SELECT name FROM subfolders ORDER BY name")
        return [self._folder / os.fsdecode(name) for (name,) in rows]

    def add_subfolder(self, relative: Path) -> None:
        name = os.fsencode(relative.as_posix())
        self._database.execute("INSERT OR IGNORE INTO subfolders VALUES (?)", [name])

    def _to_json(self, entry: Entry) -> str:
        origin = None
        if entry.origin:
            path, digest = entry.origin
            with suppress(ValueError):  # Windows has no relative path to another drive
                path = Path(os.path.relpath(path, self._place))
            origin = path.as_posix(), digest
        return json.dumps([entry.command, entry.digest, origin, entry.details])

    def _from_json(self, text: str) -> Entry:
        command, digest, origin, details = json.loads(text)
        if origin:
            origin = Origin(Path(os.path.normpath(self._place / origin[0])), origin[1])
        return Entry(command, digest, origin, details)


@contextmanager
def open_record(folder: Path, create: bool = False) -> Iterator[Record]:
    """Other commands wait meanwhile, so be brief. Without `create`, a missing record is empty."""
    path, lock = folder / RECORD, folder / f"{RECORD}.lock"
    if create:
        folder.mkdir(parents=True, exist_ok=True)
        for file in (lock, path):
            with suppress(OSError):  # it exists, or the file system has no permissions
                file.touch(exist_ok=False)
                file.chmod(folder.stat().st_mode & 0o666)  # for all who may write to the folder
    # An empty file is left where a command could not open it, or was killed at once.
    exists = create or (path.exists() and path.stat().st_size > 0)
    # SQLite's own locks fail on many network file systems, where `locked` still lets us work.
    address = f"file:{quote(os.fsencode(path.resolve()))}?nolock=1" if exists else ":memory:"
    try:
        with (
            locked(lock) if exists else nullcontext(),
            closing(sqlite3.connect(address, uri=True, isolation_level=None)) as database,
        ):
            database.executescript(_TABLES)
            yield Record(folder, database)
    except sqlite3.OperationalError as error:
        raise SigndetError(
            f"{path}: cannot be used ({error}). Check its permissions, the free disk space, and "
            "that its path is shorter than 500 bytes."
        ) from error
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise SigndetError(
            f"{path}: is damaged ({error}). Delete it. signdet then takes the outputs in this "
            "folder for your own files, and leaves them alone."
        ) from error


def entry_of(path: Path) -> Entry | None:
    with open_record(path.parent) as record:
        return record.entry(path)


def entries_in(folder: Path, prefix: str = "") -> dict[Path, Entry]:
    with open_record(folder) as record:
        return record.entries(os.fsencode(prefix), os.fsencode(prefix) + b"\xff")
