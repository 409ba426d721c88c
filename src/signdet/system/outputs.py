"""Writing where users keep their own files: we replace only what we wrote."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.system.files import atomic, content_digest, write_text

Writer = Callable[[Path], object]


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

    It replaces what the command itself wrote. With `force` it also replaces such files that were
    edited since, and any file that the user `named`. It never replaces an input, or a user's file
    that happens to have a name which we chose.
    """

    command: str
    force: bool = False
    named: Collection[Path | None] = ()
    inputs: Collection[Path | None] = ()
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
        """Check once more that the old files may be replaced, and write the new ones' receipts."""
        digests = {path: content_digest(partial) for path, partial in partials.items()}
        for path, digest in digests.items():
            if path.exists() and content_digest(path) != digest:
                self._refuse_loss(path)
        for path, digest in digests.items():
            # The old file stays on the receipt, in case we are stopped before it is replaced.
            kept = [content_digest(path)] if self.owns(path) else []
            write_text(receipt_of(path), "".join(f"{d} {self.command}\n" for d in (digest, *kept)))

    def remove(self, paths: Collection[Path]) -> None:
        """Delete those of the files that this command wrote, unless they were edited."""
        for path in filter(self.owns, paths):
            receipt_of(path).unlink()
            path.unlink()

    def owns(self, path: Path) -> bool:
        """Whether this command wrote the file, and nobody has changed it since."""
        if not path.is_file():
            return False
        return _written(path).get(content_digest(path)) in ("", self.command)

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
