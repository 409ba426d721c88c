"""Keypoints that other software has saved in an array or in a table."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError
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
from signdet.poses.base import CHUNK, Poses
from signdet.poses.detection import PointStore
from signdet.poses.keypoint_table import (
    FRAME,
    SUFFIXES,
    Keypoints,
    find_name,
    frame_numbers,
    has_keypoints,
    read_table,
)
from signdet.poses.layouts import AS_SKELETON, PARTS, Layout, Said, Skeleton, layouts_for, recognise
from signdet.poses.people import ListedPeople, frame_step, person_at
from signdet.poses.skeleton import COCO, HOLISTIC, OPENPOSE, SHOULDERS
from signdet.system.files import content_digest

_SAMPLE = 100  # frames that the layout is recognised by
_MOST_PEOPLE = 10  # a longer axis is time
_LEAST_PIXELS = 5  # points that all lie nearer to 0 than this are not in pixels
_SURE_OF_SHOULDERS = 0.6  # MediaPipe and COCO's models are more confident than this of them
_COCO_THRESHOLD = 0.3  # COCO's models guess every point; this is MMPose's bound for drawing one
_FOUND = 0.999  # without a confidence; `Rows` takes exactly 1 for a guess of MediaPipe's
_SCORES = (r".*(score|conf|visib).*",)


def is_keypoint_file(path: Path) -> bool:
    """By its name. An array may hold features instead, and a table anything."""
    return is_array_file(path) or path.suffix.lower() in SUFFIXES


def seems_keypoints(path: Path) -> bool:
    """By its header. An array that cannot be read counts, so that its error is reported."""
    if not is_array_file(path):
        with suppress(SigndetError):
            return has_keypoints(path)
        return path.suffix.lower() == ".parquet"
    with suppress(SigndetError), open_arrays(path, None, "poses") as arrays:
        shapes = (_without_ones(opened().shape or ()) for opened in arrays.values())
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
    key: str | None  # of the array, in a file of several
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
        """A hash of the array, which is the same if it serves as features; or else of the file."""
        if self.key or self.path.suffix.lower() == ".npy":
            return digest_of_array(self.path, self.key)
        return content_digest(self.path)

    def movement(self) -> str | None:
        return replace(self, picture_size=self.picture_size or (1, 1)).open().movement()

    def _read(self) -> Keypoints:
        return self._read_arrays() if is_array_file(self.path) else read_table(self.path, self.fps)

    def _read_arrays(self) -> Keypoints:
        """One array, or one for each part. Scores and frame numbers may lie beside them."""
        with open_arrays(self.path, self.key, "poses") as arrays:

            def load(key: str) -> np.ndarray:
                check_header(self, array := arrays[key](), read_whole=True)
                check_length(self, max(array.shape), self.fps)
                return np.asarray(array[...])

            parts = list(filter(None, (find_name(arrays, [part]) for part in PARTS)))
            if self.key is None and len(parts) > 1:
                rows = [array.reshape(len(array), -1) for array in map(load, parts)]
                values, key = np.concatenate(rows, axis=1), ""
            else:
                keys = arrays if self.key else _likely_keys(arrays)
                values = load(key := chosen_key(self.path, self.key, keys))
            scores = _beside(arrays, key, _SCORES, values.shape[:-1])
            if scores:
                confidence = load(scores).reshape(*values.shape[:-1], 1)
                values = np.concatenate([values[..., :2], confidence], axis=-1)
            values = self._in_order(values)
            frames = np.arange(len(values))
            if numbers := _beside(arrays, key, FRAME, frames.shape):
                frames = frame_numbers(f"{self.path}:{numbers}", load(numbers).ravel())
        return Keypoints(values, frames, bool(scores))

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
        said, found = Said.parse(self.skeleton, self), self._read()
        check_length(self, int(found.frames.max()) + 1, self.fps)
        layout, sample = self._layout(found, said)
        scale, confident = self._scale(sample), self._confident(layout, sample, found, said)
        threshold = _COCO_THRESHOLD if layout.skeleton.estimator == "coco" else 0
        names = _names_of(layout)
        columns = [layout.names.index(name) if name in layout.names else -1 for name in names]

        store = PointStore(self, names)
        for frames, rows in _chunks(found):
            points = layout.points(rows)
            points[..., :2] *= scale
            points[:, ~confident, 2] = _FOUND
            points[np.isnan(points[..., 0]) | ~(points[..., 2] > threshold)] = 0
            points = np.pad(points, ((0, 0), (0, 1), (0, 0)))[:, columns]  # -1 is always missing
            for frame, person in zip(frames.tolist(), points, strict=True):
                store.add(frame, [person.tobytes()] if person.any() else [])
        within = (0, 0, *scale) if scale != (1, 1) else None
        traits = {"from_mediapipe": layout.skeleton.estimator == "mediapipe", "within": within}
        step = frame_step(self, np.unique(found.frames))
        return ListedPeople(store, self.fps, self.region(), step, **traits)

    def _layout(self, found: Keypoints, said: Said) -> tuple[Layout, np.ndarray]:
        """The layout, and the points of the frames that it was recognised by."""
        largest = np.fmax.reduce(found.values, axis=tuple(range(2, found.values.ndim)))
        shown = np.argwhere(largest > 0)
        sample = found.values[tuple(shown[:: len(shown) // _SAMPLE + 1].T)]
        if set(SHOULDERS) <= set(found.named):
            body = tuple(name for name in found.named if name.startswith("body/"))
            skeleton, values = Skeleton(_estimator_of(body, said), body), sample.shape[-1]
            layout = Layout(skeleton, (), found.named, values, values)
        else:
            numbered = sample[:, : sample.shape[1] - len(found.named)]
            if found.named:  # only the body is in question
                said = Said(said.name.partition("-")[0], (), "")
            layout = recognise(self, numbered, said)
            layout = layout._replace(names=layout.names + found.named)
        return layout, layout.points(sample.reshape(len(sample), found.values[0, 0].size))

    def _scale(self, sample: np.ndarray) -> tuple[int, int]:
        """What x and y are multiplied by, so that both are in pixels."""
        places = np.abs(sample[..., :2][~np.isnan(sample[..., 0])])
        if places.size == 0 or np.percentile(places, 90) > _LEAST_PIXELS:
            return 1, 1
        if self.picture_size is None:
            raise SigndetError(
                f"{self}: its points are not in pixels. For shares of the picture, give its width "
                "and height, as in 1280x720, with --picture-size or in a column 'picture_size' of "
                "recordings.csv. For metres, or any other unit that x and y share, give 1x1."
            )
        return self.picture_size

    def _confident(
        self, layout: Layout, sample: np.ndarray, found: Keypoints, said: Said
    ) -> np.ndarray:
        """For each point, whether its last value is a confidence."""
        is_body, last = layout.is_body, sample[..., 2]
        if layout.body_values == 2 or not np.any(last[:, is_body] > 0):
            return np.zeros_like(is_body)
        if layout.body_values == 3 and not found.scored:
            third_value = said.third_value or self._third_value(layout, last)
            if third_value == "depth":
                return np.zeros_like(is_body)
        # MediaPipe's face and hands have a depth, or a visibility that is always 0.
        others = last[:, ~is_body]
        has_depth = layout.skeleton.estimator == "mediapipe" and np.any(others < 0)
        if layout.other_values < layout.body_values or has_depth or not np.any(others > 0):
            return is_body
        return np.any(last > 0, axis=0) | is_body if found.named else np.ones_like(is_body)

    def _third_value(self, layout: Layout, values: np.ndarray) -> str:
        """MediaPipe's depth is negative for whatever is nearer than the hips."""
        estimator, body = layout.skeleton.estimator, values[:, layout.is_body]
        if estimator == "mediapipe" and np.any((body < 0) | (body > 1)):
            return "depth"
        shoulders = values[:, [layout.names.index(name) for name in SHOULDERS]]
        least = 0 if estimator == "openpose" else _SURE_OF_SHOULDERS
        if not np.any(body < 0) and np.nanmedian(shoulders) > least:
            return "confidence"
        raise SigndetError(
            f"{self}: the third value of its points may be depth or confidence. Give "
            f"'{layout.skeleton} depth' or '{layout.skeleton} confidence' {AS_SKELETON}."
        )


