"""Writing where users keep their own files: we replace only what we wrote, for the same input."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError
from signdet.system.files import atomic, content_digest
from signdet.system.output_record import (
    Entry,
    Origin,
    digest_if_there,
    entry_of,
    has_record,
    open_record,
)

Writer = Callable[[Path], object]


@dataclass
class Outputs:
    """Writes one command's files where users keep their own.

    It replaces what this command wrote from the same input. With `force` it also replaces such
    files that were edited since, and any file that the user `named`. It never replaces an input.
    Under a name that we chose, it never replaces a user's file. It replaces the output of another
    input only along with a named file of that input, such as a report's JSON along with its page.
    """

    command: str
    force: bool = False
    named: Collection[Path | None] = ()
    inputs: Collection[Path | None] = ()
    renew: bool = True  # False: even an unedited file of ours needs `force`
    origin: Origin | None = None  # the one input that all these outputs come from, if there is one
    # Files that the writer adds to, each with its digest from before the writer read it.
    extended: Mapping[Path, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        entries = (entry_of(path) for path in self.named if path and self.force and self.origin)
        self._displaced = {entry.origin for entry in entries if entry}  # inputs of the named files

    def check(self, *paths: Path | None) -> None:
        """Refuse now what `write` would refuse after the work."""
        wanted = [path for path in paths if path is not None]
        self._refuse_clashes(wanted)
        for path in wanted:
            refuse_unwritable(path)
            self._check_record(path)

    def write(
        self, writers: Mapping[Path, Writer], details: Mapping[Path, Any] | None = None
    ) -> None:
        """Each writer fills a hidden file. Once all are whole, they replace the old files in order.

        `details` are kept in the record, with the entries of their files.
        """
        self._refuse_clashes(writers)
        with ExitStack() as stack:
            written = []
            for path, write in writers.items():
                pending = stack.enter_context(ExitStack())
                write(partial := pending.enter_context(rewriting(path)))
                written.append((path, content_digest(partial), pending))
            for path, digest, _ in written:
                self._check_record(path, digest)
            for path, digest, pending in written:
                entry = Entry(self.command, digest, self.origin, (details or {}).get(path, {}))
                with open_record(path.parent) as record:
                    # Once more under the lock, since another command may have been faster.
                    self._refuse_loss(path, record.entry(path.name), digest)
                    record.announce(path.name, entry)
                    pending.close()  # this renames the file

    def remove(self, paths: Iterable[Path]) -> None:
        """Delete those of the files that this command wrote, unless they were edited."""
        for path in filter(self.owns, paths):
            with open_record(path.parent) as record:
                path.unlink(missing_ok=True)
                record.forget(path.name)

    def owns(self, path: Path) -> bool:
        """Whether this command wrote the file from the same input, and nobody has changed it."""
        entry = entry_of(path)
        if entry is None or entry.command != self.command or self._other_input(entry):
            return False
        return entry.digest == digest_if_there(path)

    def _refuse_clashes(self, paths: Collection[Path]) -> None:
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

    def _check_record(self, path: Path, new_digest: str | None = None) -> None:
        """Compare the file with its entry under the lock, so that neither changes meanwhile."""
        with open_record(path.parent) if has_record(path.parent) else nullcontext() as record:
            self._refuse_loss(path, record.entry(path.name) if record else None, new_digest)

    def _refuse_loss(self, path: Path, entry: Entry | None, new_digest: str | None) -> None:
        digest, named = digest_if_there(path), path in self.named
        if path in self.extended:
            if digest != self.extended[path]:
                raise SigndetError(f"{path}: was changed meanwhile. Run the command again.")
            if not named:
                self._refuse_other_input(path, entry)
            return
        if digest in (None, new_digest) or (named and self.force):
            return
        ours = entry if entry and entry.command == self.command else None
        if not (ours or named):
            raise SigndetError(
                f"{path}: is not from `signdet {self.command}`, which would replace it. Move it, "
                "or choose another --out."
            )
        self._refuse_other_input(path, ours)
        if self.force:
            return
        if not ours or ours.digest != digest:
            raise SigndetError(
                f"{path}: was edited, or is not from this command. Move it, choose another name, "
                "or pass --force to lose what it holds."
            )
        if not self.renew:
            raise SigndetError(f"{path}: exists already. Choose another name, or pass --force.")

    def _refuse_other_input(self, path: Path, entry: Entry | None) -> None:
        if entry and (other := self._other_input(entry)):
            forcing = ", or pass --force" if path in self.named else ""
            raise SigndetError(
                f"{path}: was made from another input, {other}. Move it, or choose another "
                f"name{forcing}."
            )

    def _other_input(self, entry: Entry) -> Path | None:
        """An input stays the same when it moves. With `force`, also when its content changes."""
        earlier, now = entry.origin, self.origin
        if earlier is None or now is None or earlier in self._displaced:
            return None
        same_content = now.digest is not None and earlier.digest == now.digest
        same_path = earlier.path == now.path and (self.force or now.digest is None)
        return None if same_content or same_path else earlier.path


@contextmanager
def rewriting(path: Path) -> Iterator[Path]:
    """Like `atomic`, for a place of the user's: a link stays a link, and a file keeps its mode."""
    refuse_unwritable(path)
    with atomic(path.resolve() if path.is_symlink() else path) as partial:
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
