"""Keypoints that other software has saved in an array or in a table."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.limits import check_length
from signdet.formats.arrays import (
    Arrays,
    check_header,
    chosen_key,
    digest_of_array,
    is_array_file,
    open_arrays,
)
from signdet.formats.crop import Box, Crop, PersonBox
from signdet.poses import keypoint_table
from signdet.poses.base import CHUNK, Poses
from signdet.poses.detection import PointStore
from signdet.poses.keypoint_table import FRAME, Keypoints, frame_numbers, spelled
from signdet.poses.layouts import (
    AS_SKELETON,
    SKELETONS,
    Layout,
    layouts_for,
    recognise,
    usual_order,
)
from signdet.poses.people import ListedPeople, frame_step, person_at
from signdet.poses.skeleton import COCO, SHOULDERS
from signdet.system.files import content_digest, digest_of

_SAMPLE = 100  # frames that the layout is recognised by
_MOST_PEOPLE = 10  # a longer axis is time
_LEAST_PIXELS = 5  # points that all lie nearer to 0 than this are not in pixels
_SURE_OF_SHOULDERS = 0.6  # MediaPipe and COCO's models are more confident than this of them
_COCO_THRESHOLD = 0.3  # COCO's models guess every point; this is MMPose's bound for drawing one
# For a point without a confidence. `Rows` takes exactly 1 for a guess of MediaPipe's.
_SEEN, _GUESSED = 0.999, 0.001
_AS_SIZE = "with --picture-size or in a column 'picture_size' of recordings.csv, as in 1280x720"
_SCORES = "scores?|conf|confs|confidences?|visibility"


def is_keypoint_file(path: Path) -> bool:
    """By its name. An array may hold features instead, and a table anything."""
    return is_array_file(path) or path.suffix.lower() in keypoint_table.SUFFIXES


def seems_keypoints(path: Path) -> bool:
    """By its header. An array that cannot be read counts, so that its error is reported."""
    if not is_array_file(path):
        with suppress(SigndetError):
            return keypoint_table.has_keypoints(path)
        return path.suffix.lower() == ".parquet"
    with suppress(SigndetError), open_arrays(path, None, "poses") as arrays:
        shapes = (opened().shape or () for opened in arrays.values())
        return any(len(shape) > 2 or any(layouts_for(shape[1:])) for shape in shapes)
    return True


def picture_size_of(text: str, origin: object) -> tuple[int, int] | None:
    if not text:
        return None
    if not (found := re.fullmatch(r"([1-9]\d{0,4})\s*[x\xd7*:, ]\s*([1-9]\d{0,4})", text.lower())):
        raise SigndetError(
            f"{origin}: the picture's size is {text!r}. Write its width and height, as in 1280x720."
        )
    return int(found[1]), int(found[2])


@dataclass(frozen=True)
class KeypointFile:
    path: Path
    key: str | None  # of the array or the table's recording, in a file of several
    fps: float
    crop: Crop | None = None
    skeleton: str = ""
    picture_size: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else str(self.path)

    def open(self) -> Poses:
        if isinstance(self.crop, PersonBox):
            return person_at(replace(self, crop=None), self.crop)
        return self._people().only_person()

    def everybody(self) -> list[Poses]:
        return self._people().everybody()

    def region(self) -> Box | None:
        return self.crop.box(self.picture_size, self) if self.crop else None

    def content(self) -> str:
        """A plain array has the same hash if it serves as features."""
        if self.key:  # the file may hold a whole corpus
            found = self._read()
            return digest_of([found.values.tobytes(), found.frames.tobytes()])
        is_plain = self.path.suffix.lower() == ".npy"
        return digest_of_array(self.path, None) if is_plain else content_digest(self.path)

    def movement(self) -> str | None:
        return replace(self, picture_size=self.picture_size or (1, 1)).open().movement()

    def _read(self) -> Keypoints:
        """Beside the array of points may lie the hands, and the frame numbers."""
        if not is_array_file(self.path):
            return keypoint_table.read_table(self.path, self.key, self.fps)
        with open_arrays(self.path, self.key, "poses") as arrays:
            key = chosen_key(self.path, self.key, arrays if self.key else _likely_keys(arrays))
            values, scored = self._with_scores(arrays, key)
            if _name(key) == "body" and (hands := _beside(arrays, key, "(left|right)_hand|hands")):
                parts = [values, *(self._with_scores(arrays, hand)[0] for hand in hands)]
                values = np.hstack([part.reshape(len(values), -1) for part in parts])
            values = self._in_order(values)
            frames = np.arange(len(values))
            for numbers in _beside(arrays, key, FRAME):
                if (array := arrays[numbers]()).shape == frames.shape:
                    frames = frame_numbers(f"{self.path}:{numbers}", self._load(array))
        return Keypoints(values, frames, scored)

    def _load(self, array: Any) -> np.ndarray:
        check_header(self, array, read_whole=True)
        check_length(self, max(array.shape), self.fps)
        return np.asarray(array[...])

    def _with_scores(self, arrays: Arrays, key: str) -> tuple[np.ndarray, bool]:
        """An array, and whether its third values are the scores that lie beside it."""
        values = self._load(arrays[key]())
        for name in _beside(arrays, key, f"({_name(key)}_)?({_SCORES})"):
            scores = self._load(arrays[name]())
            if values.size / scores.size in (2, 3):  # or else they score boxes or frames
                places = values.reshape(*scores.shape, -1)[..., :2]
                return np.concatenate([places, scores[..., None]], axis=-1), True
        return values, False

    def _in_order(self, values: np.ndarray) -> np.ndarray:
        """As `Keypoints.values`. Graph networks keep x and y first, and people before time."""
        shape, values = values.shape, values.squeeze()
        if values.ndim == 3 and any(layouts_for((values.shape[2], min(values.shape[:2])))):
            values = np.moveaxis(values, int(np.argmin(values.shape[:2])), -1)
        has_points = values.ndim > 1 and values.shape[-1] <= 4  # or else each frame is flat
        if values.ndim == 2 + has_points:
            values = values[:, None]
        elif values.ndim == 3 + has_points and len(values) <= _MOST_PEOPLE < values.shape[1]:
            values = values.swapaxes(0, 1)
        if values.ndim != 3 + has_points or values.shape[1] > _MOST_PEOPLE:
            raise SigndetError(
                f"{self}: has the shape {shape}. Give the keypoints of one recording, as frames x "
                "points x (x, y, ...), or frames x people x points x (x, y, ...)."
            )
        return values

    def _people(self) -> ListedPeople:
        skeleton, third_value = self._given()
        found = self._read()
        check_length(self, int(found.frames.max()) + 1, self.fps)
        layout, sample = self._layout(found, skeleton)
        scale = self._scale(sample)
        confident = self._confident(layout, sample, "confidence" if found.scored else third_value)
        # MediaPipe guesses the points that it cannot see, and only their visibility says so.
        may_guess = layout.estimator == "mediapipe" and len(sample) > 0 and not confident.any()
        picture = self._picture(layout, sample[..., :2] * scale)
        is_in_pixels = scale == (1, 1) and self.picture_size != (1, 1)
        if may_guess and is_in_pixels and not picture:
            raise SigndetError(
                f"{self}: has no visibility, so the picture's size in pixels must tell which "
                f"points MediaPipe has only guessed. Give it {_AS_SIZE}. If the points were moved "
                "or scaled, give 1x1."
            )
        threshold = _COCO_THRESHOLD if layout.estimator == "coco" else 0
        names = usual_order(layout.names)
        columns = [layout.names.index(name) if name in layout.names else -1 for name in names]

        store = PointStore(self, names)
        rows = found.values.reshape(-1, found.values[0, 0].size)  # one for each person of a frame
        frames = found.frames.repeat(found.values.shape[1]).tolist()
        for first in range(0, len(rows), CHUNK):
            points = layout.points(rows[first : first + CHUNK])
            places, confidence = points[..., :2], points[..., 2]
            places *= scale
            confidence[~confident | np.isnan(confidence)] = _SEEN
            if may_guess and picture:
                confidence[layout.is_body & ~_inside(places, picture)] = _GUESSED
            points[np.isnan(places[..., 0]) | (confidence <= threshold)] = 0
            points = np.pad(points, ((0, 0), (0, 1), (0, 0)))[:, columns]  # -1 is always missing
            shown = zip(frames[first : first + CHUNK], points, points.any(axis=(1, 2)), strict=True)
            for frame, person, is_there in shown:
                store.add(frame, [person.tobytes()] if is_there else [])
        step = frame_step(self, np.unique(found.frames))
        traits = {"from_mediapipe": layout.estimator == "mediapipe", "within": picture}
        return ListedPeople(store, self.fps, self.region(), step, **traits)

    def _given(self) -> tuple[str, str]:
        """The name and the third value in a `skeleton` such as 'mediapipe-75 depth'."""
        names = "|".join([*SKELETONS, "mediapipe", "openpose", "coco"])
        found = re.fullmatch(rf"\W*({names})?\W*(depth|confidence)?\W*", self.skeleton.casefold())
        if not found:
            raise SigndetError(
                f"{self}: the skeleton is {self.skeleton!r}. Give one of {some(SKELETONS, 99)}. It "
                "may be followed by depth or confidence."
            )
        return found[1] or "", found[2] or ""

    def _layout(self, found: Keypoints, skeleton: str) -> tuple[Layout, np.ndarray]:
        """The layout, and the points of the frames that it was recognised by."""
        largest = np.fmax.reduce(found.values, axis=tuple(range(2, found.values.ndim)))
        shown = np.argwhere(largest > 0)
        sample = found.values[tuple(shown[:: len(shown) // _SAMPLE + 1].T)]
        named, estimator = found.named, skeleton.partition("-")[0]
        if set(SHOULDERS) <= set(named):
            values = sample.shape[-1]
            layout = Layout(estimator or _estimator_of(named), named, values, values)
        elif named:  # only the body is in question
            layout = recognise(self, sample[:, : -len(named)], estimator)
            layout = layout._replace(names=layout.names + named)
        else:
            layout = recognise(self, sample, skeleton)
        return layout, layout.points(sample.reshape(len(sample), found.values[0, 0].size))

    def _scale(self, sample: np.ndarray) -> tuple[int, int]:
        """What x and y are multiplied by, so that both are in pixels."""
        places = np.abs(sample[..., :2][~np.isnan(sample[..., 0])])
        if places.size == 0 or np.percentile(places, 90) > _LEAST_PIXELS:
            return 1, 1
        if self.picture_size is None:
            raise SigndetError(
                f"{self}: its points are not in pixels. For shares of the picture, give its size "
                f"{_AS_SIZE}. For metres, or any other unit that x and y share, give 1x1."
            )
        return self.picture_size

    def _picture(self, layout: Layout, places: np.ndarray) -> Box | None:
        """None if its size is unknown, or if the points were moved so that it lacks the person."""
        shoulders = places[:, [layout.names.index(name) for name in SHOULDERS]]
        picture = self.picture_size and (0, 0, *self.picture_size)
        return picture if picture and _inside(shoulders, picture).all(axis=1).any() else None

    def _confident(self, layout: Layout, sample: np.ndarray, third_value: str) -> np.ndarray:
        """For each point, whether its last value is a confidence."""
        is_body, last = layout.is_body, sample[..., 2]
        if layout.body_values == 2 or not np.any(last[:, is_body] > 0):
            return np.zeros_like(is_body)
        if layout.body_values == 3 and (third_value or self._third_value(layout, last)) == "depth":
            return np.zeros_like(is_body)
        # MediaPipe's face and hands have a depth, or a visibility that is always 0.
        others = last[:, ~is_body]
        has_depth = layout.estimator == "mediapipe" and np.any(others < 0)
        if layout.other_values < layout.body_values or has_depth or not np.any(others > 0):
            return is_body
        return np.ones_like(is_body)

    def _third_value(self, layout: Layout, values: np.ndarray) -> str:
        """MediaPipe's depth is negative for whatever is nearer than the hips."""
        body = values[:, layout.is_body]
        if layout.estimator == "mediapipe" and np.any((body < 0) | (body > 1)):
            return "depth"
        shoulders = values[:, [layout.names.index(name) for name in SHOULDERS]]
        least = 0 if layout.estimator == "openpose" else _SURE_OF_SHOULDERS
        if not np.any(body < 0) and np.nanmedian(shoulders) > least:
            return "confidence"
        raise SigndetError(
            f"{self}: the third value of its points may be depth or confidence. Give "
            f"'{layout} depth' or '{layout} confidence' {AS_SKELETON}."
        )


def _inside(places: np.ndarray, box: Box) -> np.ndarray:
    return np.all((places >= box[:2]) & (places <= box[2:]), axis=-1)


def _likely_keys(arrays: Arrays) -> list[str]:
    """The arrays that are called keypoints, landmarks or pose; or else all with several axes."""
    named = [key for key in arrays if _name(key) in ("", "body")]
    return named or [key for key, opened in arrays.items() if len(opened().shape or ()) > 1]


def _name(key: str) -> str:
    return spelled(key.rpartition("/")[2])


def _beside(arrays: Arrays, key: str, pattern: str) -> list[str]:
    """The arrays of such a name in the group of `key`."""
    own = (name for name in arrays if name.rpartition("/")[0] == key.rpartition("/")[0])
    return sorted(name for name in own if re.fullmatch(pattern, _name(name)))


def _estimator_of(names: tuple[str, ...]) -> str:
    """For a table that names its points. Some of MediaPipe's may look like COCO's."""
    body = {name for name in names if name.startswith("body/")}
    return "openpose" if "body/neck" in body else "coco" if body == {*COCO} else "mediapipe"