def _without_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _likely_keys(arrays: Arrays) -> Collection[str]:
    """Those of a file's arrays that may hold points, or else all of them."""
    shapes = {key: _without_ones(opened().shape or ()) for key, opened in arrays.items()}
    likely = [
        key
        for key, shape in shapes.items()
        if any(any(layouts_for(shape[-axes:])) for axes in (1, 2) if len(shape) > axes)
        and not find_name([key], _SCORES)
    ]
    return likely or arrays


def _beside(arrays: Arrays, key: str, patterns: Sequence[str], shape: tuple[int, ...]) -> str:
    """The array of such a name and shape in the group of `key`, or ''. `a_scores` goes with `a`."""
    group = key.removesuffix(key.rpartition("/")[2])
    found = [
        name
        for name in arrays
        if name.startswith(group)
        and find_name([name.removeprefix(group)], patterns)
        and _without_ones(arrays[name]().shape) == _without_ones(shape)
    ]
    return next(iter(get_close_matches(key, found, cutoff=0)), "")


def _chunks(found: Keypoints) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The frame and the flat row of each person in each frame."""
    people, width = found.values.shape[1], found.values[0, 0].size
    for first in range(0, len(found.frames), CHUNK):
        rows = found.values[first : first + CHUNK].astype(np.float32).reshape(-1, width)
        yield found.frames[first : first + CHUNK].repeat(people), rows


def _estimator_of(body: Collection[str], said: Said) -> str:
    """For a table that names its points. Some of MediaPipe's may look like COCO's."""
    if said.name:
        return said.name.partition("-")[0]
    return "openpose" if "body/neck" in body else "coco" if {*body} == {*COCO} else "mediapipe"


def _names_of(layout: Layout) -> list[str]:
    """In the order of .pose files. OpenPose's 18 points gain the rest of its 25, as missing."""
    names, usual = set(layout.names) - {""}, HOLISTIC[:33]
    if "body/neck" in names:
        usual = OPENPOSE[:25]
        names.update(usual)

    def place(name: str) -> tuple[str, int]:
        part, _, point = name.partition("/")
        return part, int(point) if point.isdecimal() else (*usual, *OPENPOSE).index(name)

    return sorted(names, key=place)  # the parts' usual order is that of the alphabet
