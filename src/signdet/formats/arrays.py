"""An array of frames by values in a `.npy`, `.npz` or HDF5 file. Nothing is unpickled."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile
from zlib import error as InflateError

import numpy as np
from numpy.lib import format as npy

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_FRAMES, MAX_UNPACKED_BYTES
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


class _ZippedArray:
    """An array of a `.npz` file. It is unpacked only once rows are asked for."""

    def __init__(self, member: IO[bytes]) -> None:
        is_version_1 = npy.read_magic(member) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        self.shape, _, self.dtype = read_header(member)
        self._member = member

    @cached_property
    def _values(self) -> np.ndarray:
        self._member.seek(0)
        return npy.read_array(self._member, allow_pickle=False)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._values[rows]


@dataclass(frozen=True)
class ArrayFile:
    path: Path
    key: str | None  # None for a file with one array
    fps: float

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else str(self.path)

    def shape(self) -> tuple[int, int]:
        """Read from the file's header."""
        with self._open() as array:
            return array.shape[0], array.shape[1]

    def blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each block's first row number and its rows, as float32 unless the file has float16."""
        with self._open() as array:
            rows = max(1, _BLOCK_VALUES // array.shape[1])
            kind = np.float16 if array.dtype == np.float16 else np.float32
            for first in range(0, array.shape[0], rows):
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
                self._check(array)
                yield array
        except (OSError, ValueError, EOFError, BadZipFile, InflateError) as error:
            raise SigndetError(
                f"{self}: is not a whole array of numbers ({str(error).partition('. ')[0]}). Save "
                "it again, with numpy.save, numpy.savez or h5py."
            ) from error

    def _check(self, array: Any) -> None:
        shape, kind = array.shape or (), array.dtype
        if len(shape) != 2 or 0 in shape or kind.kind not in "fiub":
            raise SigndetError(
                f"{self}: has the shape {shape} and the type {kind}. Give numbers as frames x "
                "values."
            )
        if max(shape) > MAX_FRAMES:
            raise SigndetError(
                f"{self}: its shape {shape} is past the limit of {MAX_FRAMES:,} frames or values. "
                "Cut it in parts."
            )
        if isinstance(array, _ZippedArray) and prod(shape) * kind.itemsize > MAX_UNPACKED_BYTES:
            raise SigndetError(
                f"{self}: unpacks past the limit of {MAX_UNPACKED_BYTES // 2**30} GiB. Save it as "
                ".npy or HDF5, which are read in parts."
            )

    @contextmanager
    def _array(self) -> Iterator[Any]:
        """An object with a shape and a dtype, whose rows are read when it is sliced."""
        if self.path.suffix.lower() == ".npy":
            yield npy.open_memmap(self.path, mode="r")
        elif self.path.suffix.lower() == ".npz":
            with ZipFile(self.path) as archive:
                members = {name.removesuffix(".npy"): name for name in archive.namelist()}
                with archive.open(members[self._chosen(members)]) as member:
                    yield _ZippedArray(member)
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
