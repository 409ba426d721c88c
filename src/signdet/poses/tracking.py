"""Following people from frame to frame, and deciding who is meant.

A detection is one person in one frame. Detections that lie close to each other from frame to frame
make a tracklet, and the tracklets of one person make a track. Videos and pose files share all of
this, and none of it needs a trained detector, so every command gives the same answer.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from signdet.core.errors import SigndetError
from signdet.poses.base import VISIBLE, Poses
from signdet.poses.skeleton import SHOULDERS

log = logging.getLogger(__name__)

SAME_SIZE = 0.6  # of the largest person's size; anybody smaller is in the background
SAME_SIZE_REFUSAL = "shows several people of about the same size"
MOVING_REFUSAL = "shows several people, and a smaller one moves their hands as an interpreter would"
CROP = "Give a crop that holds one of them, with --crop or in a column 'crop' of recordings.csv"
CROP_OR_ALL = f"{CROP}, or predict for each with --people all"


class Persistence(NamedTuple):
    """More than a share of some stretch of so many seconds, or of a shorter recording."""

    share: float
    seconds: float

    def is_reached(self, frames: np.ndarray, length: int, rate: float) -> bool:
        """Whether these sorted frames reach it, among `length` frames at `rate` a second."""
        window = min(length, max(1, round(self.seconds * rate)))
        counts = np.searchsorted(frames, frames + window) - np.arange(len(frames))
        return bool(np.any(counts > self.share * window))


PRESENT = Persistence(0.5, 4)  # anybody seen less is a passer-by or a false detection
STAYING = Persistence(0.25, 40)  # for a second person of the same size
MOVING = Persistence(0.25, 8)  # for the hands of a smaller person


@dataclass(frozen=True)
class Detections:
    """A row for each person in each frame, sorted by frame."""

    frames: np.ndarray
    places: np.ndarray  # x, y and the width of the shoulders
    prominence: np.ndarray
    length: int  # of the recording, in frames
    rate: float  # frames a second


class Track(NamedTuple):
    rows: np.ndarray  # of the person's detections; one for a frame at most
    tracklets: np.ndarray  # the tracklet of each row


_LINK_WITHIN = 0.75  # shoulder widths from where a tracklet was last seen
_MERGE_WITHIN = 1.5  # shoulder widths from where a person usually is
_TOGETHER = 0.05  # two tracklets that share more than this part of their frames are two people
_REMEMBERED = 32  # tracklets; forgetting older ones keeps the time linear in a crowd


def find_tracks(detections: Detections) -> list[Track]:
    """The most prominent person, and then everybody else who is present for a while.

    A tracklet joins the person at whose place it is, or else the most prominent person, who may
    have moved at a cut. It never joins somebody who is seen at the same time.
    """
    tracklets, seen_with = _link(detections)
    order = np.argsort(tracklets, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(tracklets[order])) + 1) if len(order) else []
    people: list[tuple[np.ndarray, set[int]]] = []  # the usual place of each, and their tracklets
    for rows in sorted(groups, key=lambda rows: -detections.prominence[rows].sum(dtype=float)):
        tracklet, place = int(tracklets[rows[0]]), np.median(detections.places[rows], axis=0)
        near = [person for person in people if _is_near(place, person[0])]
        free = [own for _, own in near + people[:1] if own.isdisjoint(seen_with[tracklet])]
        frames = detections.frames[rows]
        if free:
            free[0].add(tracklet)
        elif not people or PRESENT.is_reached(frames, detections.length, detections.rate):
            people.append((place, {tracklet}))
    tracks = []
    for _, own in people:
        rows = np.flatnonzero(np.isin(tracklets, list(own)))
        rows = rows[np.unique(detections.frames[rows], return_index=True)[1]]
        tracks.append(Track(rows, tracklets[rows]))
    return tracks


def _is_near(one: np.ndarray, other: np.ndarray) -> bool:
    return bool(math.dist(one[:2], other[:2]) <= _MERGE_WITHIN * min(one[2], other[2]))


def _link(detections: Detections) -> tuple[np.ndarray, dict[int, set[int]]]:
    """The tracklet of each detection, and for each tracklet those that are seen with it."""
    frames = detections.frames
    last: dict[int, tuple[float, float, float]] = {}  # the latest place of each tracklet
    tracklets = np.empty(len(frames), dtype=np.int64)
    together: Counter[tuple[int, int]] = Counter()
    for _, rows in groupby(range(len(frames)), key=frames.__getitem__):
        places = {row: detections.places[row].tolist() for row in rows}
        pairs = sorted(
            (distance, row, tracklet)
            for row, (x, y, width) in places.items()
            for tracklet, place in last.items()
            if (distance := math.dist((x, y), place[:2])) <= _LINK_WITHIN * max(width, place[2])
        )
        linked: dict[int, int] = {}
        for _, row, tracklet in pairs:
            if row not in linked and tracklet not in linked.values():
                linked[row] = tracklet
        for row, (x, y, width) in places.items():
            tracklets[row] = tracklet = linked.setdefault(row, row)
            before = last.pop(tracklet, (x, y, width))
            last[tracklet] = (x, y, width or before[2])
        together.update(combinations(sorted(linked.values()), 2))
        while len(last) > _REMEMBERED:
            del last[next(iter(last))]
    sizes, seen_with = np.bincount(tracklets), defaultdict(set)
    for (one, other), count in together.items():
        if count > _TOGETHER * min(sizes[one], sizes[other]):
            seen_with[one].add(other)
            seen_with[other].add(one)
    return tracklets, seen_with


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
    """For each pair of frames, whether a hand moved in relation to the shoulders.

    A frame has the two shoulders, and then any points of the hands.
    """
    steps = after - before
    steps = steps[:, 2:] - steps[:, :2].mean(axis=1, keepdims=True)
    return np.any(np.linalg.norm(steps, axis=-1) > _HAND_STEP * width, axis=1)


def _frames_of_moving_hands(poses: Poses) -> np.ndarray:
    hands = [name for name in WRISTS_AND_FINGERS if name in poses.names]
    if not hands:  # then nothing says that this person does not sign
        return np.arange(poses.length)
    points = replace(poses, min_visibility=VISIBLE).points([*SHOULDERS, *hands])
    lag = max(1, round(_HAND_SECONDS * poses.fps))
    width = float(np.nanmedian(poses.widths()))
    return np.flatnonzero(hands_moved(points[:-lag], points[lag:], width))
