"""Choosing who is meant: the only person of a recording, or everybody in it.

The rule needs no trained detector, so every command and every model gives the same answer.
"""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import check_length
from signdet.formats.crop import SAME_PERSON, Box, PersonBox, iou
from signdet.poses.base import VISIBLE, Poses, PoseSource
from signdet.poses.detection import PointStore
from signdet.poses.skeleton import SHOULDERS
from signdet.poses.tracking import Detections, Persistence, Track, find_tracks

log = logging.getLogger(__name__)

SAME_SIZE = 0.6  # of the largest person's size; anybody smaller is in the background
STAYING = Persistence(0.25, 40)  # for a second person of the same size
MOVING = Persistence(0.25, 8)  # for the hands of a smaller person

SAME_SIZE_REFUSAL = "shows several people of about the same size"
MOVING_REFUSAL = "shows several people, and a smaller one moves their hands as an interpreter would"
CROP = "Give a crop that holds one of them, with --crop or in a column 'crop' of recordings.csv"
CROP_OR_ALL = f"{CROP}, or predict for each with --people all"


def require_one_person(
    origin: object, detections: Detections, others: Iterable[Poses], remedy: str = CROP_OR_ALL
) -> None:
    """Refuse a recording unless it is clear that its most prominent person is meant.

    `others` has the poses of everybody else. They are not read if the sizes alone refuse it.
    """
    if STAYING.is_reached(_shared_frames(detections), detections.length, detections.rate):
        raise SigndetError(f"{origin}: {SAME_SIZE_REFUSAL}. {remedy}.")
    onlookers = 0
    for poses in filter(Poses.shows_anybody, others):
        if MOVING.is_reached(_frames_of_moving_hands(poses), poses.length, poses.fps):
            raise SigndetError(f"{origin}: {MOVING_REFUSAL}. {remedy}.")
        onlookers += 1
    if onlookers:
        message = "%s: using the largest of %d people, since the others keep their hands still."
        log.warning(message, origin, onlookers + 1)


def _shared_frames(detections: Detections) -> np.ndarray:
    """The frames in which the two largest people are of about the same size."""
    order = np.lexsort((-detections.places[:, 2], detections.frames))
    frames, widths = detections.frames[order], detections.places[order, 2]
    _, largest, counts = np.unique(frames, return_index=True, return_counts=True)
    largest = largest[counts > 1]
    return frames[largest[widths[largest + 1] > SAME_SIZE * widths[largest]]]


WRISTS_AND_FINGERS = (
    *("body/left_wrist", "body/right_wrist", "body/left_index", "body/right_index"),
    *("left_hand/8", "right_hand/8"),  # the tips of the index fingers
)
_HAND_STEP, _HAND_SECONDS = 0.1, 0.5  # a hand moves if it goes so many shoulder widths in so long


def hands_moved(before: np.ndarray, after: np.ndarray, width: float) -> np.ndarray:
    """Whether a hand moved in relation to the shoulders, for one pair of frames or for many.

    A frame has the two shoulders, and then any points of the hands.
    """
    steps = after - before
    steps = steps[..., 2:, :] - steps[..., :2, :].mean(axis=-2, keepdims=True)
    return np.any(np.linalg.norm(steps, axis=-1) > _HAND_STEP * width, axis=-1)


def _frames_of_moving_hands(poses: Poses) -> np.ndarray:
    hands = [name for name in WRISTS_AND_FINGERS if name in poses.names]
    if not hands:  # then nothing says that this person does not sign
        return np.arange(poses.length)
    points = replace(poses, min_visibility=VISIBLE).points([*SHOULDERS, *hands])
    lag = max(1, round(_HAND_SECONDS * poses.fps))
    width = float(np.nanmedian(poses.widths()))
    return np.flatnonzero(hands_moved(points[:-lag], points[lag:], width))


def frame_step(origin: object, numbers: np.ndarray) -> int:
    """3 if only every third frame was estimated, as these rising frame numbers show."""
    steps = np.diff(numbers)
    if len(steps) < 2:
        return 1
    step = int(np.gcd.reduce(steps))
    if np.mean(steps == step) <= 0.5:
        raise SigndetError(
            f"{origin}: most of its frame numbers skip, and unevenly, so movement cannot be "
            "measured. Estimate poses in every frame, or in even steps, as with --frame_step."
        )
    return step


