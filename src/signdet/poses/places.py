"""Which part of a shared picture belongs to whom, judged by where their faces are."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from signdet.formats.crop import Box
from signdet.poses.face_search import Face
from signdet.poses.second_person import AS_LARGE

# From the middle of a face, in face sizes: the space that a signer's arms can reach.
_ASIDE, _ABOVE, _BELOW = 3.5, 2.0, 5.5
_HEAD = 1.2  # the same for the top of the head, with some room
_PLAIN = 8  # of 255; compression leaves so much noise in one colour
_SEAM = 0.6  # of a line across the body; a line behind the person is mostly hidden by them


class Spot(NamedTuple):
    """A face, and how far down its person is shown."""

    x: float
    y: float
    size: float
    bottom: float

    @classmethod
    def of(cls, face: Face, picture: np.ndarray) -> "Spot":
        """A call's tile or an inset ends in a straight seam across the body.

        If MediaPipe saw what is below, it would take that for the hips and the resting hands.
        """
        x, y, size = face
        top, bottom = int(y + 0.4 * size), min(len(picture), int(y + _BELOW * size))
        strip = picture[top:bottom, max(0, int(x - 2 * size)) : int(x + 2 * size)].astype(np.int16)
        steps = np.abs(strip[2:] - strip[:-2]).max(axis=2)
        sharp = steps[3:-3] > 2 * np.maximum(steps[:-6], steps[6:]) + 4
        seams = np.flatnonzero(sharp.sum(axis=1) > _SEAM * strip.shape[1])
        # Dark clothes hide the seam to a black bar, but from there on all rows are of one colour.
        filled = np.flatnonzero(np.ptp(strip, axis=1).max(axis=1) > _PLAIN)
        ends = [*(seams[:1] + 4), *(filled[-1:] + 1), bottom - top]
        return cls(*face, top + int(min(ends)))


@dataclass(frozen=True)
class Place:
    """One person's box, and the smaller people inside it, such as an interpreter in a corner."""

    box: Box
    hidden: tuple[Box, ...]

    @classmethod
    def of(cls, face: Spot, others: Sequence[Spot], size: tuple[int, int]) -> "Place":
        smaller = [other for other in others if other.size < AS_LARGE * face.size]
        hidden = (_box(one, [face], size) for one in smaller)
        return cls(_box(face, [one for one in others if one not in smaller], size), tuple(hidden))

    def show(self, picture: np.ndarray, crop: Box) -> np.ndarray:
        """A crop of the picture that is black wherever it is not this person's."""
        own = np.zeros_like(picture)
        own[_slices(self.box)] = picture[_slices(self.box)]
        for box in self.hidden:
            own[_slices(box)] = 0
        return own[_slices(crop)]


def around(boxes: Iterable[Box]) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)


def _box(face: Spot, neighbours: Sequence[Spot], size: tuple[int, int]) -> Box:
    """It ends halfway to a face beside it, and at the head of one below."""
    x, y, width, bottom = face
    left, right = max(0, x - _ASIDE * width), min(size[0], x + _ASIDE * width)
    top = max(0, y - _ABOVE * width)
    for other in neighbours:
        across, down = other.x - x, other.y - y
        if abs(across) >= abs(down):
            if across > 0:
                right = min(right, x + across / 2)
            else:
                left = max(left, x + across / 2)
        elif down > 0 and bottom > other.y - other.size / 2:  # no seam has ended it before
            bottom = max(y + down / 2, other.y - _HEAD * other.size)
        elif down < 0:
            top = max(top, y + down / 2, y - _HEAD * width)
    return int(left), int(top), math.ceil(right), math.ceil(bottom)


def _slices(box: Box) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])
