"""Writing where users keep their own files: we replace only what we wrote, for the same input."""

import json
import os
import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from signdet.core.errors import SigndetError
from signdet.system.files import atomic, content_digest, locked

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
    """The files that signdet has written into one folder. `open_record` opens and locks it.

    It is a hidden SQLite file, which names files and inputs relative to the folder, so the folder
    can be moved. A file's entry is stored before the file is put in place, together with the entry
    that it replaces. After a kill, the file's content says which of the two holds.
    """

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
    remedy = (
        "Delete it. signdet then takes the outputs in this folder for your own files, and leaves "
        "them alone."
    )
    with open_database(folder / RECORD, _TABLES, create, remedy) as database:
        yield Record(folder, database)


@contextmanager
def open_database(
    path: Path, tables: str, create: bool, if_damaged: str
) -> Iterator[sqlite3.Connection]:
    """Other commands wait meanwhile, so be brief. Without `create`, a missing file is empty."""
    folder, lock = path.parent, path.with_name(f".{path.name.lstrip('.')}.lock")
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
            database.executescript(tables)
            yield database
    except sqlite3.OperationalError as error:
        raise SigndetError(
            f"{path}: cannot be used ({error}). Check its permissions, the free disk space, and "
            "that its path is shorter than 500 bytes."
        ) from error
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise SigndetError(f"{path}: is damaged ({error}). {if_damaged}") from error


def entry_of(path: Path) -> Entry | None:
    with open_record(path.parent) as record:
        return record.entry(path)


def entries_in(folder: Path, prefix: str = "") -> dict[Path, Entry]:
    with open_record(folder) as record:
        return record.entries(os.fsencode(prefix), os.fsencode(prefix) + b"\xff")


Writer = Callable[[Path], object]


@dataclass
class Outputs:
    """Writes one command's files where users keep their own.

    The folder's record says which command wrote each file, and from which input. An unedited file
    of this command and this input is replaced. With `force`, so is an edited one, and so is a
    `named` file along with the other outputs of its input, such as a report's JSON. Nothing else is
    replaced, and never one of the `inputs`. The old files stay until all new ones are whole.
    """

    command: str
    force: bool = False
    named: Collection[Path | None] = ()  # by the user
    inputs: Collection[Path | None] = ()
    renew: bool = True  # False: even an unedited file of ours needs `force`
    origin: Origin | None = None  # the one input that all these outputs come from, if there is one
    extended: Path | None = None  # a file whose writer keeps all that it holds, so nothing is lost

    def __post_init__(self) -> None:
        entries = (entry_of(path) for path in self.named if path and self.force)
        self._origins_of_named = {entry.origin for entry in entries if entry}

    def check(self, *paths: Path | None) -> None:
        """Refuse now what `write` would refuse after the work."""
        wanted = [path for path in paths if path is not None]
        self._refuse_bad_places(wanted)
        for path in wanted:
            self._refuse_loss(path)

    def write(self, writers: Mapping[Path, Writer], details: Mapping[Path, Any] = {}) -> None:
        """Each writer fills a hidden file. `details` are kept in the record, with their files."""
        self._refuse_bad_places(writers)
        before = {path: _digest(path) for path in writers}
        with ExitStack() as stack:
            written = []
            for path, write in writers.items():
                renaming = stack.enter_context(ExitStack())
                # A link stays a link, and a file keeps its mode.
                target = path.resolve() if path.is_symlink() else path
                write(partial := renaming.enter_context(atomic(target)))
                if path.exists():
                    shutil.copymode(path, partial)
                written.append((path, content_digest(partial), renaming))
            for path, digest, _ in written:
                if digest != before[path]:
                    self._refuse_loss(path)
            for path, digest, renaming in written:
                with open_record(path.parent, create=True) as record:
                    if (present := _digest(path)) not in (before[path], digest):
                        raise SigndetError(f"{path}: was changed meanwhile. Run the command again.")
                    entry = Entry(self.command, digest, self.origin, details.get(path))
                    record.store(path, entry, None if present == digest else present)
                    renaming.close()

    def remove(self, paths: Iterable[Path]) -> None:
        """Delete those of the files that this command wrote, unless they were edited."""
        for path in filter(self.owns, paths):
            with open_record(path.parent) as record:
                path.unlink(missing_ok=True)
                record.forget(path)

    def owns(self, path: Path) -> bool:
        """Whether this command wrote the file from the same input, and nobody has changed it."""
        entry = entry_of(path)
        if entry is None or entry.command != self.command or self._other_input(entry):
            return False
        return entry.digest == _digest(path)

    def refuse_other_input(self, path: Path) -> None:
        if (entry := entry_of(path)) and (other := self._other_input(entry)):
            forcing = ", or pass --force" if path in self.named else ""
            raise SigndetError(
                f"{path}: was made from another input, {other}. Move it, or choose another "
                f"name{forcing}."
            )

    def _refuse_bad_places(self, paths: Collection[Path]) -> None:
        places = Counter(path.resolve() for path in paths)
        for path in paths:
            if places[path.resolve()] > 1:
                raise SigndetError(f"{path}: is named for two outputs. Give each its own name.")
            inputs = (one for one in self.inputs if one is not None and one.exists())
            if path.exists() and any(map(path.samefile, inputs)):
                raise SigndetError(
                    f"{path}: is also an input, which not even --force replaces. Choose another "
                    "name."
                )
            refuse_unwritable(path)

    def _refuse_loss(self, path: Path) -> None:
        named = path in self.named
        if path == self.extended and not named:
            self.refuse_other_input(path)
        if path == self.extended or not path.exists() or (named and self.force):
            return
        with open_record(path.parent) as record:  # so that no other command comes between the two
            entry, digest = record.entry(path), _digest(path)
        ours = entry if entry and entry.command == self.command else None
        if ours:
            self.refuse_other_input(path)
        elif not named:
            raise SigndetError(
                f"{path}: is not from `signdet {self.command}`, which would replace it. Move it, "
                "or choose another --out."
            )
        if self.force:
            return
        if not ours or ours.digest != digest:
            raise SigndetError(
                f"{path}: was edited, or is not from this command. Move it, choose another name, "
                "or pass --force to lose what it holds."
            )
        if not self.renew:
            raise SigndetError(f"{path}: exists already. Choose another name, or pass --force.")

    def _other_input(self, entry: Entry) -> Path | None:
        """An input stays the same when it moves. With `force`, also when its content changes."""
        earlier, now = entry.origin, self.origin
        if earlier is None or now is None or earlier in self._origins_of_named:
            return None
        same_content = now.digest is not None and earlier.digest == now.digest
        same_path = earlier.path == now.path and (self.force or now.digest is None)
        return None if same_content or same_path else earlier.path


def _digest(path: Path) -> str | None:
    return content_digest(path) if path.is_file() else None


def refuse_unwritable(path: Path) -> None:
    if path.is_dir():
        raise SigndetError(f"{path}: is a folder. Choose another name.")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest != path and not nearest.is_dir():
        raise SigndetError(f"{nearest}: is a file, not a folder. Choose another name.")
    if not os.access(nearest, os.W_OK):
        raise SigndetError(f"{nearest}: is read-only. Make it writable, or choose another name.")
