"""Video, decoded in a stream. Time counts from the first frame and comes from the timestamps."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from signdet.errors import SigndetError
from signdet.formats.crop import Crop
from signdet.limits import check_length

SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("3gp", "asf", "avi", "flv", "m2ts", "m4v", "mkv", "mov"),
        *("mp4", "mpeg", "mpg", "mts", "mxf", "ogv", "ts", "webm", "wmv"),
    )
)
_MISSING_TAIL = 0.5  # seconds; decoders commonly hold back a frame or three


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


@dataclass(frozen=True)
class Timing:
    times: np.ndarray  # when each frame appears
    fps: float  # measured: what a file declares can be far off
    declared_fps: float

    @property
    def duration(self) -> float:
        return float(self.times[-1]) + 1 / self.fps


@dataclass(frozen=True)
class Video:
    path: Path
    crop: Crop | None = None

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        try:
            with av.open(str(self.path.absolute()), metadata_errors="ignore") as container:
                if not container.streams.video:
                    raise self._unreadable("it has no picture")
                yield container, container.streams.video[0]
        except av.FFmpegError as error:
            raise self._unreadable(error.strerror or "") from error

    def _unreadable(self, cause: str) -> SigndetError:
        return SigndetError(
            f"{self.path}: is not a whole video ({cause}). Fetch or convert it again."
        )

    def timing(self) -> Timing:
        """Read from the packets, without decoding."""
        stamps = array("d")
        with self._open() as (container, stream):
            declared = float(stream.average_rate or stream.guessed_rate or 25)
            unit = float(stream.time_base or 0)
            promised = (container.duration or 0) / av.time_base
            promised, reached = max(promised, stream.frames / declared), 0.0
            for packet in container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:  # the sound may outlast the picture
                    reached = max(
                        reached, float((stamp + (packet.duration or 0)) * packet.time_base)
                    )
                if packet.stream.index == stream.index and packet.size and not packet.is_discard:
                    stamps.append(len(stamps) / declared if stamp is None else stamp * unit)
        if not stamps:
            raise self._unreadable("it has no frames")
        times = np.sort(stamps) - min(stamps)
        steps = np.diff(times)
        steps = steps[steps > 0]
        # A mean, since stamps may be rounded to milliseconds; of usual steps, since frames drop.
        usual = steps[steps < 1.5 * np.median(steps)] if len(steps) else np.array([1 / declared])
        timing = Timing(times, round(1 / float(usual.mean()), 4), declared)
        check_length(self.path, round(timing.duration * timing.fps), timing.fps)
        if max(timing.duration, reached) < 0.98 * promised - 1:
            raise self._unreadable(f"it ends after {timing.duration:.1f} of {promised:.1f} s")
        return timing

    def frames(
        self, fps: float, ranges: Sequence[tuple[int, int]], size: int | None = None
    ) -> Iterator[np.ndarray]:
        """Upright RGB pictures at a steady rate: what shows at the middle of each wanted frame."""
        with self._open() as (container, stream):
            stream.thread_type = "AUTO"
            decoded = _timed(container, stream)
            shown_at, shown = next(decoded, (0.0, None))
            if shown is None:
                raise self._unreadable("no frame can be decoded")
            coming = next(decoded, None)
            picture, step = None, 0.0
            for index in (index for first, stop in ranges for index in range(first, stop)):
                middle = (index + 0.5) / fps
                while coming is not None and coming[0] <= middle:
                    step = coming[0] - shown_at
                    (shown_at, shown), coming, picture = coming, next(decoded, None), None
                if coming is None and middle > shown_at + step + _MISSING_TAIL:
                    raise self._unreadable(f"decoding ends at {shown_at:.1f} s")
                if picture is None:
                    picture = self._picture(shown, size)
                yield picture

    def gallery(self, count: int) -> Iterator[np.ndarray]:
        """Up to `count` different pictures spread over the video, reached by seeking."""
        with self._open() as (container, stream):
            unit = float(stream.time_base or 0)
            duration = (stream.duration or 0) * unit or (container.duration or 0) / av.time_base
            duration = duration or self.timing().duration
            start = (stream.start_time or 0) * unit
            decoded, reached = container.decode(stream), start
            for target in start + (np.arange(count) + 0.5) * duration / count:
                if target < reached:
                    continue
                if target - reached > 2:  # a nearer frame is quicker to decode up to
                    container.seek(int(target / unit), stream=stream)
                    decoded = container.decode(stream)
                    target -= duration / count / 2  # a key frame early in this slot will do
                frame = next((f for f in decoded if f.time is None or f.time >= target), None)
                if frame is None:
                    return
                reached = max(target, frame.time or 0) + 1e-6
                yield self._picture(frame, None)

    def _picture(self, frame: av.VideoFrame, size: int | None) -> np.ndarray:
        turns = round(frame.rotation / 90)  # phones store a rotation that PyAV does not apply
        if self.crop is None:
            return np.ascontiguousarray(np.rot90(_rgb(frame, size), turns))
        picture = np.rot90(_rgb(frame, None), turns)
        left, top, right, bottom = self.crop.box((picture.shape[1], picture.shape[0]), self.path)
        part = np.ascontiguousarray(picture[top:bottom, left:right])
        return part if size is None else stretch(part, size)


def stretch(picture: np.ndarray, size: int) -> np.ndarray:
    """An RGB picture as a square."""
    return _rgb(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24"), size)


def _rgb(frame: av.VideoFrame, size: int | None) -> np.ndarray:
    return frame.to_ndarray(format="rgb24", width=size, height=size, interpolation="BILINEAR")


def _timed(container: InputContainer, stream: VideoStream) -> Iterator[tuple[float, av.VideoFrame]]:
    step = 1 / float(stream.average_rate or stream.guessed_rate or 25)
    first, time = None, -step
    for frame in container.decode(stream):
        if frame.time is None:
            time += step
        else:
            first = frame.time if first is None else first
            time = max(time, frame.time - first)
        yield time, frame