class ListedPeople:
    """The people in a pose file whose shoulders are inside `box`, or all of them.

    With a `step` of 3, only every third frame has poses, and their rate is a third of `fps`.
    `traits` are further fields of each person's `Poses`.
    """

    def __init__(
        self, store: PointStore, fps: float, box: Box | None, step: int = 1, **traits: Any
    ) -> None:
        check_length(store.origin, store.length, fps)
        self._store, self._fps, self._length = store, fps / step, math.ceil(store.length / step)
        self._frames = np.array(store.frames, dtype=np.int32) // step
        self._traits = traits
        self._detections: Detections | None = None
        # The rows of a track count among these detections of the store.
        self._numbers = np.arange(len(self._frames))
        self._tracks = [Track(self._numbers, np.zeros_like(self._numbers))]
        if box is not None or len(np.unique(self._frames)) < len(self._frames):
            self._track(box)

    def most_prominent(self) -> Poses:
        return self._poses(self._tracks[0])

    def only_person(self, remedy: str = CROP_OR_ALL) -> Poses:
        if self._detections is not None:
            others = map(self._poses, self._tracks[1:])
            require_one_person(self._store.origin, self._detections, others, remedy)
        return self.most_prominent()

    def everybody(self) -> list[Poses]:
        if len(self._tracks) > 1:
            return [self._poses(track) for track in self._tracks]
        return [self.only_person(CROP)]  # refuses if somebody else could not be followed

    def _track(self, box: Box | None) -> None:
        places = self._store.places()
        x, y, width, confidence = places.T
        usable = ~np.isnan(x)
        if box is not None:
            usable &= (box[0] <= x) & (x < box[2]) & (box[1] <= y) & (y < box[3])
            if not usable.any():
                raise SigndetError(
                    f"{self._store.origin}: nobody is inside the crop. Correct the crop."
                )
        order = np.lexsort((x, -width * confidence, self._frames))
        self._numbers = own = order[usable[order]]
        prominence = (width * confidence)[own]
        found = Detections(self._frames[own], places[own, :3], prominence, self._length, self._fps)
        self._tracks = find_tracks(found) or [Track(own, own)]
        # A signer who turns looks narrow, but has not become as small as an onlooker.
        sizes, signer = found.places.copy(), self._tracks[0].rows
        if len(signer):
            sizes[signer, 2] = np.maximum(sizes[signer, 2], np.median(sizes[signer, 2]))
        self._detections = replace(found, places=sizes)

    def _poses(self, track: Track) -> Poses:
        own = self._numbers[track.rows]
        numbers = np.full(self._length, -1, dtype=np.int32)
        numbers[self._frames[own]] = own
        # A jump from one tracklet to the next is no movement, so that frame is left empty.
        numbers[self._frames[own[1:][np.diff(track.tracklets) != 0]]] = -1

        def read(first: int, stop: int, columns: Sequence[int]) -> np.ndarray:
            return self._store.load(numbers[first:stop]).take(columns, axis=1)

        origin, names = self._store.origin, self._store.names
        return Poses(origin, names, self._fps, self._length, read, **self._traits)


@runtime_checkable
class Source(PoseSource, Protocol):
    """A pose source that can tell people apart."""

    def everybody(self) -> list[Poses]: ...


_PARTS = ("body/", "left_hand/", "right_hand/")
_MARGINS = (-0.2, -0.5, 0.2, 0.2)  # around the points, in shoulder widths; the head needs more


class Person:
    """Poses that have been read already, as a pose source."""

    path: Path | None = None

    def __init__(self, poses: Poses) -> None:
        self._poses = poses
        self.widths = poses.widths()

    def open(self) -> Poses:
        return self._poses

    @property
    def is_there(self) -> bool:
        return bool(np.any(self.widths > 0))

    def box(self) -> Box:
        """Around all places where the body and the hands have been, apart from a few outliers."""
        poses = replace(self._poses, min_visibility=VISIBLE)
        chunks = poses.chunks([name for name in poses.names if name.startswith(_PARTS)])
        by_point = (chunk.swapaxes(0, 1).copy() for chunk in chunks)  # ten times as quick to reduce
        corners = np.vstack([np.c_[np.fmin.reduce(own), np.fmax.reduce(own)] for own in by_point])
        low, high = np.nanpercentile(corners, [1, 99], axis=0)
        box = np.r_[low[:2], high[2:]] + np.nanmedian(self.widths) * np.array(_MARGINS)
        within = poses.within or (0, 0, math.inf, math.inf)
        left, top, right, bottom = box.clip(within[:2] * 2, within[2:] * 2).round().astype(int)
        return int(left), int(top), int(right), int(bottom)


def people_in(source: Source) -> list[Person]:
    """Everybody who is present for a while. The list is empty if nobody is."""
    return [person for person in map(Person, source.everybody()) if person.is_there]


def person_at(source: Source, box: PersonBox) -> Poses:
    """The person to whom `--people all` gives this box, or nearly."""

    def overlap(person: Person) -> float:
        left, top, right, bottom = person.box()
        return iou((left, top, right - left, bottom - top), (box.x, box.y, box.width, box.height))

    nearest = max(people_in(source), key=overlap, default=None)
    if nearest is None or overlap(nearest) < SAME_PERSON:
        raise SigndetError(
            f"{source.path}: has no person with the crop's box. Give one that --people all prints."
        )
    return nearest.open()
