"""A recording and its labels. Time is in seconds."""

import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, TypeVar

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.text import hours_text, percent
from signdet.core.timeline import Stretch, frames_in, subtract, total, union

log = logging.getLogger(__name__)


Name = TypeVar("Name", bound=Hashable)
Region = tuple[int, int, int, int]  # left, top, right and bottom, in pixels


@dataclass(frozen=True)
class Footage:
    content: str  # a hash of the poses or the pictures
    region: Region | None = None  # None is the whole picture
    shared: bool = False  # a video of several people, whom only their own poses tell apart
    person: bool = False  # the region is one person's box, inside which another may be


def same_place(first: Footage, second: Footage) -> bool:
    """Two crops show different people unless most of the smaller lies inside the larger.

    Two people's boxes must share most of the larger, since an inset may lie inside a presenter's.
    """
    one, other = first.region, second.region
    if one is None or other is None:
        return True
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (one, other)]
    area = max(areas) if first.person and second.person else min(areas)
    return width > 0 and height > 0 and width * height > area / 2


def same_footage(shown: Mapping[Name, Iterable[Footage]]) -> dict[Name, Name]:
    """For each recording, the first one that shows the same footage. That is usually itself.

    A shared video links no recordings, since each of them stands for another person in it.
    """
    return first_of_group(list(shown), _matches(shown))


def _matches(shown: Mapping[Name, Iterable[Footage]]) -> Iterator[tuple[Name, Name]]:
    crops: dict[str, dict[Footage, Name]] = defaultdict(dict)
    for name, own in shown.items():
        for footage in own:
            if not footage.shared:
                yield name, crops[footage.content].setdefault(footage, name)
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


CLASSES = ("signing", "speaking", "other")
LABELS = (*CLASSES, "unlabelled")
SIGNING, SPEAKING, OTHER, UNLABELLED = 0, 1, 2, -1
_CODES = dict(zip(LABELS, (SIGNING, SPEAKING, OTHER, UNLABELLED), strict=True))
ROUNDING = 0.1  # a span may end this long after its recording


@dataclass(frozen=True, order=True)
class Span:
    start: float
    end: float
    label: str


@dataclass(frozen=True)
class LeftOut:
    """A recording that takes no part in a run, and why."""

    recording: str
    reason: str
    seconds: float | None = None  # unknown where the file was never read


@dataclass(frozen=True)
class Recording:
    """One person's recording. Its spans are sorted and disjoint; time between them is `other`."""

    id: str
    signer: str | None
    duration: float
    spans: tuple[Span, ...]
    partition: str | None = None  # in the corpus's published split
    source: str | None = None  # a hash of the file that it was read from, and of how it was read
    reading: dict[str, Any] = field(default_factory=dict, hash=False)  # the values in that hash
    footage: tuple[Footage, ...] = ()
    nobody: tuple[Stretch, ...] = ()  # the time in which nobody is in the picture
    columns: dict[str, str] = field(default_factory=dict, hash=False)  # the user's own, as `kind`

    @property
    def shows(self) -> tuple[Footage, ...]:
        """The footage that the leak check knows it by. A generated one has only its source."""
        return self.footage if self.source is None else (*self.footage, Footage(self.source))

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Edges from 0 to the duration, and the label code from each edge on."""
        edges, codes = [0.0], []
        for span in self.spans:
            edges += [span.start, span.end]
            codes += [OTHER, _CODES[span.label]]
        return np.array([*edges, self.duration]), np.array([*codes, OTHER, UNLABELLED], np.int8)

    def labels_at(self, times: np.ndarray) -> np.ndarray:
        edges, codes = self._steps
        # A time that falls on an edge belongs to the later span, as in `frames_in`.
        return codes[edges.searchsorted(times + 1e-9, side="right") - 1]

    def frame_labels(self, fps: float, first: int, stop: int) -> np.ndarray:
        """The label code at the middle of each frame."""
        edges, codes = self._steps
        middles = np.arange(first + 0.5, stop) / fps + 1e-9  # as in `labels_at`, which is slower
        return codes.repeat(np.diff(middles.searchsorted(edges), append=len(middles)))

    def class_seconds(self, start: float = 0.0, end: float = math.inf) -> np.ndarray:
        """How long each of `CLASSES` lasts between two times."""
        edges, codes = self._steps
        lengths = np.diff(np.clip(edges, start, end))
        return np.bincount(codes[:-1] + 1, weights=lengths, minlength=4)[1:]

    def labelled(self) -> list[Stretch]:
        return labelled_stretches(self.spans, self.duration)

    def unmixed_segments(self, fps: float, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and classes of the back-to-back segments whose frames share one class."""
        count = frames_in(0, self.duration, fps)[1] // length
        labels = self.frame_labels(fps, 0, count * length).reshape(count, length)
        unmixed = (labels == labels[:, :1]).all(axis=1) & (labels[:, 0] != UNLABELLED)
        return np.flatnonzero(unmixed), labels[unmixed, 0]


def labelled_stretches(spans: Iterable[Span], duration: float) -> list[Stretch]:
    return subtract([(0.0, duration)], stretches_of(spans, "unlabelled"))


def stretches_of(spans: Iterable[Span], label: str) -> list[Stretch]:
    return union((span.start, span.end) for span in spans if span.label == label)


def flatten(spans: Sequence[Span]) -> tuple[Span, ...]:
    """Disjoint spans. Where labels overlap, unlabelled wins, then signing, then speaking."""
    taken: list[Stretch] = []
    flat = []
    for label in ("unlabelled", *CLASSES):
        stretches = stretches_of(spans, label)
        flat += [Span(start, end, label) for start, end in subtract(stretches, taken)]
        taken += stretches
    return tuple(sorted(flat))


def fit_spans(spans: Sequence[Span], duration: float, origin: str) -> tuple[Span, ...]:
    """Disjoint spans within the recording. Refuses any that pass its end by more than rounding."""
    ends = [span.end for span in spans if math.isfinite(span.end)]
    starts = [span.start for span in spans if span.label != "unlabelled"]
    for edge, times in (("ends", ends), ("starts", starts)):
        if (last := max(times, default=0.0)) > duration + ROUNDING + 1e-6:
            raise SigndetError(
                f"{origin}: a label {edge} at {last:g} s, but the recording lasts {duration:.3f} "
                "s. Check that times are in seconds, that the frame rate is right and that the "
                "labels belong to this recording."
            )
    return flatten([Span(max(s.start, 0.0), min(s.end, duration), s.label) for s in spans])


def announce_left_out(left_out: Sequence[LeftOut]) -> None:
    for reason in dict.fromkeys(item.reason for item in left_out):
        own = [item for item in left_out if item.reason == reason]
        seconds = sum(item.seconds or 0 for item in own)
        time = f" of {hours_text(seconds / 3600)} hours" if seconds else ""
        names = some(item.recording for item in own)
        log.warning("Left out %d recording(s)%s (%s): %s", len(own), time, names, reason)


def announce_nobody(recordings: Sequence[Recording]) -> None:
    shares = {r.id: total(r.nobody) / r.duration for r in recordings if r.nobody}
    if shares:
        share = sum(total(r.nobody) for r in recordings) / sum(r.duration for r in recordings)
        most = sorted(shares, key=lambda name: -shares[name])
        log.warning(
            "Nobody is found in %s %% of the time: %s",
            percent(share),
            some((f"{name} ({percent(shares[name])} %)" for name in most), 5),
        )
