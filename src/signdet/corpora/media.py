"""What there is of a recording to compute features from."""

from dataclasses import dataclass
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.formats.arrays import ArrayFile, file_and_key, is_array_file
from signdet.formats.crop import Crop
from signdet.formats.video import Video
from signdet.poses.base import PoseSource
from signdet.poses.openpose import OpenPoseFolder
from signdet.poses.pose_file import PoseFile


@dataclass(frozen=True)
class Media:
    pose: PoseSource | None = None
    video: Video | None = None
    features: ArrayFile | None = None  # computed by other software


def pose_source(path: Path, fps: float | None, crop: Crop | None, remedy: str) -> PoseSource:
    """A `.pose` file or an OpenPose folder. `remedy` says how this user gives a frame rate."""
    if not path.is_dir():
        return PoseFile(path, fps, crop)
    if fps is None:
        raise SigndetError(f"{path}: OpenPose stores no frame rate. {remedy}")
    return OpenPoseFolder(path, fps, crop)


def feature_source(path: Path, fps: float | None, remedy: str) -> ArrayFile:
    file, key = file_and_key(path)
    if not is_array_file(file):
        raise SigndetError(f"{path}: is no file of features. Give x.npy, x.npz:key or x.h5:key.")
    if fps is None:
        raise SigndetError(f"{path}: an array does not say how many rows make a second. {remedy}")
    return ArrayFile(file, key, fps)
