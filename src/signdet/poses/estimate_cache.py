"""Estimated poses in the user's cache, known by the content of their video."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np

from signdet import __version__
from signdet.core.errors import SigndetError
from signdet.formats.hdf5 import open_hdf5, writing_hdf5
from signdet.poses.base import Poses
from signdet.poses.holistic import LAYOUTS
from signdet.poses.video_parts import Frames
from signdet.system.file_cache import FileCache
from signdet.system.files import fingerprint, locked, remove_partials
from signdet.system.user_cache import user_cache

_CHUNK_FRAMES = 64


def cached_poses(
    frames: Frames, layout: tuple[str, ...], how: object, write: Callable[[h5py.Dataset], bool]
) -> Poses:
    """If need be, `write` fills in all frames' points, and says whether others are there too."""
    video = frames.video
    with user_cache() as folder:
        key = fingerprint([__version__, FileCache(folder).digest(video.path), video.crop, how], 32)
        paths = {own: folder / f"{key}-{len(own)}.h5" for own in LAYOUTS if len(own) >= len(layout)}
        with locked(folder / f"{key}.lock"):
            for stored, path in paths.items():
                with suppress(OSError, KeyError):
                    return _opened(path, stored, layout, frames)
            remove_partials(paths[layout])
            with writing_hdf5(paths[layout]) as file:
                shape = frames.length, len(layout), 3
                chunks = min(frames.length, _CHUNK_FRAMES), *shape[1:]
                store = file.create_dataset("points", shape, "f4", chunks=chunks, fletcher32=True)
                file.attrs["crowded"] = write(store)
            return _opened(paths[layout], layout, layout, frames)


def _opened(path: Path, stored: Sequence[str], layout: tuple[str, ...], frames: Frames) -> Poses:
    """The file stays open, so it may be dropped from the cache meanwhile."""
    file, rows = open_hdf5(path), np.flatnonzero(np.isin(stored, layout))
    points = file["points"]
    path.touch()

    def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
        try:
            return np.take(points[first:stop], rows[list(columns)], axis=1)
        except OSError as error:
            path.unlink(missing_ok=True)
            raise SigndetError(f"{path}: was damaged, and is deleted. Start again.") from error

    about = str(frames.video.path), layout, frames.fps, frames.length
    return Poses(*about, read, from_mediapipe=True, crowded=bool(file.attrs["crowded"]))
