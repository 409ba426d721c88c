"""`.pose` files. pose-format reads the header; frames are read in pieces, to keep memory flat."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_CAMERA_FPS, check_length
from signdet.formats.content import digest_of, reading
from signdet.formats.crop import Box, Crop
from signdet.poses.base import CHUNK, Poses
from signdet.poses.skeleton import point_names
from signdet.poses.tracking import Detections

_HEADER_BYTES = 2**20
# Frame rate, frames and people. Version 0.1 cuts the rate to a whole number.
_BODY_HEADS = {0.1: struct.Struct("<HHH"), 0.2: struct.Struct("<fIH")}
_TRUNCATED_RATES = {23: 24000 / 1001, 29: 30000 / 1001, 59: 60000 / 1001}


@dataclass(frozen=True)
class _Layout:
    names: tuple[str, ...]
    size: tuple[int, int]
    fps: float
    frames: int
    people: int
    axes: int
    offset: int
    from_mediapipe: bool


@dataclass(frozen=True)
class PoseFile:
    path: Path
    fps: float | None = None  # replaces the file's own
    crop: Crop | None = None

    def open(self) -> Poses:
        layout = self._layout()
        if self.fps is None and not 1 <= layout.fps <= MAX_CAMERA_FPS:
            raise SigndetError(
                f"{self.path}: claims {layout.fps:g} fps, which is no camera's frame rate. Give "
                "the real one with --fps, or in a column 'fps' of recordings.csv."
            )
        poses = self._signer(layout, layout.fps if self.fps is None else self.fps)
        return replace(poses, from_mediapipe=layout.from_mediapipe)

    def _signer(self, layout: _Layout, fps: float) -> Poses:
        check_length(self.path, layout.frames, fps)
        if layout.people == 1 and self.crop is None:

            def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
                points, confidence = self._frames(layout, first, stop)
                return np.dstack([points[:, 0, columns, :2], confidence[:, 0, columns]])

            return Poses(str(self.path), layout.names, fps, layout.frames, read)

        detections = Detections(self.path, layout.names)
        for first in range(0, layout.frames, CHUNK):
            points, confidence = self._frames(layout, first, min(first + CHUNK, layout.frames))
            joined = np.concatenate([points[..., :2], confidence[..., None]], axis=-1)
            for number, people in enumerate(joined, start=first):
                detections.add(number, [one.tobytes() for one in people if one[:, 2].any()])
        return detections.signer(fps, self.region())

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
                raise ValueError("it is not in version 0.1 or 0.2 of the format")
            reader = BufferReader(start)
            header = PoseHeader.read(reader)
            fps, frames, people = reader.unpack(_BODY_HEADS[version])
            names = [name for c in header.components for name in point_names(c.name, c.points)]
            axes = header.num_dims()
            frame_bytes = 4 * people * len(names) * (axes + 1)
            stored = (self.path.stat().st_size - reader.read_offset) // max(frame_bytes, 1)
            if version == 0.1 and stored % 2**16 == frames:  # its frame count wraps around
                frames = stored
            if stored < frames or axes < 2 or not people:
                raise ValueError(f"it promises {frames} frames of people and holds {stored}")
        except (ValueError, TypeError, EOFError, struct.error) as error:
            raise SigndetError(
                f"{self.path}: is not a whole .pose file ({error}). Create or copy it again."
            ) from error
        fps = _TRUNCATED_RATES.get(fps, fps) if version == 0.1 else round(fps, 4)
        size = (header.dimensions.width, header.dimensions.height)
        mediapipe = any(c.name.upper() == "POSE_LANDMARKS" for c in header.components)
        offset = reader.read_offset
        return _Layout(tuple(names), size, float(fps), frames, people, axes, offset, mediapipe)

    def _frames(self, layout: _Layout, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """All frames' coordinates come first in the file, then all confidences."""
        shape = (stop - first, layout.people, len(layout.names))
        points = layout.people * len(layout.names)

        def floats(skipped: int, count: int) -> np.ndarray:
            return np.fromfile(self.path, "<f4", count, offset=layout.offset + 4 * skipped)

        coordinates = floats(first * points * layout.axes, shape[0] * points * layout.axes)
        confidence = floats((layout.frames * layout.axes + first) * points, shape[0] * points)
        return coordinates.reshape(*shape, layout.axes), confidence.reshape(shape)
