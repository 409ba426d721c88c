"""From a stored frame to the picture that a player shows: turned, mirrored, in square pixels."""

from dataclasses import dataclass

import av
import numpy as np
from av.video.stream import VideoStream
from PIL import Image, ImageOps

_SQUARE = 0.01  # encoders that round a size make up for it with pixels such as 1280:1281


@dataclass(frozen=True)
class Display:
    """The first frame decides. A later frame of another size is fitted into it."""

    stored: tuple[int, int]  # width and height
    pixel_shape: float  # a pixel's width over its height
    transposed: bool
    across: int  # -1 if left and right change places, else 1
    down: int  # the same for top and bottom

    @classmethod
    def of(cls, stream: VideoStream, frame: av.VideoFrame) -> "Display":
        matrix = frame.side_data.get("DISPLAYMATRIX")
        # It takes a stored point x, y to a x + c y, b x + d y.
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
