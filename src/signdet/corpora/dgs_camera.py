"""One camera of a DGS pose archive, and its frame rate, which the archive does not store."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from signdet.core.errors import NotRecorded, SigndetError
from signdet.poses.base import Poses
from signdet.poses.openpose import OpenPoseFrames
from signdet.poses.openpose_archive import read_cameras
from signdet.system.files import Stamp, stamp_of

CAMERAS = {"A": "a1", "B": "b1"}
ARCHIVE_SUFFIX = "_openpose.json.gz"
USUAL_FPS, _HALF_FPS = 50, 25
_SAID_TO_BE_AT_HALF = {"1177918", "1432043"}  # by public loaders


@dataclass(frozen=True)
class DgsCamera:
    path: Path
    camera: str
    fps: float
    transcript_end: float | None = field(default=None, compare=False)  # if given, it may halve fps

    def open(self) -> Poses:
        cameras = filmed_cameras(self.path)
        if self.camera not in cameras:
            raise NotRecorded(f"{self.path}: has no camera {self.camera}.")
        lengths = [len(frames) for frames in cameras.values()]
        own = cameras[self.camera]
        return own.signer(self._rate(len(own), min(lengths), max(lengths)))

    def _rate(self, frames: int, fewest: int, most: int) -> float:
        # Both cameras filmed the same time, so twice the frames are twice the rate.
        if self.fps in (USUAL_FPS, _HALF_FPS) and _about(most, 2 * fewest):
            return USUAL_FPS if frames == most else _HALF_FPS
        if self.transcript_end is None or not _about(most, fewest):
            return self.fps
        # Poses that were cut short have too few frames as well, so the fit must be close.
        said = self.path.name.removesuffix(ARCHIVE_SUFFIX) in _SAID_TO_BE_AT_HALF
        longest = 1.5 if said else 1.1
        fits = 0.98 <= frames / _HALF_FPS / self.transcript_end <= longest
        return _HALF_FPS if fits else self.fps


def _about(frames: int, other: int) -> bool:
    return math.isclose(frames, other, rel_tol=0.02, abs_tol=1)


def filmed_cameras(archive: Path) -> dict[str, OpenPoseFrames]:
    return _read(archive, stamp_of(archive.stat()))


@lru_cache(maxsize=1)
def _read(archive: Path, stamp: Stamp) -> dict[str, OpenPoseFrames]:
    """The two sides are prepared one after the other, and share one pass over the archive."""
    cameras = read_cameras(archive, CAMERAS.values())
    filmed = {name: frames for name, frames in cameras.items() if len(frames)}
    if not filmed:
        raise SigndetError(f"{archive}: has neither camera a1 nor b1. Download it again.")
    return filmed
