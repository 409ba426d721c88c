"""Cutting one person out of a video of several, since MediaPipe estimates only one at a time.

A video is searched for people about twice a second. Those frames are called samples here, and are
numbered from 0.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from signdet.formats.crop import Box
from signdet.poses.holistic import Estimator, Head
from signdet.poses.tracking import SAME_SIZE

SAMPLES_A_SECOND = 2
PERSON_WIDTH = 2.5  # in face sizes, with the upper arms
# From the middle of a face, in face sizes: the space that a signer's arms can reach.
_ASIDE, _ABOVE, _BELOW = 3.5, 2.0, 5.5
_HAIR = 1.2  # the same for the top of the head
_NOISE = 8  # of 255; compression leaves this much variation in an area of one colour
_SEAM = 0.6  # of the width; the body hides more than the rest of a line that runs behind it


class Detection(NamedTuple):
    """The middle and the width of a face, and how far down its person is shown, in pixels."""

    x: float
    y: float
    size: float
    bottom: float

    @classmethod
    def of(cls, head: Head, picture: np.ndarray) -> "Detection":
        """A call's tile or an inset ends in a straight seam across the body.

        MediaPipe would take whatever is below that seam for the hips and the resting hands.
        """
        x, y, size = head
        top, bottom = int(y + 0.4 * size), min(len(picture), int(y + _BELOW * size))
        columns = slice(max(0, int(x - 2 * size)), int(x + 2 * size), max(1, int(size / 32)))
        strip = picture[top:bottom, columns].astype(np.int16)
        if not strip.size:
            return cls(*head, bottom)
        steps = np.abs(strip[2:] - strip[:-2]).max(axis=2)
        sharp = steps[3:-3] > 2 * np.maximum(steps[:-6], steps[6:]) + 4
        seams = np.flatnonzero(sharp.sum(axis=1) > _SEAM * strip.shape[1])
        # Dark clothes hide the seam to a black bar, but from there on all rows are of one colour.
        filled = np.flatnonzero(np.ptp(strip, axis=1).max(axis=1) > _NOISE)
        ends = [*(seams[:1] + 4), *(filled[-1:] + 1), bottom - top]
        return cls(*head, top + int(min(ends)))

    def distance(self, point: Sequence[float] | np.ndarray) -> float:
        return math.dist(self[:2], point[:2])

    def overlaps(self, other: "Detection") -> bool:
        return self.distance(other) < PERSON_WIDTH * min(self.size, other.size)


def box_of(person: Detection, others: Iterable[Detection], size: tuple[int, int]) -> Box:
    """The space that a person's arms can reach, in a picture of this width and height.

    It ends halfway to a neighbour, and at the head of somebody below.
    """
    x, y, face, bottom = person
    left, right = max(0, x - _ASIDE * face), min(size[0], x + _ASIDE * face)
    top = max(0, y - _ABOVE * face)
    for other in others:
        across, down = other.x - x, other.y - y
        if abs(across) >= abs(down):
            if across > 0:
                right = min(right, x + across / 2)
            else:
                left = max(left, x + across / 2)
        elif down > 0 and bottom > other.y - other.size / 2:  # no seam lies between them
            bottom = max(y + down / 2, other.y - _HAIR * other.size)
        elif down < 0:
            top = max(top, y + down / 2, y - _HAIR * face)
    return int(left), int(top), math.ceil(right), math.ceil(bottom)


def slices(box: Box) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])


def _around(boxes: Iterable[Box]) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)


Trajectory = dict[int, Detection]  # where one person is, by sample
LONGEST_GAP = 5 * SAMPLES_A_SECOND  # samples for which a person is assumed to stay where they were
_SMOOTHING = 3  # a place is the median of this many detections before and after


def trajectories(tracks: Sequence[np.ndarray], length: int) -> list[Trajectory]:
    """Each person's place in every sample, smoothed and with short gaps filled.

    A track has a row for each detection, which starts with the number of its sample.
    """
    guesses = [
        (gap, number, sample, place)
        for number, track in enumerate(tracks)
        for sample, gap, place in _smoothed(track[:, 0].astype(int), track[:, 1:], length)
    ]
    # After a cut or a new layout, a place belongs to the person who was seen there most recently.
    people: list[Trajectory] = [{} for _ in tracks]
    for gap, number, sample, place in sorted(guesses):
        if not gap or not any(place.overlaps(one[sample]) for one in people if sample in one):
            people[number][sample] = place
    return [dict(sorted(one.items())) for one in people]


def _smoothed(
    samples: np.ndarray, places: np.ndarray, length: int
) -> Iterator[tuple[int, int, Detection]]:
    """For each sample near a detection: its number, its distance to that detection, and a place."""
    held, midpoints = None, (samples[:-1] + samples[1:]) / 2
    first, stop = max(0, samples[0] - LONGEST_GAP), min(length, samples[-1] + LONGEST_GAP + 1)
    for sample in range(first, stop):
        nearest = int(midpoints.searchsorted(sample))
        if (gap := abs(int(samples[nearest]) - sample)) <= LONGEST_GAP:
            near = places[max(0, nearest - _SMOOTHING) : nearest + _SMOOTHING + 1]
            place = Detection(*np.median(near, axis=0).tolist())
            if held is None or math.dist(held, place) > held.size / 2:
                held = place
            yield sample, gap, held


class _View(NamedTuple):
    """What is shown of one sample."""

    person: Detection
    others: list[Detection]
    box: Box
    hidden: list[Box]  # smaller people, who may be inside the box like an interpreter in a corner


@dataclass(frozen=True)
class Framing:
    """Shows MediaPipe one person's part of each picture, with all else blacked out."""

    views: Mapping[int, _View]
    crops: Mapping[int, Box]  # the part of each sample that MediaPipe gets
    step: int  # frames from one sample to the next

    @classmethod
    def of(
        cls, own: Trajectory, people: Sequence[Trajectory], size: tuple[int, int], step: int
    ) -> "Framing":
        views, shot_of, shot, previous = {}, {}, 0, None
        for sample, person in own.items():
            others = [one[sample] for one in people if one is not own and sample in one]
            smaller = [other for other in others if other.size < SAME_SIZE * person.size]
            box = box_of(person, (other for other in others if other not in smaller), size)
            hidden = [box_of(other, [person], size) for other in smaller]
            views[sample] = _View(person, others, box, hidden)
            shot += previous is not None and not person.overlaps(previous)
            shot_of[sample], previous = shot, person
        # The crop changes only at a cut, since MediaPipe follows a person from picture to picture.
        crops: dict[int, Box] = {}
        for _, group in groupby(own, key=shot_of.__getitem__):
            samples = list(group)
            crops |= dict.fromkeys(samples, _around(views[sample].box for sample in samples))
        return cls(views, crops, step)

    @property
    def box(self) -> Box:
        return _around(self.crops.values())

    def shows(self, frame: int) -> bool:
        return frame // self.step in self.views

    def estimate(self, estimator: Estimator, frame: int, picture: np.ndarray) -> np.ndarray:
        """The person's points, in the pixels of the whole picture."""
        nobody, sample = np.zeros((len(estimator.layout), 3), np.float32), frame // self.step
        if not self.shows(frame):
            return nobody
        (person, others, box, hidden), crop = self.views[sample], self.crops[sample]
        shown = np.zeros_like(picture)
        shown[slices(box)] = picture[slices(box)]
        for other in hidden:
            shown[slices(other)] = 0
        points = estimator(shown[slices(crop)])
        points[points.any(axis=1), :2] += crop[:2]
        # Around something that only looks like a face, MediaPipe finds a neighbour or a phantom.
        nose = points[0]
        reach = min([PERSON_WIDTH * person.size, *(other.distance(nose) for other in others)])
        return points if person.distance(nose) < reach else nobody
