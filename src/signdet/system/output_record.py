"""The record of the files that signdet has written into a folder.

Each folder has its own, a hidden SQLite file. It names files and inputs relative to the folder, so
the folder can be moved. A file's entry is stored before the file is put in place, together with
the entry that it replaces. After a kill, the file's content says which of the two holds.
"""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from signdet.core.errors import SigndetError
from signdet.system.files import content_digest, locked, path_from

RECORD = ".signdet-outputs"
_LOCK = f"{RECORD}.lock"
# Names are bytes, since a file's name need not be UTF-8.
_TABLES = """
CREATE TABLE IF NOT EXISTS files (
    name BLOB PRIMARY KEY, entry TEXT, replaced_digest TEXT, replaced_entry TEXT
);
CREATE TABLE IF NOT EXISTS subfolders (name BLOB PRIMARY KEY);
"""


class Origin(NamedTuple):
    """The input that an output was made from."""

    path: Path  # as `real_place` gives it
    digest: str | None = None  # of its content; None for a folder that is expected to grow


@dataclass(frozen=True)
class Entry:
    command: str
    digest: str  # of the file as it was written
    origin: Origin | None = None
    details: Mapping[str, Any] = field(default_factory=dict)  # the command's own, as JSON


def real_place(path: Path) -> Path:
    """An absolute path without links among its folders. The file itself may be a link."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def digest_if_there(path: Path) -> str | None:
    return content_digest(path) if path.is_file() else None


class Record:
    """One folder's record, open and locked. Get it from `open_record`."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database
        self._place = folder.resolve()

    def entry(self, name: str) -> Entry | None:
        """What we last wrote under this name, if the file exists. It may have been edited since."""
        rows = self._database.execute("SELECT * FROM files WHERE name = ?", [os.fsencode(name)])
        return next((self._current(*row) for row in rows.fetchall()), None)

    def entries(self, prefix: str) -> dict[Path, Entry]:
        """The same for all names with this beginning, from the oldest entry to the newest."""
        first = os.fsencode(prefix)
        rows = self._database.execute(
            "SELECT * FROM files WHERE name BETWEEN ? AND ? ORDER BY rowid",
            [first, first + b"\xff"],
        )
        found = ((self._folder / os.fsdecode(row[0]), self._current(*row)) for row in rows)
        return {path: entry for path, entry in found if entry}

    def announce(self, name: str, entry: Entry) -> None:
        """Store the entry of a file that is about to be put in place."""
        replaced, digest = self.entry(name), digest_if_there(self._folder / name)
        if entry == replaced and entry.digest == digest:
            return
        before = (None, None) if digest == entry.digest else (digest, self._to_json(replaced))
        row = os.fsencode(name), self._to_json(entry), *before
        self._database.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", row)

    def update(self, name: str, entry: Entry) -> None:
        """Change the entry of a file that stays as it is."""
        self._database.execute(
            "UPDATE files SET entry = ?, replaced_digest = NULL WHERE name = ?",
            [self._to_json(entry), os.fsencode(name)],
        )

    def forget(self, name: str) -> None:
        self._database.execute("DELETE FROM files WHERE name = ?", [os.fsencode(name)])

    def subfolders(self) -> list[Path]:
        """The folders, at any depth, whose outputs belong with those of this one."""
        rows = self._database.execute("SELECT name FROM subfolders ORDER BY name")
        return [self._folder / os.fsdecode(name) for (name,) in rows]

    def add_subfolder(self, relative: Path) -> None:
        name = os.fsencode(relative.as_posix())
        self._database.execute("INSERT OR IGNORE INTO subfolders VALUES (?)", [name])

    def _current(
        self, name: bytes, entry: str, replaced_digest: str | None, replaced_entry: str | None
    ) -> Entry | None:
        path = self._folder / os.fsdecode(name)
        if not os.path.isfile(path):
            return None
        never_replaced = replaced_digest is not None and content_digest(path) == replaced_digest
        return self._from_json(replaced_entry if never_replaced else entry)

    def _to_json(self, entry: Entry | None) -> str | None:
        if entry is None:
            return None
        origin = None
        if entry.origin:
            path, digest = entry.origin
            relative = path_from(self._place, path)
            if path.is_symlink():  # two links to one file are two inputs
                relative = path_from(self._place, path.parent) / path.name
            origin = relative.as_posix(), digest
        return json.dumps([entry.command, entry.digest, origin, entry.details])

    def _from_json(self, text: str | None) -> Entry | None:
        if text is None:
            return None
        command, digest, origin, details = json.loads(text)
        if origin:
            origin = Origin(Path(os.path.normpath(self._place / origin[0])), origin[1])
        return Entry(command, digest, origin, details)


@contextmanager
def open_record(folder: Path) -> Iterator[Record]:
    """Lock and open a folder's record, or start one. Other commands wait, so be brief."""
    path = folder / RECORD
    if not path.exists():
        _create(folder)
    # SQLite's own locks fail on many network file systems, where `locked` still lets us work.
    address = f"file:{quote(os.fsencode(path.resolve()))}?nolock=1"
    try:
        with (
            locked(folder / _LOCK),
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


def _create(folder: Path) -> None:
    """Whoever may write to the folder may write to its record."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in (folder / _LOCK, folder / RECORD):
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            with suppress(OSError):  # not every file system has permissions
                path.chmod(folder.stat().st_mode & 0o666)


def has_record(folder: Path) -> bool:
    """An empty one is left where a command could not open it, or was killed at once."""
    return (folder / RECORD).exists() and (folder / RECORD).stat().st_size > 0


def entry_of(path: Path) -> Entry | None:
    """`Record.entry`, without starting a record where there is none."""
    if not has_record(path.parent):
        return None
    with open_record(path.parent) as record:
        return record.entry(path.name)


def entries_in(folder: Path, prefix: str = "") -> dict[Path, Entry]:
    """`Record.entries`, without starting a record where there is none."""
    if not has_record(folder):
        return {}
    with open_record(folder) as record:
        return record.entries(prefix)
