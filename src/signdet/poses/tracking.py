"""Tracking: following people from frame to frame, in videos and pose files alike.

Detections that lie close to each other from frame to frame make a tracklet, and the tracklets of
one person make a track.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from signdet.poses.detection import LONGEST_GAP, Detection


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


Trajectory = dict[int, Detection]  # where one person is, by sample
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
