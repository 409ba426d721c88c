"""Recognising the same footage by its content, whatever its path, frame rate or table."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TypeVar

Name = TypeVar("Name", bound=Hashable)
Region = tuple[int, int, int, int]  # left, top, right and bottom, in pixels


@dataclass(frozen=True)
class Footage:
    content: str  # a hash of the poses or the pictures
    region: Region | None = None  # None is the whole picture
    shared: bool = False  # a video of several people, whom only their own poses tell apart


def same_place(one: Region | None, other: Region | None) -> bool:
    """Two crops show different people unless most of the smaller lies inside the larger."""
    if one is None or other is None:
        return True
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    smaller = min((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
    return width > 0 and height > 0 and width * height > smaller / 2


def same_footage(shown: Mapping[Name, Iterable[Footage]]) -> dict[Name, Name]:
    """For each recording, the first one that shows the same footage. That is usually itself.

    A shared video links no recordings, since each of them stands for another person in it.
    """
    return first_of_group(list(shown), _matches(shown))


def _matches(shown: Mapping[Name, Iterable[Footage]]) -> Iterator[tuple[Name, Name]]:
    crops: dict[str, dict[Region | None, Name]] = defaultdict(dict)
    for name, own in shown.items():
        for footage in own:
            if not footage.shared:
                yield name, crops[footage.content].setdefault(footage.region, name)
    for first_with in crops.values():
        for one, other in combinations(first_with, 2):
            if same_place(one, other):
                yield first_with[one], first_with[other]


def first_of_group(names: list[Name], pairs: Iterable[tuple[Name, Name]]) -> dict[Name, Name]:
    """For each name, the first name of its connected component. `pairs` are the edges."""
    number = {name: index for index, name in enumerate(names)}
    ties = {(number[one], number[other]) for one, other in pairs if one != other}
    if not ties:  # the usual case, in which `audit` need not wait for scipy to load
        return dict(zip(names, names, strict=True))
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array(([True] * len(ties), tuple(zip(*ties, strict=True))), (len(names),) * 2)
    groups = connected_components(graph, directed=False)[1].tolist()
    first: dict[int, Name] = {}
    return {name: first.setdefault(group, name) for name, group in zip(names, groups, strict=True)}
