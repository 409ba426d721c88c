"""OpenPose output: a JSON object for each frame."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from struct import Struct

import msgspec
import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FRAME_BYTES, MAX_FRAMES
from signdet.formats.crop import Box, Crop
from signdet.poses.base import Poses
from signdet.poses.listed import ListedPeople, PointStore
from signdet.poses.skeleton import OPENPOSE
from signdet.system.files import digest_of, reading

_FILE_NAME = re.compile(r"(?!\.)(.*?)[_.]?(\d+)[_.]keypoints\.json", re.IGNORECASE)
_PARTS = (("body", 25), ("face", 70), ("left_hand", 21), ("right_hand", 21))
_PACKERS = [(part, Struct(f"{3 * points}f")) for part, points in _PARTS]
# The COCO model has BODY_25's points in their order, without the middle of the hips and the feet.
_COCO_POINTS, _MID_HIP, _FEET = 18, 8, range(19, 25)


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
        self._coco = False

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
            self._coco = True
            body = body[: 3 * _MID_HIP] + [0] * 3 + body[3 * _MID_HIP :] + [0] * 3 * len(_FEET)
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
        return ListedPeople(self._store, fps, box, self._step(), switched_off=self._switched_off())

    def signer(self, fps: float) -> Poses:
        """The most prominent person, for a camera that is known to be aimed at its signer."""
        return self.people(fps).most_prominent()

    def _switched_off(self) -> frozenset[str]:
        unseen = [name for name in OPENPOSE if name.partition("/")[0] not in self._parts_seen]
        if self._coco:
            unseen += [OPENPOSE[index] for index in (_MID_HIP, *_FEET)]
        return frozenset(unseen if self._parts_seen else ())

    def _step(self) -> int:
        """OpenPose's --frame_step leaves frames out, and the rest keep their numbers."""
        steps = np.diff(np.flatnonzero(np.frombuffer(self._numbers_seen, np.uint8)))
        if len(steps) < 2:
            return 1
        step = int(np.gcd.reduce(steps))
        if np.mean(steps == step) <= 0.5:
            raise SigndetError(
                f"{self._store.origin}: most of its frame numbers skip, and unevenly, so "
                "movement cannot be measured. Run OpenPose on every frame, or with --frame_step."
            )
        return step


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
