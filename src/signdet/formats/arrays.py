"""Arrays of numbers in the files of NumPy, HDF5, MATLAB and safetensors. Nothing is unpickled."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile
from zlib import error as InflateError

import numpy as np
from numpy.lib import format as npy

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_FRAMES, MAX_UNPACKED_BYTES
from signdet.formats.kinds import refuse_other_kind
from signdet.system.files import digest_of

_WITH_KEY = re.compile(
    r"(.*?\.(?:npz|h5|hdf5|mat|safetensors|parquet|csv|tsv)):(.+)", re.IGNORECASE
)
_BLOCK_VALUES = 2**22

# For each name in a file, a function that opens its array. An open array has a shape and a dtype,
# and its values are read when it is sliced.
Arrays = Mapping[str, Callable[[], Any]]


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def file_and_key(path: Path) -> tuple[Path, str | None]:
    """`x.h5:talk1` names one array of a file, or one recording of a table."""
    found = _WITH_KEY.fullmatch(path.as_posix())
    return (Path(found[1]), found[2]) if found else (path, None)


@dataclass
class _Packed:
    """An array that can only be read whole."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    load: Callable[[], np.ndarray]

    @cached_property
    def _values(self) -> np.ndarray:
        return self.load()

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]


@contextmanager
def _npy(path: Path, key: str | None) -> Iterator[Arrays]:
    yield {"": partial(npy.open_memmap, path, mode="r")}


@contextmanager
def _npz(path: Path, key: str | None) -> Iterator[Arrays]:
    def array(name: str) -> _Packed:
        with archive.open(name) as member:
            is_version_1 = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
            shape, _, dtype = read_header(member)
        return _Packed(shape, dtype, lambda: npy.read_array(archive.open(name), allow_pickle=False))

    with ZipFile(path) as archive:
        yield {name.removesuffix(".npy"): partial(array, name) for name in archive.namelist()}


@contextmanager
def _hdf5(path: Path, key: str | None) -> Iterator[Arrays]:
    import h5py

    def array(name: str) -> Any:
        stored = file[name]
        if "MATLAB_class" in stored.attrs:  # MATLAB stores the axes in reverse
            return _Packed(stored.shape[::-1], stored.dtype, lambda: stored[()].T)
        return stored

    with h5py.File(path, "r", locking=False) as file:
        names: list[str] = []
        if key and isinstance(file.get(key), h5py.Dataset):  # listing a whole corpus takes long
            group = key.removesuffix(key.rpartition("/")[2])
            names = [group + name for name in file[group]] if group else list(file)
        else:
            file.visit(names.append)
            names = [name for name in names if isinstance(file[name], h5py.Dataset)]
        yield {name: partial(array, name) for name in names}


@contextmanager
def _mat(path: Path, key: str | None) -> Iterator[Arrays]:
    import h5py
    from scipy.io import matlab

    def array(name: str, shape: tuple[int, ...], kind: str) -> _Packed:
        dtype = np.dtype(kind if re.fullmatch(r"double|single|u?int\d+", kind) else object)
        return _Packed(shape, dtype, lambda: matlab.loadmat(path, variable_names=[name])[name])

    if h5py.is_hdf5(path):  # from version 7.3 on
        with _hdf5(path, key) as arrays:
            yield arrays
        return
    try:
        yield {header[0]: partial(array, *header) for header in matlab.whosmat(path)}
    except (matlab.MatReadError, IndexError, TypeError) as error:
        raise ValueError(error) from error


@contextmanager
def _safetensors(path: Path, key: str | None) -> Iterator[Arrays]:
    from safetensors import SafetensorError, safe_open

    def array(name: str) -> _Packed:
        header = file.get_slice(name)
        shape, kind = tuple(header.get_shape()), header.get_dtype()
        if kind.startswith(("BF", "F8")):
            raise ValueError(f"NumPy has no type {kind}, so convert it with tensor.float()")
        dtype = np.dtype(bool if kind == "BOOL" else f"{kind[0].lower()}{int(kind[1:]) // 8}")
        return _Packed(shape, dtype, partial(file.get_tensor, name))

    try:
        with safe_open(path, "numpy") as file:
            yield {name: partial(array, name) for name in file.keys()}  # noqa: SIM118 - no dict
    except SafetensorError as error:
        raise ValueError(error) from error


_READERS = {
    ".npy": _npy,
    ".npz": _npz,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".mat": _mat,
    ".safetensors": _safetensors,
}


