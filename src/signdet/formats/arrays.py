"""An array of frames by values in a `.npy`, `.npz` or HDF5 file. Nothing is unpickled."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as InflateError

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.system.files import digest_of

_SUFFIXES = (".npy", ".npz", ".h5", ".hdf5")
_WITH_KEY = re.compile(r"(.*?\.(?:npz|h5|hdf5)):(.+)", re.IGNORECASE)
_BLOCK_VALUES = 2**22


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def file_and_key(path: Path) -> tuple[Path, str | None]:
    """`x.h5:talk1` names one array of a file."""
    found = _WITH_KEY.fullmatch(path.as_posix())
    return (Path(found[1]), found[2]) if found else (path, None)


@dataclass(frozen=True)
class ArrayFile:
    path: Path
    key: str | None  # None for a file with one array
    fps: float

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else str(self.path)

    @property
    def length(self) -> int:
        with self._open() as array:
            return len(array)

    def blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """The first row's number, and rows: at half precision if they are stored so."""
        with self._open() as array:
            rows = max(1, _BLOCK_VALUES // array.shape[1])
            kind = np.float16 if array.dtype == np.float16 else np.float32
            for first in range(0, len(array), rows):
                with np.errstate(over="ignore"):
                    values = np.array(array[first : first + rows], dtype=kind, order="C")
                if not (finite := np.isfinite(values).all(axis=1)).all():
                    raise SigndetError(
                        f"{self}: row {first + int(finite.argmin())} has NaN or an infinite value. "
                        "Compute these features again, or fill the gap."
                    )
                yield first, values

    def content(self) -> str:
        """A hash of the numbers alone, whatever kind of file holds them."""
        return digest_of(values.astype(np.float32).tobytes() for _, values in self.blocks())

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with self._array() as array:
                if array.ndim != 2 or 0 in array.shape or array.dtype.kind not in "fiub":
                    raise SigndetError(
                        f"{self}: has the shape {array.shape} and the type {array.dtype}. Give "
                        "numbers as frames x values."
                    )
                yield array
        except (OSError, ValueError, EOFError, BadZipFile, InflateError) as error:
            raise SigndetError(
                f"{self}: is not a whole array of numbers ({str(error).partition('. ')[0]}). Save "
                "it again, with numpy.save, numpy.savez or h5py."
            ) from error

    @contextmanager
    def _array(self) -> Iterator[Any]:
        if self.path.suffix.lower() == ".npy":
            yield np.lib.format.open_memmap(self.path, mode="r")
        elif self.path.suffix.lower() == ".npz":
            with np.load(self.path, allow_pickle=False) as archive:
                yield archive[self._chosen(archive.files)]
        else:
            import h5py

            with h5py.File(self.path, "r", locking=False) as file:
                if not (self.key and isinstance(array := file.get(self.key), h5py.Dataset)):
                    names: list[str] = []
                    file.visit(names.append)
                    array = file[self._chosen([n for n in names if hasattr(file[n], "dtype")])]
                yield array

    def _chosen(self, keys: Collection[str]) -> str:
        if self.key in keys or (self.key is None and len(keys) == 1):
            return self.key or next(iter(keys))
        raise SigndetError(
            f"{self}: names none of the file's arrays ({some(keys) or 'it has none'}). Name one "
            f"after a colon, as in {self.path.name}:{next(iter(keys), 'key')}."
        )
