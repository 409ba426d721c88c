"""OpenPose output: a JSON object for each frame, in a folder or in a DGS Corpus archive."""

import codecs
import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from gzip import BadGzipFile
from pathlib import Path
from struct import Struct
from typing import BinaryIO

import msgspec
import numpy as np
from isal import igzip
from isal.isal_zlib import error as InflateError

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FRAME_BYTES, MAX_FRAMES, MAX_UNPACK_RATIO, MAX_UNPACKED_BYTES
from signdet.formats.crop import Box, Crop, PersonBox
from signdet.poses.base import Poses
from signdet.poses.detection import PointStore
from signdet.poses.people import ListedPeople, frame_step, person_at
from signdet.poses.skeleton import OPENPOSE
from signdet.system.files import digest_of, reading

_FILE_NAME = re.compile(r"(?!\.)(.*?)[_.]?(\d+)[_.]keypoints\.json", re.IGNORECASE)
_PARTS = (("body", 25), ("face", 70), ("left_hand", 21), ("right_hand", 21))
_PACKERS = [(part, Struct(f"{3 * points}f")) for part, points in _PARTS]
# The COCO model has BODY_25's points in their order, without the middle of the hips and the feet.
# Those are missing then, as for anybody who is seated.
_COCO_POINTS, _MID_HIP, _FEET = 18, 8, 6


class _Person(msgspec.Struct, gc=False):
    pose_keypoints_2d: list[float] | None = None
    face_keypoints_2d: list[float] = []
    hand_left_keypoints_2d: list[float] = []
    hand_right_keypoints_2d: list[float] = []
    # Older versions of OpenPose write these.
    pose_keypoints: list[float] | None = None
    face_keypoints: list[float] = []
    hand_left_keypoints: list[float] = []
    hand_right_keypoints: list[float] = []


class _Frame(msgspec.Struct, gc=False):
    people: list[_Person]


_decode = msgspec.json.Decoder(_Frame).decode


class OpenPoseFrames:
    """Gathers one camera's frames, one at a time."""

    def __init__(self, origin: object) -> None:
        self._store = PointStore(origin, OPENPOSE)
        self._parts_seen: set[str] = set()
        self._numbers_seen = bytearray()

    def __len__(self) -> int:
        return self._store.length

    def add(self, number: int, text: bytes | memoryview) -> None:
        """Raises ValueError for a frame that is not OpenPose's."""
        if number >= MAX_FRAMES:
            raise ValueError(f"frame number {number} is past the limit of {MAX_FRAMES:,}")
        if number >= len(self._numbers_seen):
            self._numbers_seen.extend(bytes(number + 4096 - len(self._numbers_seen)))
        if self._numbers_seen[number]:
            raise ValueError(f"frame {number} occurs twice")
        self._numbers_seen[number] = 1
        try:
            people = [self._pack(person) for person in _decode(text).people]
        except (msgspec.DecodeError, OverflowError, RecursionError) as error:
            raise ValueError(f"frame {number}: {error}") from error
        self._store.add(number, people)

    def _pack(self, person: _Person) -> bytes:
        lists = msgspec.structs.astuple(person)
        body, *rest = lists[4:] if lists[0] is None else lists[:4]
        if body is None:
            raise msgspec.ValidationError("a person has no pose_keypoints_2d")
        if len(body) == 3 * _COCO_POINTS:
            body = body[: 3 * _MID_HIP] + [0] * 3 + body[3 * _MID_HIP :] + [0] * 3 * _FEET
        packed = []
        for values, (part, packer) in zip((body, *rest), _PACKERS, strict=True):
            if not values:
                packed.append(bytes(packer.size))
            elif 4 * len(values) == packer.size:
                packed.append(packer.pack(*values))
                self._parts_seen.add(part)
            else:
                raise ValueError(f"the {part} has {len(values)} numbers, not {packer.size // 4}")
        return b"".join(packed)

    def people(self, fps: float, box: Box | None = None) -> ListedPeople:
        numbers = np.flatnonzero(np.frombuffer(self._numbers_seen, np.uint8))
        step = frame_step(self._store.origin, numbers)
        return ListedPeople(self._store, fps, box, step, switched_off=self._switched_off())

    def signer(self, fps: float) -> Poses:
        """The most prominent person, for a camera that is known to be aimed at its signer."""
        return self.people(fps).most_prominent()

    def _switched_off(self) -> frozenset[str]:
        unseen = [name for name in OPENPOSE if name.partition("/")[0] not in self._parts_seen]
        return frozenset(unseen if self._parts_seen else ())


def _frame_files(folder: Path) -> Iterator[re.Match[str]]:
    with os.scandir(folder) as entries:
        yield from filter(None, (_FILE_NAME.fullmatch(entry.name) for entry in entries))


def is_openpose_folder(path: Path) -> bool:
    return path.is_dir() and any(_frame_files(path))


@dataclass(frozen=True)
class OpenPoseFolder:
    """Files named `<name><frame>_keypoints.json`. OpenPose stores no frame rate."""

    path: Path
    fps: float
    crop: Crop | None = None

    def open(self) -> Poses:
        if isinstance(self.crop, PersonBox):
            return person_at(replace(self, crop=None), self.crop)
        return self._people().only_person()

    def everybody(self) -> list[Poses]:
        return self._people().everybody()

    def _people(self) -> ListedPeople:
        frames = OpenPoseFrames(self.path)
        for number, file, text in self._files():
            try:
                frames.add(number, text)
            except ValueError as error:
                raise _not_openpose(file, error) from error
        return frames.people(self.fps, self.region())

    def region(self) -> Box | None:
        return self.crop.box(None, self.path) if self.crop else None

    def content(self) -> str:
        """A hash of the frames in their order, whatever their files are called."""
        return digest_of(text for _, _, text in self._files())

    def _files(self) -> Iterator[tuple[int, Path, bytes]]:
        """Each frame's number, file and JSON, in order."""
        with reading(self.path):
            names = sorted((int(name[2]), name[0], name[1]) for name in _frame_files(self.path))
            if not names:
                raise SigndetError(
                    f"{self.path}: has no files named <name>_<frame>_keypoints.json. "
                    "Name the folder that OpenPose wrote with --write_json."
                )
            if len({video for _, _, video in names}) > 1:
                raise SigndetError(
                    f"{self.path}: holds the frames of several videos. Give each its own folder."
                )
            for number, name, _ in names:
                file = self.path / name
                if file.stat().st_size > MAX_FRAME_BYTES:
                    raise _not_openpose(file, "it is past the limit of 1 MiB")
                yield number, file, file.read_bytes().removeprefix(codecs.BOM_UTF8)


def _not_openpose(file: Path, cause: object) -> SigndetError:
    return SigndetError(
        f"{file}: is not OpenPose BODY_25 or COCO output in UTF-8 ({cause}). "
        "Run OpenPose on that video again."
    )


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
    """Reads JSON from a stream. Its buffer always holds at least one whole frame.

    An archive unpacks to hundreds of megabytes, so only one frame at a time goes to the parser.
    """

    def __init__(self, stream: BinaryIO, max_bytes: int) -> None:
        self._stream, self._bytes_left = stream, max_bytes
        self._buffer, self._position, self._ended = b"", 0, False

    def accept(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        if not self._ended and len(self._buffer) - self._position < MAX_FRAME_BYTES:
            block = self._stream.read(_BLOCK)
            self._buffer = self._buffer[self._position :] + block
            self._position, self._ended = 0, not block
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
    """The cameras with these names, such as `a1`, from a gzipped list of cameras with frames."""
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
