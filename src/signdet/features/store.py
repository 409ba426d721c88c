"""One HDF5 file a recording: the dataset `features`, frames by values, and the attribute `fps`."""

import json
import os
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from signdet.errors import SigndetError, require_format
from signdet.features.base import Features
from signdet.formats.hdf5 import open_hdf5, writing_hdf5
from signdet.timeline import union

FORMAT = 1
_CHUNK_BYTES = 32 * 1024
_OPEN_FILES = 128  # under the 256 descriptors that macOS allows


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

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Header":
        computed = tuple((first, stop) for first, stop in fields["computed"])
        return cls(**{**fields, "points": tuple(fields["points"]), "computed": computed})

    def covers(self, first: int, stop: int) -> bool:
        return first >= stop or any(a <= first and stop <= b for a, b in self.computed)


def write_features(path: Path, features: Features, key: str, origin: object) -> None:
    with writing_hdf5(path) as file:
        computed = []
        for block in features.blocks:
            if not np.isfinite(block.values).all():
                raise SigndetError(f"{origin}: gives features that are not finite. Check the file.")
            for name, values in (("features", block.values), ("points", block.points)):
                if values is not None:
                    dataset = file.get(name) or _create(file, name, features.length, values)
                    dataset[block.first : block.first + len(values)] = values
            computed.append((block.first, block.first + len(block.values)))
        file["computed"] = np.array(union(computed))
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
                computed=tuple((first, stop) for first, stop in file["computed"][()].tolist()),
            )
            for start, stop in header.computed:
                for first in range(start, stop, 4096):
                    rows = slice(first, min(first + 4096, stop))
                    if not np.isfinite(file["features"][rows]).all():
                        return None
                    if "points" in file:
                        file["points"][rows]
            return header
    except (OSError, KeyError, ValueError, TypeError, RuntimeError):
        return None


class FeatureStore:
    """Reads rows of many recordings. Safe to hand to forked or spawned workers."""

    def __init__(self, paths: Mapping[str, Path], headers: Mapping[str, Header]) -> None:
        self.paths, self.headers = paths, headers
        self._open: OrderedDict[tuple[str, str], h5py.Dataset] = OrderedDict()
        self._owner = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return FeatureStore, (self.paths, self.headers)

    @property
    def any_header(self) -> Header:
        """For the width and the points, which all recordings share."""
        return next(iter(self.headers.values()))

    def read(self, recording: str, first: int, stop: int, name: str = "features") -> np.ndarray:
        path = self.paths[recording]
        if not self.headers[recording].covers(first, stop):
            raise SigndetError(f"{path}: rows {first} to {stop} were never computed.")
        try:
            return self._dataset(recording, name)[first:stop]
        except (OSError, KeyError) as error:
            raise SigndetError(
                f"{path}: cannot be read ({error}). Delete it, and the next run computes it again."
            ) from error

    def _dataset(self, recording: str, name: str) -> h5py.Dataset:
        if self._owner != os.getpid():  # a handle from before a fork belongs to the parent
            self._open, self._owner = OrderedDict(), os.getpid()
        key = recording, name
        if key not in self._open:
            file = open_hdf5(self.paths[recording])
            if file.attrs["key"].decode() != self.headers[recording].key:
                raise SigndetError(
                    f"{self.paths[recording]}: was computed anew while this run was using it. "
                    "Leave the corpus as it is during a run, and start this one again."
                )
            self._open[key] = file[name]
            if len(self._open) > _OPEN_FILES:
                self._open.popitem(last=False)
        self._open.move_to_end(key)
        return self._open[key]

    def close(self) -> None:
        self._open.clear()
