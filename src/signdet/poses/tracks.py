"""From sightings in single frames to tracks, and from tracks to people.

A sighting's place is its x and y, and the width of the person's shoulders.
"""

import math
from collections import Counter, defaultdict
from itertools import combinations, groupby

import numpy as np

from signdet.poses.second_person import STAYS

_REACH = 0.75  # in shoulder widths: how far from their last place a person is looked for
_RETURN = 1.5  # the same for a person whose track was lost
_TOGETHER = 0.05  # seen together in more than this share of frames, two tracks are two people
_SHORTEST_VISIT = 2.0  # seconds


def link(frames: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, dict[int, set[int]]]:
    """A track for each sighting, by nearness, and for each track those that are seen beside it."""
    last: dict[int, tuple[float, float, float]] = {}
    tracks = np.empty(len(frames), dtype=np.int64)
    together: Counter[tuple[int, int]] = Counter()
    for _, group in groupby(range(len(frames)), key=frames.__getitem__):
        seen = {index: places[index, :3].tolist() for index in group}
        pairs = sorted(
            (distance, index, track)
            for index, (x, y, width) in seen.items()
            for track, place in last.items()
            if (distance := math.dist((x, y), place[:2])) <= _REACH * max(width, place[2])
        )
        linked: dict[int, int] = {}
        for _, index, track in pairs:
            if index not in linked and track not in linked.values():
                linked[index] = track
        for index, (x, y, width) in seen.items():
            tracks[index] = track = linked.setdefault(index, index)
            before = last.pop(track, (x, y, width))
            last[track] = (x, y, width or before[2])
        together.update(combinations(sorted(linked.values()), 2))
        while len(last) > 32:  # forget those not seen for longest, to stay linear in crowds
            del last[next(iter(last))]
    sizes, seen_beside = np.bincount(tracks), defaultdict(set)
    for (one, other), count in together.items():
        if count > _TOGETHER * min(sizes[one], sizes[other]):
            seen_beside[one].add(other)
            seen_beside[other].add(one)
    return tracks, seen_beside


def people_among(
    frames: np.ndarray, places: np.ndarray, length: int, rate: float
) -> list[np.ndarray]:
    """The sightings of each person who stays, in order and one for each frame at most.

    `frames` is sorted. There are `length` frames in all, `rate` in a second.
    """
    tracks, seen_beside = link(frames, places)
    sizes = np.bincount(tracks)
    people: list[tuple[np.ndarray, set[int]]] = []  # the usual place of each, and their tracks
    for track in sorted(np.flatnonzero(sizes).tolist(), key=lambda track: -sizes[track]):
        place = np.median(places[tracks == track, :3], axis=0)
        for usual, own in people:
            near = math.dist(place[:2], usual[:2]) <= _RETURN * min(place[2], usual[2])
            if near and own.isdisjoint(seen_beside[track]):
                own.add(track)
                break
        else:
            people.append((place, {track}))
    sightings = (np.flatnonzero(np.isin(tracks, list(own))) for _, own in people)
    single = (own[np.unique(frames[own], return_index=True)[1]] for own in sightings)
    return [own for own in single if len(own) > shortest_visit(length, rate)]


def shortest_visit(length: int, rate: float) -> float:
    """Somebody who is in no more of the `length` frames than this is only passing."""
    return min(_SHORTEST_VISIT * rate, STAYS * length)
