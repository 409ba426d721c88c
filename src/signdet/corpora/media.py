"""A recording's files: its poses, video and features, and the footage that they show."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError
from signdet.core.footage import Footage, same_footage
from signdet.formats.arrays import ArrayFile, file_and_key, is_array_file
from signdet.formats.crop import Crop
from signdet.formats.signer_ids import signer_key
from signdet.formats.video import Video
from signdet.poses.base import PoseSource
from signdet.poses.openpose import OpenPoseFolder
from signdet.poses.pose_file import PoseFile
from signdet.system.cache import FileCache
from signdet.system.files import fingerprint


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


_ANY_SIZE = (10_000, 10_000)  # crops of a picture that cannot be read still compare with each other


def source_settings(source: Any) -> dict[str, Any]:
    """The fields of a video or pose source that decide what is read from its file."""
    values = asdict(source)
    return {field.name: values[field.name] for field in fields(source) if field.compare}


def footage_in(
    media: Mapping[str, Media], signer_of: Mapping[str, str | None], cache: FileCache
) -> dict[str, tuple[Footage, ...]]:
    """What each recording's poses, features and video show."""
    poses = {
        n: _footage(own.pose, cache) + _footage(own.features, cache) for n, own in media.items()
    }
    videos = {name: _footage(own.video, cache) for name, own in media.items()}
    signers_in = defaultdict(set)  # of each video; None for one who has no poses of their own
    first = same_footage(videos)
    for name in media:
        signers_in[first[name]].add(signer_key(signer_of[name]) if poses[name] else None)
    # Where several people in one picture each bring their own poses, the poses tell them apart.
    for name in media:
        if len(signers := signers_in[first[name]]) > 1 and None not in signers:
            videos[name] = tuple(replace(footage, shared=True) for footage in videos[name])
    return {name: poses[name] + videos[name] for name in media}


def _footage(source: Any, cache: FileCache) -> tuple[Footage, ...]:
    if source is None or source.path is None:
        return ()
    path: Path = source.path
    try:
        if not hasattr(source, "content"):  # such as one camera of an archive
            settings = {**source_settings(source), "path": cache.digest(path), "fps": None}
            return (Footage(fingerprint(settings)),)
        content = cache.about(path, ["content", getattr(source, "key", None)], source.content)
        return (Footage(content, source.region() if hasattr(source, "region") else None),)
    except (SigndetError, OSError):  # a file that is missing or damaged has only its path
        crop, settings = getattr(source, "crop", None), source_settings(source)
        place = fingerprint({**settings, "path": path.resolve(), "fps": None, "crop": None})
        return (Footage(place, crop.box(_ANY_SIZE, path) if crop else None),)
