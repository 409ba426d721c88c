"""HDF5 without its file locks, which fail on network file systems. Files are written once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from signdet.system.files import atomic


def open_hdf5(path: Path) -> h5py.File:
    return h5py.File(path, "r", locking=False, rdcc_nbytes=0)


class _DeferredErrorFile(FileIO):
    """Hides a failed write from HDF5, which would crash on closing. We raise it afterwards."""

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
    with atomic(path) as partial, _DeferredErrorFile(partial, "w+") as raw:
        try:
            # From 1.10 on, HDF5 puts checksums on its own structures too.
            with h5py.File(raw, "w", libver=("v110", "latest")) as file:
                yield file
        finally:
            if raw.failure:
                raise raw.failure


@dataclass(frozen=True)
class RowIndex:
    offsets: np.ndarray  # of each chunk in the file; -1 for one that was never written
    chunk_shape: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, dataset: h5py.Dataset) -> "RowIndex | None":
        """None if the rows are compressed or cut into columns, as `h5repack` may leave them."""
        shape = dataset.chunks
        plain = dataset.fletcher32 and dataset.id.get_create_plist().get_nfilters() == 1
        if not plain or shape[1:] != dataset.shape[1:] or dataset.file.userblock_size:
            return None
        offsets = np.full(-(-len(dataset) // shape[0]), -1, dtype=np.int64)

        def record_offset(chunk: h5py.h5d.StoreInfo) -> None:
            offsets[chunk.chunk_offset[0] // shape[0]] = chunk.byte_offset

        dataset.id.chunk_iter(record_offset)
        return cls(offsets, shape, dataset.dtype)

    def read(self, file: FileIO, first: int, stop: int, out: np.ndarray | None) -> np.ndarray:
        """It compares no checksums. The rows go into `out` if that has the stored type."""
        size, *row_shape = self.chunk_shape
        rows = out
        if rows is None or rows.dtype != self.dtype:
            rows = np.empty((stop - first, *row_shape), self.dtype)
        for start in range(first - first % size, stop, size):
            part = rows[max(start - first, 0) : start + size - first]
            file.seek(self.offsets[start // size] + max(first - start, 0) * rows.strides[0])
            if file.readinto(part.data) != part.nbytes:
                raise OSError("it is cut short")
        return rows
