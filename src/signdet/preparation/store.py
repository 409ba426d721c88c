"""Feature files: one HDF5 file for each recording, with the dataset `features`, frames x values."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from signdet.core.errors import SigndetError, require_format
from signdet.core.timeline import Stretch, union
from signdet.features.base import Features
from signdet.formats.hdf5 import open_hdf5, writing_hdf5
from signdet.system.cache import FileCache
from signdet.system.files import fingerprint

FORMAT = 1
_DATASETS = ("features", "points")
_CHUNK_BYTES = 32 * 1024
_CHECKED_ROWS = 4096  # at a time
_DAMAGE = (OSError, KeyError, ValueError, TypeError, RuntimeError)  # what h5py raises for it
# Opening a file takes longer than training on a short clip, so small datasets stay in memory.
_SMALL_BYTES, _MOST_KEPT_BYTES = 2**20, 256 * 2**20

Ranges = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Header:
    """All that a feature file holds, apart from its rows."""

    key: str  # a hash of the source and the settings
    fps: float
    duration: float
    length: int
    width: int
    points: tuple[str, ...]
    computed: Ranges  # all other rows take no room and read as NaN
    nobody: Ranges = ()  # the rows with nobody in the picture
    source_fps: float | None = None  # the poses' own rate, if the rows are resampled

    def covers(self, first: int, stop: int) -> bool:
        return first >= stop or any(a <= first and stop <= b for a, b in self.computed)

    @property
    def nobody_stretches(self) -> tuple[Stretch, ...]:
        return tuple((a / self.fps, min(b / self.fps, self.duration)) for a, b in self.nobody)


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
        if features.source_fps is not None:
            file.attrs["source_fps"] = float(features.source_fps)
        # HDF5 has checksums for the rows and the attributes, but none for the small datasets.
        file.attrs["checksum"] = np.bytes_(_checksum(_header_in(file)))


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


def header_of(path: Path, cache: FileCache) -> Header | None:
    """None if the file is missing or damaged. It is checked in full whenever it has changed."""
    try:
        fields = cache.about(path, "header", lambda: asdict(_checked_header(path)))
    except _DAMAGE:
        return None
    ranges = {name: _ranges(fields[name]) for name in ("computed", "nobody")}
    return Header(**{**fields, "points": tuple(fields["points"]), **ranges})


def _checked_header(path: Path) -> Header:
    with open_hdf5(path) as file:
        require_format(path, int(file.attrs["format"]), FORMAT)
        header = _header_in(file)
        if "checksum" in file.attrs and file.attrs["checksum"].decode() != _checksum(header):
            raise OSError("the header is damaged")
        datasets = [file[name] for name in _DATASETS if name in file]
        for start, stop in header.computed:
            for first in range(start, stop, _CHECKED_ROWS):
                # Reading rows makes HDF5 compare their checksum.
                features, *_ = (one[first : min(first + _CHECKED_ROWS, stop)] for one in datasets)
                if not np.isfinite(features).all():
                    raise OSError("rows are missing")
    return header


def _header_in(file: h5py.File) -> Header:
    return Header(
        file.attrs["key"].decode(),
        float(file.attrs["fps"]),
        float(file.attrs["duration"]),
        length=file["features"].shape[0],
        width=file["features"].shape[1],
        points=tuple(json.loads(file["point_names"][()])),
        computed=_ranges(file["computed"][()]),
        nobody=_ranges(file["nobody"][()]) if "nobody" in file else (),
        source_fps=float(file.attrs["source_fps"]) if "source_fps" in file.attrs else None,
    )


def _ranges(pairs: Iterable[Iterable[Any]]) -> Ranges:
    return tuple((int(first), int(stop)) for first, stop in pairs)


def _checksum(header: Header) -> str:
    return fingerprint([header.points, header.computed, header.nobody])


class FeatureStore:
    """Reads rows of many recordings. It keeps no file open, so it can be handed to workers."""

    def __init__(self, paths: Mapping[str, Path], headers: Mapping[str, Header]) -> None:
        self.paths, self.headers = paths, headers
        self._kept: dict[tuple[str, str], np.ndarray] = {}
        self._kept_bytes = 0

    @property
    def any_header(self) -> Header:
        """For the width and the points, which all recordings share."""
        return next(iter(self.headers.values()))

    def read(self, recording: str, first: int, stop: int, name: str = "features") -> np.ndarray:
        """Rows of the dataset `features` or `points`."""
        path, header = self.paths[recording], self.headers[recording]
        if not header.covers(first, stop):
            raise SigndetError(f"{path}: rows {first} to {stop} were never computed.")
        if (recording, name) in self._kept:
            return self._kept[recording, name][first:stop].copy()
        try:
            with open_hdf5(path) as file:
                if file.attrs["key"].decode() != header.key:
                    raise SigndetError(
                        f"{path}: was computed anew while this run was using it. Leave the corpus "
                        "as it is during a run, and start this one again."
                    )
                dataset = file[name]
                if dataset.nbytes > min(_SMALL_BYTES, _MOST_KEPT_BYTES - self._kept_bytes):
                    return dataset[first:stop]
                whole = self._kept[recording, name] = dataset[()]
        except _DAMAGE as error:
            with suppress(OSError):
                os.utime(path)  # a disk can damage a file without changing its date
            raise SigndetError(
                f"{path}: cannot be read ({error}). Start again, and it is computed anew."
            ) from error
        self._kept_bytes += whole.nbytes
        return whole[first:stop].copy()
