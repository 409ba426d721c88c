"""`.pose` files. pose-format reads the header; frames are read in pieces, to keep memory flat."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_CAMERA_FPS, check_length
from signdet.formats.crop import Box, Crop
from signdet.poses.base import CHUNK, Poses
from signdet.poses.listed import ListedPeople, PointStore
from signdet.poses.skeleton import point_names
from signdet.system.files import digest_of, reading

_HEADER_BYTES = 2**20
# What follows the header in each version: the frame rate and the numbers of frames and people.
# Before 0.2 the rate is cut to a whole number, and in 0.0 each frame counts its own people.
_BODY_HEADS = {0.0: struct.Struct("<HH"), 0.1: struct.Struct("<HHH"), 0.2: struct.Struct("<fIH")}
_TRUNCATED_RATES = {23: 24000 / 1001, 29: 30000 / 1001, 59: 60000 / 1001}


@dataclass(frozen=True)
class _Layout:
    names: tuple[str, ...]
    size: tuple[int, int]
    fps: float
    frames: int
    people: int | None  # None where each frame has its own number
    axes: int
    offset: int  # of the first frame, in bytes
    from_mediapipe: bool


@dataclass(frozen=True)
class PoseFile:
    path: Path
    fps: float | None = None  # replaces the file's own
    crop: Crop | None = None

    def open(self) -> Poses:
        layout = self._layout()
        return self._single(layout) or self._people(layout).only_person()

    def everybody(self) -> list[Poses]:
        layout = self._layout()
        single = self._single(layout)
        return [single] if single else self._people(layout).everybody()

    def _rate(self, layout: _Layout) -> float:
        if self.fps is None and not 1 <= layout.fps <= MAX_CAMERA_FPS:
            raise SigndetError(
                f"{self.path}: claims {layout.fps:g} fps, which is no camera's frame rate. Give "
                "the real one with --fps, or in a column 'fps' of recordings.csv."
            )
        return layout.fps if self.fps is None else self.fps

    def _single(self, layout: _Layout) -> Poses | None:
        """If there is nobody to choose from, the poses are read straight from the file."""
        if layout.people != 1 or self.crop is not None:
            return None

        def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
            points, confidence = self._frames(layout, first, stop)
            return np.dstack([points[:, 0, columns, :2], confidence[:, 0, columns]])

        about = str(self.path), layout.names, self._rate(layout), layout.frames
        return Poses(*about, read, from_mediapipe=layout.from_mediapipe)

    def _people(self, layout: _Layout) -> ListedPeople:
        fps, store = self._rate(layout), PointStore(self.path, layout.names)
        check_length(self.path, layout.frames, fps)
        frames = self._in_blocks(layout) if layout.people else self._one_by_one(layout)
        for number, people in enumerate(frames):
            store.add(number, [one.tobytes() for one in people if one[:, 2].any()])
        return ListedPeople(store, fps, self.region(), from_mediapipe=layout.from_mediapipe)

    def _in_blocks(self, layout: _Layout) -> Iterator[np.ndarray]:
        """For each frame, the x, y and confidence of each person's points."""
        for first in range(0, layout.frames, CHUNK):
            points, confidence = self._frames(layout, first, min(first + CHUNK, layout.frames))
            yield from np.concatenate([points[..., :2], confidence[..., None]], axis=-1)

    def _one_by_one(self, layout: _Layout) -> Iterator[np.ndarray]:
        """The same for version 0.0, where pose-format keeps only a frame's first person."""
        person = np.dtype([("id", "<i2"), ("points", "<f4", (len(layout.names), layout.axes + 1))])
        frames = 0
        with reading(self.path), self.path.open("rb") as file:
            file.seek(layout.offset)
            left = self.path.stat().st_size - layout.offset
            while left > 0:
                size = int.from_bytes(file.read(2), "little") * person.itemsize
                if (left := left - 2 - size) >= 0:
                    frames += 1
                    yield np.frombuffer(file.read(size), person)["points"][..., [0, 1, -1]]
        if left or frames % 2**16 != layout.frames:  # its frame count wraps around
            raise self._not_whole(f"it promises {layout.frames} frames and holds {frames}")

    def _not_whole(self, cause: object) -> SigndetError:
        return SigndetError(
            f"{self.path}: is not a whole .pose file ({cause}). Create or copy it again."
        )

    def region(self) -> Box | None:
        return self.crop.box(self._layout().size, self.path) if self.crop else None

    def content(self) -> str:
        """A hash of the points alone, without the header and its rate."""
        with reading(self.path), self.path.open("rb") as file:
            file.seek(self._layout().offset)
            return digest_of(iter(partial(file.read, 2**20), b""))

    def _layout(self) -> _Layout:
        from pose_format.pose_header import PoseHeader
        from pose_format.utils.reader import BufferReader

        with reading(self.path), self.path.open("rb") as file:
            start = file.read(_HEADER_BYTES)
        try:
            version = round(struct.unpack_from("<f", start)[0], 3)
            if version not in _BODY_HEADS:
                raise ValueError("it is not in version 0.0, 0.1 or 0.2 of the format")
            reader = BufferReader(start)
            header = PoseHeader.read(reader)
            fps, frames, *counted = reader.unpack(_BODY_HEADS[version])
            people = counted[0] if counted else None
            names = [name for c in header.components for name in point_names(c.name, c.points)]
            axes = header.num_dims()
            frame_bytes = 2 if people is None else 4 * people * len(names) * (axes + 1)
            stored = (self.path.stat().st_size - reader.read_offset) // max(frame_bytes, 1)
            if version == 0.1 and stored % 2**16 == frames:  # its frame count wraps around
                frames = stored
            if stored < frames or axes < 2 or people == 0:
                raise ValueError(f"it promises {frames} frames of people and holds {stored}")
        except (ValueError, TypeError, EOFError, struct.error) as error:
            raise self._not_whole(error) from error
        fps = _TRUNCATED_RATES.get(fps, fps) if version < 0.2 else round(fps, 4)
        size = (header.dimensions.width, header.dimensions.height)
        mediapipe = any(c.name.upper() == "POSE_LANDMARKS" for c in header.components)
        offset = reader.read_offset
        return _Layout(tuple(names), size, float(fps), frames, people, axes, offset, mediapipe)

    def _frames(self, layout: _Layout, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """All frames' coordinates come first in the file, then all confidences."""
        shape = (stop - first, layout.people or 0, len(layout.names))
        points = shape[1] * shape[2]

        def floats(skipped: int, count: int) -> np.ndarray:
            return np.fromfile(self.path, "<f4", count, offset=layout.offset + 4 * skipped)

        coordinates = floats(first * points * layout.axes, shape[0] * points * layout.axes)
        confidence = floats((layout.frames * layout.axes + first) * points, shape[0] * points)
        return coordinates.reshape(*shape, layout.axes), confidence.reshape(shape)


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
