"""Reading and writing video. Pictures and times are those that a player shows."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import Colorspace
from av.video.stream import VideoStream
from PIL import Image, ImageOps

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_CAMERA_FPS, check_length
from signdet.formats.crop import Box, Crop
from signdet.formats.kinds import BINARY, SOUND, VIDEO, kind_of, refuse_other_kind, wrong_kind
from signdet.system.files import digest_of, reading, stamp_of

Fact = TypeVar("Fact")
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("264", "265", "3g2", "3gp", "3gpp", "apng", "asf", "avi", "divx", "dv", "f4v", "flv"),
        *("gif", "h264", "h265", "hevc", "ivf", "m1v", "m2p", "m2t", "m2ts", "m2v", "m4v", "mjpeg"),
        *("mjpg", "mkv", "mod", "mov", "mp4", "mpe", "mpeg", "mpg", "mpv", "mts", "mxf", "nut"),
        *("ogm", "ogv", "qt", "rm", "rmvb", "tod", "ts", "vob", "webm", "wmv", "wtv", "y4m"),
    )
)
# Before version 19, PyAV fails on metadata that is not UTF-8 unless it gets this option. Version 19
# accepts such metadata, and no longer has the option.
_OPEN_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
_BT709 = 1  # FFmpeg's number for the colours of HD video
_SQUARE = 0.01  # pixels this close to square count as square; encoders write shapes like 1280:1281
_MISSING_TAIL = 0.5  # seconds; decoders commonly hold back a frame or three
_AUDIO_LEAD = 0.025  # seconds by which sound encoders start early
_SEEK_MARGIN = 2.0  # seconds; some containers land later than they were asked to
_REORDERED = 32  # frames; no codec stores a frame further than this out of order
# Containers put these codecs' headers in different places, so only the slices are hashed.
_SLICES = {"h264": "filter_units=pass_types=1-5", "hevc": "filter_units=pass_types=0-31"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


@dataclass(frozen=True)
class Display:
    """How stored frames are turned, mirrored and scaled for showing.

    It is read from the first frame. A later frame of another size is fitted into the first's size.
    """

    stored: tuple[int, int]  # width and height
    pixel_shape: float  # a pixel's width over its height
    transposed: bool
    across: int  # -1 if left and right change places, else 1
    down: int  # the same for top and bottom

    @classmethod
    def of(cls, stream: VideoStream, frame: av.VideoFrame) -> "Display":
        matrix = frame.side_data.get("DISPLAYMATRIX")
        # The matrix takes a stored point x, y to a x + c y, b x + d y.
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[:5]
        transposed = bool(abs(b) > abs(a))
        across, down = (-1 if factor < 0 else 1 for factor in ((c, b) if transposed else (a, d)))
        shape = float(stream.sample_aspect_ratio or 1)
        shape = shape if abs(shape - 1) > _SQUARE else 1
        return cls((frame.width, frame.height), shape, transposed, across, down)

    @property
    def mirrored(self) -> bool:
        return (self.across != self.down) != self.transposed

    @property
    def size(self) -> tuple[int, int]:
        """The width and height that are shown."""
        width, height = self._widened(*self.stored)
        return (height, width) if self.transposed else (width, height)

    def picture(self, frame: av.VideoFrame) -> np.ndarray:
        picture = _rgb(frame, *self._widened(frame.width, frame.height))
        return fit(self._upright(picture), self.size)

    def square(self, frame: av.VideoFrame, size: int) -> np.ndarray:
        return self._upright(_rgb(frame, size, size))

    def _widened(self, width: int, height: int) -> tuple[int, int]:
        return round(width * self.pixel_shape), height

    def _upright(self, picture: np.ndarray) -> np.ndarray:
        picture = picture.swapaxes(0, 1) if self.transposed else picture
        return np.ascontiguousarray(picture[:: self.down, :: self.across])


def fit(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An RGB picture at this width and height, between black bars if its shape is another."""
    if picture.shape[1::-1] == size:
        return picture
    return np.array(ImageOps.pad(Image.fromarray(picture), size))


def stretch(picture: np.ndarray, size: int) -> np.ndarray:
    """An RGB picture as a square."""
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
    return _rgb(frame, size, size)