@contextmanager
def open_arrays(path: Path, key: str | None, role: str) -> Iterator[Arrays]:
    """The arrays of a file: at least `key` and those beside it. `role` is features or poses."""
    try:
        with _READERS[path.suffix.lower()](path, key) as arrays:
            yield arrays
    except (OSError, ValueError, EOFError, BadZipFile, InflateError) as error:
        refuse_other_kind(path, role)
        raise SigndetError(
            f"{path}: is not a whole array of numbers ({str(error).partition('. ')[0]}). Save it "
            "again, with numpy.save, numpy.savez or h5py."
        ) from error


def chosen_key(path: Path, key: str | None, keys: Collection[str]) -> str:
    if key in keys or (key is None and len(keys) == 1):
        return key or next(iter(keys))
    raise SigndetError(
        f"{path}: holds {some(keys) or 'nothing'}{f', but not {key}' if key else ''}. Name one "
        f"after a colon, as in {path.name}:{next(iter(keys), 'key')}."
    )


def check_header(origin: object, array: Any, read_whole: bool = False) -> None:
    """Refuse what holds no numbers or is past the limits, before any of it is read."""
    shape, kind = getattr(array, "shape", None) or (), getattr(array, "dtype", np.dtype(object))
    if not shape or 0 in shape or kind.kind not in "fiub":
        raise SigndetError(
            f"{origin}: has the shape {shape} and the type {kind}. Give an array of numbers, with "
            "a row for each frame."
        )
    if max(shape) > MAX_FRAMES:
        raise SigndetError(
            f"{origin}: its shape {shape} is past the limit of {MAX_FRAMES:,} frames or values. "
            "Cut it in parts."
        )
    read_whole = read_whole or isinstance(array, _Packed)
    if read_whole and prod(shape) * kind.itemsize > MAX_UNPACKED_BYTES:
        raise SigndetError(
            f"{origin}: unpacks past the limit of {MAX_UNPACKED_BYTES // 2**30} GiB. Cut it in "
            "parts, or save features as .npy or HDF5, which are read piece by piece."
        )


def digest_of_array(path: Path, key: str | None) -> str:
    """A hash of an array's numbers alone, whatever its shape and its kind of file."""
    with open_arrays(path, key, "features") as arrays, np.errstate(over="ignore"):
        check_header(path, array := arrays[chosen_key(path, key, arrays)]())
        rows = max(1, _BLOCK_VALUES // prod(array.shape[1:]))
        blocks = (array[first : first + rows] for first in range(0, array.shape[0], rows))
        return digest_of(np.asarray(block, np.float32).tobytes() for block in blocks)


@dataclass(frozen=True)
class ArrayFile:
    """Features, as frames x values. Further axes of size 1 are dropped."""

    path: Path
    key: str | None  # None for a file with one array
    fps: float

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else str(self.path)

    def shape(self) -> tuple[int, int]:
        """Read from the file's header."""
        with self._open() as (array, time, values):
            return array.shape[time], array.shape[values]

    def blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each block's first row number and its rows, as float32 unless the file has float16."""
        with self._open() as (array, time, across):
            width = array.shape[across]
            rows = max(1, _BLOCK_VALUES // width)
            kind = np.float16 if array.dtype == np.float16 else np.float32
            for first in range(0, array.shape[time], rows):
                block = array[(0,) * time + (slice(first, first + rows),)]
                with np.errstate(over="ignore"):
                    values = np.array(block, dtype=kind, order="C").reshape(-1, width)
                if not (finite := np.isfinite(values).all(axis=1)).all():
                    raise SigndetError(
                        f"{self}: row {first + int(finite.argmin())} has NaN or an infinite value. "
                        "Compute these features again, or fill the gap."
                    )
                yield first, values

    def content(self) -> str:
        return digest_of_array(self.path, self.key)

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, int, int]]:
        """The array, with its axis of time and its axis of values."""
        with open_arrays(self.path, self.key, "features") as arrays:
            array = arrays[chosen_key(self.path, self.key, arrays)]()
            check_header(self, array)
            shape = array.shape
            axes = [axis for axis, size in enumerate(shape) if size > 1 or len(shape) == 2]
            if len(axes) != 2:
                raise SigndetError(
                    f"{self}: has the shape {shape}. Give features as frames x values. Keypoints "
                    "go in the column 'pose', and to a detector of poses."
                )
            yield array, axes[0], axes[1]
