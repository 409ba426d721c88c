"""`.pose` files. pose-format reads the header; frames are read in pieces, to keep memory flat."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_CAMERA_FPS, check_length
from signdet.formats.crop import Box, Crop, PersonBox
from signdet.formats.kinds import refuse_other_kind, wrong_kind
from signdet.poses.base import CHUNK, Poses
from signdet.poses.detection import PointStore
from signdet.poses.people import ListedPeople, person_at
from signdet.poses.skeleton import point_names
from signdet.system.files import digest_of, reading

_HEADER_BYTES = 2**20
# What follows the header in each version: the frame rate and the numbers of frames and people.
# Before 0.2 the rate is cut to a whole number, and in 0.0 each frame counts its own people.
_BODY_HEADS = {0.0: struct.Struct("<HH"), 0.1: struct.Struct("<HHH"), 0.2: struct.Struct("<fIH")}
_TRUNCATED_RATES = {23: 24000 / 1001, 29: 30000 / 1001, 59: 60000 / 1001}


@dataclass(frozen=True)
class PoseFile:
    path: Path
    fps: float | None = None  # replaces the file's own
    crop: Crop | None = None

    def open(self) -> Poses:
        if isinstance(self.crop, PersonBox):
            return person_at(replace(self, crop=None), self.crop)
        return self._single() or self._people().only_person()

    def everybody(self) -> list[Poses]:
        single = self._single()
        return [single] if single else self._people().everybody()

    def region(self) -> Box | None:
        return self.crop.box(_Reader(self.path).size, self.path) if self.crop else None

    def content(self) -> str:
        """A hash of the points alone, without the header and its rate."""
        with reading(self.path), self.path.open("rb") as file:
            file.seek(_Reader(self.path).offset)
            return digest_of(iter(partial(file.read, 2**20), b""))

    def movement(self) -> str | None:
        single = self._single()
        return single.movement() if single else None

    def _rate(self, stored: float) -> float:
        if self.fps is None and not 1 <= stored <= MAX_CAMERA_FPS:
            raise SigndetError(
                f"{self.path}: claims {stored:g} fps, which is no camera's frame rate. Give "
                "the real one with --fps, or in a column 'fps' of recordings.csv."
            )
        return stored if self.fps is None else self.fps

    def _single(self) -> Poses | None:
        """If there is nobody to choose from, the poses are read straight from the file."""
        file = _Reader(self.path)
        if file.people != 1 or self.crop is not None:
            return None
        about = str(self.path), file.names, self._rate(file.fps), file.length
        return Poses(*about, file.first_person, from_mediapipe=file.from_mediapipe)

    def _people(self) -> ListedPeople:
        file = _Reader(self.path)
        fps, store = self._rate(file.fps), PointStore(self.path, file.names)
        check_length(self.path, file.length, fps)
        for number, people in enumerate(file.in_blocks() if file.people else file.one_by_one()):
            store.add(number, [one.tobytes() for one in people if one[:, 2].any()])
        within = (0, 0, *file.size) if all(file.size) else None
        return ListedPeople(
            store, fps, self.region(), from_mediapipe=file.from_mediapipe, within=within
        )


class _Reader:
    def __init__(self, path: Path) -> None:
        from pose_format.pose_header import PoseHeader
        from pose_format.utils.reader import BufferReader

        self.path = path
        with reading(path), path.open("rb") as file:
            start = file.read(_HEADER_BYTES)
        try:
            version = round(struct.unpack_from("<f", start)[0], 3)
            if version not in _BODY_HEADS:
                raise ValueError("it is not in version 0.0, 0.1 or 0.2 of the format")
            reader = BufferReader(start)
            header = PoseHeader.read(reader)
            fps, frames, *counted = reader.unpack(_BODY_HEADS[version])
            people = counted[0] if counted else None  # None if each frame counts its own
            names = [name for c in header.components for name in point_names(c.name, c.points)]
            axes = header.num_dims()
            frame_bytes = 2 if people is None else 4 * people * len(names) * (axes + 1)
            stored = (path.stat().st_size - reader.read_offset) // max(frame_bytes, 1)
            if version == 0.1 and stored % 2**16 == frames:  # its frame count wraps around
                frames = stored
            if stored < frames or axes < 2 or people == 0:
                raise ValueError(f"it promises {frames} frames of people and holds {stored}")
        except (ValueError, TypeError, EOFError, struct.error) as error:
            raise self._not_whole(error) from error
        self.names, self.length, self.people, self._axes = tuple(names), frames, people, axes
        self.fps = float(_TRUNCATED_RATES.get(fps, fps) if version < 0.2 else round(fps, 4))
        self.size = header.dimensions.width, header.dimensions.height
        self.from_mediapipe = any(c.name.upper() == "POSE_LANDMARKS" for c in header.components)
        self.offset = reader.read_offset  # of the first frame, in bytes

    def first_person(self, first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
        points, confidence = self._frames(first, stop)
        return np.dstack([points[:, 0, columns, :2], confidence[:, 0, columns]])

    def in_blocks(self) -> Iterator[np.ndarray]:
        """For each frame, the x, y and confidence of each person's points."""
        for first in range(0, self.length, CHUNK):
            points, confidence = self._frames(first, min(first + CHUNK, self.length))
            yield from np.concatenate([points[..., :2], confidence[..., None]], axis=-1)

    def one_by_one(self) -> Iterator[np.ndarray]:
        """The same for version 0.0, where pose-format keeps only a frame's first person."""
        person = np.dtype([("id", "<i2"), ("points", "<f4", (len(self.names), self._axes + 1))])
        frames = 0
        with reading(self.path), self.path.open("rb") as file:
            file.seek(self.offset)
            left = self.path.stat().st_size - self.offset
            while left > 0:
                size = int.from_bytes(file.read(2), "little") * person.itemsize
                if (left := left - 2 - size) >= 0:
                    frames += 1
                    yield np.frombuffer(file.read(size), person)["points"][..., [0, 1, -1]]
        if left or frames % 2**16 != self.length:  # its frame count wraps around
            raise self._not_whole(f"it promises {self.length} frames and holds {frames}")

    def _not_whole(self, cause: object) -> SigndetError:
        refuse_other_kind(self.path, "poses")
        if self.path.suffix.lower() != ".pose":
            return wrong_kind(self.path, "poses")
        return SigndetError(
            f"{self.path}: is not a whole .pose file ({cause}). Create or copy it again."
        )

    def _frames(self, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """All frames' coordinates come first in the file, then all confidences."""
        shape = (stop - first, self.people or 0, len(self.names))
        points = shape[1] * shape[2]

        def floats(skipped: int, count: int) -> np.ndarray:
            return np.fromfile(self.path, "<f4", count, offset=self.offset + 4 * skipped)

        coordinates = floats(first * points * self._axes, shape[0] * points * self._axes)
        confidence = floats((self.length * self._axes + first) * points, shape[0] * points)
        return coordinates.reshape(*shape, self._axes), confidence.reshape(shape)


_VERSION = 0.2


def write_pose(path: Path, poses: Poses, size: tuple[int, int]) -> None:
    from pose_format.pose_header import PoseHeader, PoseHeaderDimensions
    from pose_format.utils.holistic import holistic_components

    components = [
        one
        for one in holistic_components("XYC")
        if set(point_names(one.name, one.points)) <= set(poses.names)
    ]
    columns = range(len(poses.names))
    with path.open("wb") as file:
        PoseHeader(_VERSION, PoseHeaderDimensions(*size), components).write(file)
        file.write(_BODY_HEADS[_VERSION].pack(poses.fps, poses.length, 1))
        for axes in (np.s_[:2], 2):  # all coordinates come first, then all confidences
            for first in range(0, poses.length, CHUNK):
                points = poses.read(first, min(first + CHUNK, poses.length), columns)
                file.write(points[..., axes].astype("<f4").tobytes())