def _rgb(frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
    return frame.to_ndarray(format="rgb24", width=width, height=height, interpolation="BILINEAR")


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
    def open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        """The container, and the stream that holds the film."""
        is_named_so = self.path.suffix.lower() in SUFFIXES
        if not is_named_so:  # FFmpeg makes a film even of a text or a PDF
            refuse_other_kind(self.path, "video")
        try:
            with av.open(str(self.path.absolute()), **_OPEN_OPTIONS) as container:
                for stream in container.streams.video:
                    if not stream.disposition & Disposition.attached_pic:  # cover art
                        yield container, stream
                        return
                raise wrong_kind(self.path, "video", SOUND if container.streams.audio else None)
        except av.FFmpegError as error:
            if kind_of(self.path) not in (None, VIDEO, BINARY if is_named_so else None):
                raise wrong_kind(self.path, "video") from error
            raise self._unreadable(error.strerror or "") from error

    def _unreadable(self, cause: str) -> SigndetError:
        return SigndetError(
            f"{self.path}: is not a whole video ({cause}). Fetch or convert it again."
        )

    def timing(self) -> Timing:
        return self._remembered(Video._read_timing)

    def first_frame(self) -> tuple[Display, float]:
        """How the first frame is shown, and when."""
        return self._remembered(Video._read_first_frame)

    def _remembered(self, read: Callable[["Video"], Fact]) -> Fact:
        """A job asks often, so the answer is kept until the file changes."""
        with reading(self.path):
            stamp = stamp_of(self.path.stat())
        return cast(Fact, _fact_about(self.path, read, self.path.absolute(), stamp))

    def _read_timing(self) -> Timing:
        """From the packets, without decoding them."""
        stamps = array("d")
        with self.open() as (container, stream):
            declared = _declared_fps(stream)
            unit = float(stream.time_base or 0)
            reached, trimmed = 0.0, 0
            for packet in container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:  # the sound may outlast the picture
                    reached = max(
                        reached, float((stamp + (packet.duration or 0)) * packet.time_base)
                    )
                if packet.stream.index != stream.index or not packet.size:
                    continue
                if packet.is_discard:  # a video that was cut without encoding keeps such frames
                    trimmed += 1
                else:
                    stamps.append(len(stamps) / declared if stamp is None else stamp * unit)
            if not stamps:
                raise self._unreadable("it has no frames")
            expected = (container.duration or 0) / av.time_base
            expected = max(expected, (stream.frames - trimmed) / declared)
            times = np.sort(stamps) - _clock_start(container, stream, min(stamps))
        if np.any(np.less(stamps[_REORDERED:], stamps[:-_REORDERED])):
            raise SigndetError(
                f"{self.path}: its timestamps start again midway, as in files that were joined. "
                "Convert it with ffmpeg, which renumbers them."
            )
        steps = np.diff(times)
        steps = steps[steps > 0]
        # Stamps may be rounded to milliseconds, so we take the mean step. Long steps are dropped
        # frames, and are left out of it.
        usual = steps[steps < 1.5 * np.median(steps)] if len(steps) else np.array([1 / declared])
        timing = Timing(times, round(1 / float(usual.mean()), 4), declared)
        if len(steps) and timing.fps > MAX_CAMERA_FPS:
            raise SigndetError(
                f"{self.path}: runs at {timing.fps:g} fps, which is no camera's rate. Convert it "
                "at the real one, as in: ffmpeg -r 25 -i VIDEO mended.mp4"
            )
        check_length(self.path, round(timing.duration * timing.fps), timing.fps)
        if max(timing.duration, reached) < 0.98 * expected - 1:
            raise self._unreadable(f"it ends after {timing.duration:.1f} of {expected:.1f} s")
        return timing

    def frames(
        self, fps: float, ranges: Sequence[tuple[int, int]], size: int | None = None
    ) -> Iterator[np.ndarray]:
        """RGB pictures at a steady rate: what shows at the middle of each frame in `ranges`."""
        return (picture() for picture in self.lazy_frames(fps, ranges, size))

    def lazy_frames(
        self, fps: float, ranges: Sequence[tuple[int, int]], size: int | None = None
    ) -> Iterator[Callable[[], np.ndarray]]:
        """The same as functions, so that a picture that nobody asks for is not converted."""
        display, start = self.first_frame()
        with self.open() as (container, stream):
            stream.codec_context.thread_type = "AUTO"
            decoded = self._decoded_from(container, stream, ranges[0][0] / fps if ranges else 0)
            shown_at, shown = next(decoded)
            coming = next(decoded, None)
            picture, step = None, 0.0
            for index in (index for first, stop in ranges for index in range(first, stop)):
                middle = (index + 0.5) / fps
                while coming is not None and coming[0] <= middle:
                    step = coming[0] - shown_at
                    (shown_at, shown), coming, picture = coming, next(decoded, None), None
                if coming is None and middle > shown_at + step + _MISSING_TAIL:
                    raise self._unreadable(f"decoding ends at {shown_at:.1f} s")
                picture = picture or cache(partial(self._picture, shown, display, size))
                yield partial(np.zeros_like, picture()) if middle < start else picture

    def _decoded_from(
        self, container: InputContainer, stream: VideoStream, time: float
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        """Timed frames from a key frame before `time`, or from the start if seeking fails."""
        if time < 2 * _SEEK_MARGIN:
            yield from _decode(container, stream)
            return
        first = next(container.decode(stream)).time
        if first is not None and stream.time_base:
            zero = _clock_start(container, stream, first)
            frames, key = container.decode(stream), None
            with suppress(av.FFmpegError):
                container.seek(int((zero + time - _SEEK_MARGIN) / stream.time_base), stream=stream)
                key = next((frame for frame in frames if frame.key_frame), None)
            if key is not None and key.time is not None and key.time - zero <= time:
                yield from _decode(container, stream, chain([key], frames), zero)
                return
        with self.open() as again:
            yield from _decode(*again)

    def gallery(self, count: int) -> Iterator[np.ndarray]:
        """Up to `count` different pictures spread over the video, reached by seeking."""
        display, _ = self.first_frame()
        with self.open() as (container, stream):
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
                yield self._picture(frame, display, None)

    def _read_first_frame(self) -> tuple[Display, float]:
        with self.open() as (container, stream):
            for time, frame in _decode(container, stream):
                return Display.of(stream, frame), time
        raise self._unreadable("no frame can be decoded")

    def _picture(self, frame: av.VideoFrame, display: Display, size: int | None) -> np.ndarray:
        if self.crop is None:
            return display.picture(frame) if size is None else display.square(frame, size)
        left, top, right, bottom = self.crop.box(display.size, self.path)
        part = np.ascontiguousarray(display.picture(frame)[top:bottom, left:right])
        return part if size is None else stretch(part, size)

    def region(self) -> Box | None:
        """The crop, in the pixels that a player shows."""
        return self.crop.box(self.first_frame()[0].size, self.path) if self.crop else None

    def size(self) -> tuple[int, int]:
        """The width and height of its pictures."""
        left, top, right, bottom = self.region() or (0, 0, *self.first_frame()[0].size)
        return right - left, bottom - top

    def content(self) -> str:
        """A hash of the coded pictures, which is the same in any container."""
        with self.open() as (container, stream):
            codec = stream.codec_context.codec.name
            slices = av.BitStreamFilterContext(_SLICES.get(codec, "null"), stream)
            packets = (packet for packet in container.demux(stream) if packet.size)
            return digest_of(bytes(part) for packet in packets for part in slices.filter(packet))


@lru_cache(maxsize=16)
def _fact_about(path: Path, read: Callable[[Video], object], *key: object) -> object:
    return read(Video(path))


def _declared_fps(stream: VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or 25)


def _clock_start(container: InputContainer, stream: VideoStream, first_picture: float) -> float:
    """The timestamp at which a player's clock starts: the sound's, if that begins earlier."""
    starts = [
        float(sound.start_time * sound.time_base)
        for sound in container.streams.audio
        if sound.start_time is not None and sound.time_base
    ]
    start = min(starts, default=first_picture)
    late = first_picture - start > _AUDIO_LEAD + 1 / _declared_fps(stream)
    return start if late else first_picture


def _decode(
    container: InputContainer,
    stream: VideoStream,
    frames: Iterable[av.VideoFrame] | None = None,
    zero: float | None = None,
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Each frame with its time from `zero`, which by default is where a player's clock starts."""
    step = 1 / _declared_fps(stream)
    time = -step
    for frame in frames or container.decode(stream):
        if frame.time is None:
            time += step
        else:
            zero = _clock_start(container, stream, frame.time) if zero is None else zero
            time = max(time, frame.time - zero)
        yield time, frame


def write_mp4(
    path: Path | BinaryIO,
    pictures: Iterable[np.ndarray],
    fps: float,
    *,
    for_streaming: bool = False,
) -> None:
    """With `for_streaming` it is quick, and in the fragments that a browser can join."""
    pictures = iter(pictures)
    first = next(pictures)
    height, width = (side - side % 2 for side in first.shape[:2])  # H.264 needs even sides
    target = str(path.absolute()) if isinstance(path, Path) else path
    layout = {"movflags": "empty_moov+default_base_moof+frag_keyframe"} if for_streaming else {}
    with av.open(target, "w", format="mp4", options=layout) as container:
        options = {"crf": "18", "preset": "ultrafast" if for_streaming else "veryfast"}
        stream = container.add_stream("h264", Fraction(fps).limit_denominator(1001), options)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        # Without these tags, a player guesses the colours from the picture's size.
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = _BT709
        for picture in chain([first], pictures):
            even = np.ascontiguousarray(picture[:height, :width])
            frame = av.VideoFrame.from_ndarray(even, format="rgb24").reformat(
                format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range="MPEG"
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
