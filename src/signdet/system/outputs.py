"""Writing where users keep their own files: we replace only what we wrote, for the same input."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError
from signdet.system.files import atomic, content_digest
from signdet.system.output_record import Entry, Origin, entry_of, open_record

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
