"""Any video as short pieces of MP4, which every browser plays.

The pictures come from the reader that `predict` uses, so the page's clock is the detector's.
"""

import math
from io import BytesIO
from typing import NamedTuple

from signdet.core.errors import SigndetError
from signdet.formats.video import Video, write_mp4

_MOST_FPS = 30
_PIECE_SECONDS = 2
_SIDE = 720  # pixels. The pictures are square, which is quickest, and the page stretches them back.


class Preview(NamedTuple):
    fps: float
    frames: int
    piece_frames: int
    size: tuple[int, int]  # the video's width and height, in which the boxes are given

    @classmethod
    def of(cls, video: Video) -> "Preview":
        timing = video.timing()
        fps = timing.fps / math.ceil(timing.fps / _MOST_FPS - 0.02)
        frames = round(timing.duration * fps)
        return cls(fps, max(frames, 1), math.ceil(_PIECE_SECONDS * fps), video.size())

    def piece(self, video: Video, number: int) -> bytes:
        """Fragmented, as the Media Source API wants it. Its time starts at 0."""
        first = number * self.piece_frames
        if first >= self.frames:
            raise SigndetError(f"{video.path}: has no piece {number}.")
        frames = [(first, min(first + self.piece_frames, self.frames))]
        side, file = min(_SIDE, max(self.size) // 2 * 2), BytesIO()
        write_mp4(file, video.frames(self.fps, frames, side), self.fps, for_streaming=True)
        return file.getvalue()
