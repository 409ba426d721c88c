"""One HDF5 file a recording: the dataset `features`, frames by values, and the attribute `fps`."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from signdet.core.errors import SigndetError, require_format
from signdet.core.timeline import union
from signdet.features.base import Features
from signdet.formats.hdf5 import RowIndex, open_hdf5, writing_hdf5
from signdet.system.files import Stamp, stamp_of

FORMAT = 1
_CHUNK_BYTES = 32 * 1024
_CHECKED_ROWS = 4096
_DATASETS = ("features", "points")


@dataclass(frozen=True)
class Header:
    """What a feature file says of itself."""

    key: str  # a hash of the source and the settings
    fps: float
    duration: float
    length: int
    width: int
    points: tuple[str, ...]
    computed: tuple[tuple[int, int], ...]  # all other rows take no room and read as NaN
    nobody: tuple[tuple[int, int], ...] = ()  # the rows in which no person was found

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Header":
        ranges = {name: _ranges(fields[name]) for name in ("computed", "nobody")}
        return cls(**{**fields, "points": tuple(fields["points"]), **ranges})

    def covers(self, first: int, stop: int) -> bool:
        return first >= stop or any(a <= first and stop <= b for a, b in self.computed)


def _ranges(pairs: Iterable[Iterable[int]]) -> tuple[tuple[int, int], ...]:
    return tuple((int(first), int(stop)) for first, stop in pairs)


def write_features(path: Path, features: Features, key: str, origin: object) -> None:
    with writing_hdf5(path) as file:
        computed = []
        for block in features.blocks:
            if not np.isfinite(block.values).all():
                raise SigndetError(f"{origin}: gives features that are not finite. Check the file.")
            for name, values in zip(_DATASETS, (block.values, block.points), strict=True):
                if values is not None:
                    dataset = file.get(name) or _create(file, name, features.length, values)
                    dataset[block.first : block.first + len(values)] = values
            computed.append((block.first, block.first + len(block.values)))
        file["computed"] = np.array(union(computed))
        if features.nobody:
            file["nobody"] = np.array(features.nobody)
        file["point_names"] = np.bytes_(json.dumps(features.points))
        file.attrs.update(
            format=FORMAT, key=np.bytes_(key), fps=float(features.fps), duration=features.duration
        )


def _create(file: h5py.File, name: str, length: int, like: np.ndarray) -> h5py.Dataset:
    rows = min(length, max(1, _CHUNK_BYTES // like[0].nbytes))
    return file.create_dataset(
        name,
        (length, *like.shape[1:]),
        like.dtype,
        chunks=(rows, *like.shape[1:]),
        fillvalue=np.nan,
        fletcher32=True,
    )


def inspect(path: Path) -> Header | None:
    """The header, after reading every row against its checksum; None for a damaged file."""
    try:
        with open_hdf5(path) as file:
            version = int(file.attrs["format"])
            require_format(path, version, FORMAT)
            header = Header(
                file.attrs["key"].decode(),
                float(file.attrs["fps"]),
                float(file.attrs["duration"]),
                length=file["features"].shape[0],
                width=file["features"].shape[1],
                points=tuple(json.loads(file["point_names"][()])),
                computed=_ranges(file["computed"][()]),
                nobody=_ranges(file["nobody"][()]) if "nobody" in file else (),
            )
            _check_rows(file, header)
            return header
    except (OSError, KeyError, ValueError, TypeError, RuntimeError):
        return None


def _check_rows(file: h5py.File, header: Header) -> None:
    """Reading a row makes HDF5 compare its checksum, and raise OSError."""
    datasets = [file[name] for name in _DATASETS if name in file]
    for start, stop in header.computed:
        for first in range(start, stop, _CHECKED_ROWS):
            features, *_ = (one[first : min(first + _CHECKED_ROWS, stop)] for one in datasets)
            if not np.isfinite(features).all():
                raise OSError("rows are missing")


class FeatureStore:
    """Reads rows of many recordings. It keeps no file open, so any worker may be handed it."""

    def __init__(self, paths: Mapping[str, Path], headers: Mapping[str, Header]) -> None:
        self.paths, self.headers = paths, headers
        self._checked: dict[str, tuple[Stamp, dict[str, RowIndex | None]]] = {}

    @property
    def any_header(self) -> Header:
        """For the width and the points, which all recordings share."""
        return next(iter(self.headers.values()))

    def read(
        self,
        recording: str,
        first: int,
        stop: int,
        name: str = "features",
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        path = self.paths[recording]
        if not self.headers[recording].covers(first, stop):
            raise SigndetError(f"{path}: rows {first} to {stop} were never computed.")
        try:
            with FileIO(path) as file:
                index = self._index(recording, file)[name]
                if index is not None:
                    rows = index.read(file, first, stop, out)
                else:
                    with h5py.File(file) as repacked:
                        rows = repacked[name][first:stop]
        except (OSError, KeyError) as error:
            raise SigndetError(
                f"{path}: cannot be read ({error}). Delete it, and the next run computes it again."
            ) from error
        if out is None or rows is out:
            return rows
        out[:] = rows
        return out

    def check(self, recordings: Iterable[str]) -> None:
        """Do now what each file's first read would do, so that workers need not repeat it."""
        for recording in recordings:
            first = self.headers[recording].computed[0][0]
            self.read(recording, first, first + 1)

    def _index(self, recording: str, file: FileIO) -> dict[str, RowIndex | None]:
        """Checksums are compared once for the whole file, and again whenever it has changed."""
        stamp, header = stamp_of(os.fstat(file.fileno())), self.headers[recording]
        if recording not in self._checked or self._checked[recording][0] != stamp:
            with h5py.File(file) as stored:
                if stored.attrs["key"].decode() != header.key:
                    raise SigndetError(
                        f"{self.paths[recording]}: was computed anew while this run was using it. "
                        "Leave the corpus as it is during a run, and start this one again."
                    )
                _check_rows(stored, header)
                indexes = {name: RowIndex.of(stored[name]) for name in _DATASETS if name in stored}
            self._checked[recording] = stamp, indexes
        return self._checked[recording][1]
