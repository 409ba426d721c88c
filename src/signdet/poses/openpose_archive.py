"""The DGS Corpus's gzipped OpenPose files: a list of cameras, each with a map of frames.

They unpack to hundreds of megabytes, so the wrapper is walked here and only one frame at a time
goes to the JSON parser.
"""

import json
import re
from collections.abc import Collection, Iterator
from gzip import BadGzipFile
from pathlib import Path
from typing import BinaryIO

from isal import igzip
from isal.isal_zlib import error as InflateError

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FRAME_BYTES, MAX_UNPACK_RATIO, MAX_UNPACKED_BYTES
from signdet.poses.openpose import OpenPoseFrames

_STRING = rb'"(?:[^"\\]|\\.)*"'
_LIST_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[")
_LIST_END = re.compile(rb"\s*\]")
_OBJECT_START = re.compile(rb"\s*,?\s*\{")
_OBJECT_END = re.compile(rb"\s*\}")
_KEY = re.compile(rb'\s*,?\s*"([^"]*)"\s*:\s*')
_SCALAR = re.compile(_STRING + rb"|[-+.\w]+")
_BLOCK = 4 * MAX_FRAME_BYTES
_ALWAYS_ALLOWED = 256 * 2**20  # bytes; a small file may unpack by any ratio


class _Tokenizer:
    """Reads JSON from a stream. Its buffer always holds at least one whole frame."""

    def __init__(self, stream: BinaryIO, max_bytes: int) -> None:
        self._stream, self._bytes_left = stream, max_bytes
        self._buffer, self._position, self._ended = b"", 0, False

    def accept(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        if not self._ended and len(self._buffer) - self._position < MAX_FRAME_BYTES:
            block = self._stream.read(_BLOCK)
            self._buffer, self._position, self._ended = (
                self._buffer[self._position :] + block,
                0,
                not block,
            )
            self._bytes_left -= len(block)
            if self._bytes_left < 0:
                raise ValueError(
                    f"it unpacks past the limit of {MAX_UNPACKED_BYTES >> 30} GiB or "
                    f"{MAX_UNPACK_RATIO} times its size"
                )
        found = pattern.match(self._buffer, self._position)
        if found:
            self._position = found.end()
        return found

    def expect(self, pattern: re.Pattern[bytes], what: str) -> re.Match[bytes]:
        found = self.accept(pattern)
        if not found:
            raise ValueError(
                f"expected {what}, found {self._buffer[self._position : self._position + 20]!r}"
            )
        return found

    def members(self) -> Iterator[bytes]:
        """The keys of the object that starts here. The caller takes each value."""
        self.expect(_OBJECT_START, "an object")
        while key := self.accept(_KEY):
            yield key[1]
        self.expect(_OBJECT_END, "the end of an object")

    def value(self) -> bytes:
        """The text of the value that starts here."""
        text, start = self._buffer, self._position
        brackets = {b"{": b"{}", b"[": b"[]"}.get(text[start : start + 1])
        if brackets is None:
            return self.expect(_SCALAR, "a value")[0]
        at, depth = start + 1, 1
        while depth:
            closing = text.find(brackets[1], at, start + MAX_FRAME_BYTES)
            if closing < 0:
                raise ValueError("a frame is cut short, or past the limit of 1 MiB")
            opening = text.find(brackets[0], at, closing)
            at, depth = (closing + 1, depth - 1) if opening < 0 else (opening + 1, depth + 1)
        self._position = at
        return text[start:at]


def read_cameras(path: Path, wanted: Collection[str]) -> dict[str, OpenPoseFrames]:
    """The frames of the cameras with these names, such as `a1`."""
    by_ratio = max(_ALWAYS_ALLOWED, MAX_UNPACK_RATIO * path.stat().st_size)
    cameras = {}
    try:
        with igzip.open(path, "rb") as stream:
            tokens = _Tokenizer(stream, min(MAX_UNPACKED_BYTES, by_ratio))
            tokens.expect(_LIST_START, "a list of cameras")
            while not tokens.accept(_LIST_END):
                name, frames = _read_camera(tokens, path, wanted)
                if name in cameras:
                    raise ValueError(f"camera {name} occurs twice")
                if name in wanted:
                    cameras[name] = frames
    except (ValueError, EOFError, BadGzipFile, InflateError) as error:  # type: ignore[misc]
        raise SigndetError(
            f"{path}: is not a whole DGS pose archive ({error}). Delete it and download it again."
        ) from error
    return cameras


def _read_camera(
    tokens: _Tokenizer, path: Path, wanted: Collection[str]
) -> tuple[str, OpenPoseFrames]:
    name, frames = None, OpenPoseFrames(path)
    for key in tokens.members():
        if key == b"frames":
            for number in tokens.members():
                text = tokens.value()
                if not number.isdigit():
                    raise ValueError(f"{number[:20]!r} is no frame number")
                if name is None or name in wanted:
                    frames.add(int(number), text)
        elif key == b"camera":
            name = str(json.loads(tokens.value()))
        else:
            tokens.value()
    if name is None:
        raise ValueError("a camera has no name")
    return name, frames
