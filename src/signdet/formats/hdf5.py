"""Opening and writing HDF5 files.

HDF5's locks fail on network file systems. We need none, since a file never changes once it is
written.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

import h5py

from signdet.system.files import atomic


def open_hdf5(path: Path) -> h5py.File:
    return h5py.File(path, "r", locking=False, rdcc_nbytes=0)


class _DeferredErrorFile(FileIO):
    """Records a failed write instead of raising it: HDF5 would crash when it closes the file."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0


@contextmanager
def writing_hdf5(path: Path) -> Iterator[h5py.File]:
    """The file appears at `path` only once it is whole."""
    with atomic(path) as partial, _DeferredErrorFile(partial, "w+") as raw:
        try:
            # From 1.10 on, HDF5 puts checksums on its own structures too.
            with h5py.File(raw, "w", libver=("v110", "latest")) as file:
                yield file
        finally:
            if raw.failure:
                raise raw.failure
