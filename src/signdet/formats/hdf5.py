"""HDF5 without its file locks, which fail on network file systems. Files are written once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from signdet.files import atomic


def open_hdf5(path: Path) -> h5py.File:
    return h5py.File(path, "r", locking=False, rdcc_nbytes=0)


@contextmanager
def writing_hdf5(path: Path) -> Iterator[h5py.File]:
    # Through a Python file, so that a full disk is an OSError. From 1.10 on, HDF5 puts checksums
    # on its own structures too.
    with (
        atomic(path) as partial,
        partial.open("wb+") as raw,
        h5py.File(raw, "w", libver=("v110", "latest")) as file,
    ):
        yield file
