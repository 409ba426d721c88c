"""What a reviewer has decided, and what that makes of the spans that a detector found.

A decision is about a stretch of time and a place in the picture of a video, which is known by its
content. So it holds for any detector, any thresholds and any name of the file.
"""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from math import inf
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from signdet.core.timeline import Stretch, subtract, total
from signdet.formats.crop import SAME_PERSON, iou
from signdet.inference.prediction import Row, Span
from signdet.system.files import fingerprint
from signdet.system.outputs import Origin, open_database

DECISIONS = "decisions.sqlite"
# AUTOINCREMENT never gives a number twice, so that one tab cannot undo the decision of another.
_TABLE = """
CREATE TABLE IF NOT EXISTS decisions (number INTEGER PRIMARY KEY AUTOINCREMENT, video, decision);
CREATE INDEX IF NOT EXISTS by_video ON decisions (video);
"""
KEPT, MOVED, ADDED, REJECTED = "kept", "moved", "added", "rejected"
PAUSE = "pause"  # no signing and no span: what a move has cut off, or the rest of a checked video
_SHORTEST_REST = 1.0  # seconds


class Mark(NamedTuple):
    start: float
    end: float
    verdict: str

    @property
    def is_signing(self) -> bool:
        return self.verdict in (KEPT, MOVED, ADDED)


class Decision(NamedTuple):
    number: int  # a later decision has a higher one, and overrules earlier ones where they overlap
    action: str
    box: Sequence[int] | None  # around the person
    alone_in: str | None  # the crop, or "" for the whole picture; None among several people
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Decisions:
    """The decisions in a folder of predictions. Each is on disk when `add` returns."""

    folder: Path

    def by_video(self, only: str = "*") -> dict[str, list[Decision]]:
        found = defaultdict(list)
        with self._open() as database:
            query = "SELECT * FROM decisions WHERE video GLOB ? ORDER BY number"
            for number, video, text in database.execute(query, [only]):
                action, box, alone_in, marks = json.loads(text)
                marks = [Mark(*mark) for mark in marks]
                found[video].append(Decision(number, action, box, alone_in, marks))
        return found

    def add(self, lane: "Lane", action: str, marks: Sequence[Mark]) -> int:
        row = lane.video, json.dumps([action, lane.box, lane.alone_in, marks])
        with self._open(create=True) as database:
            return database.execute("INSERT INTO decisions VALUES (NULL, ?, ?)", row).lastrowid or 0

    def remove(self, lane: "Lane", number: int) -> None:
        with self._open() as database:
            query = "DELETE FROM decisions WHERE number = ? AND video = ?"
            database.execute(query, [number, lane.video])

    def version(self) -> tuple[int, int]:
        """Changes with the decisions."""
        with self._open() as database:
            count, last = database.execute("SELECT count(), max(number) FROM decisions").fetchone()
        return count, last

    def _open(self, create: bool = False) -> AbstractContextManager[Connection]:
        remedy = "Restore it from a backup. To go on without its decisions, move it away."
        return open_database(self.folder / DECISIONS, _TABLE, create, remedy)


def video_key(row: Row, origin: Origin) -> str:
    """At another --fps, the same time would be other frames."""
    return fingerprint([origin.digest, row.options.get("fps")], 32)


@dataclass(frozen=True)
class Lane:
    """One person in one input, with the decisions about them."""

    row: Row
    origin: Origin
    person: str
    of_video: Sequence[Decision]  # those about anybody in it

    @cached_property
    def video(self) -> str:
        return video_key(self.row, self.origin)

    @property
    def box(self) -> Sequence[int] | None:
        return self.row.boxes[self.person]

    @property
    def alone_in(self) -> str | None:
        return str(self.row.options.get("crop", "")) if len(self.row.boxes) == 1 else None

    @cached_property
    def decisions(self) -> list[Decision]:
        return [decision for decision in self.of_video if self._is_meant_by(decision)]

    def _is_meant_by(self, decision: Decision) -> bool:
        """A decision is about whoever is where its box is, whatever their number is now."""
        if self.alone_in is not None and decision.alone_in == self.alone_in:
            return True
        boxes = self.row.boxes.items()
        overlap, person = max((iou(decision.box, box), name) for name, box in boxes)
        return person == self.person and overlap >= SAME_PERSON

    @cached_property
    def marks(self) -> list[Mark]:
        """The time that was checked: sorted, disjoint, and each part with its latest verdict."""
        marks: list[Mark] = []
        for new in (mark for decision in self.decisions for mark in decision.marks):
            place = _overlapping(marks, new.start, new.end)
            covered = marks[place]
            before = [old._replace(end=new.start) for old in covered[:1] if old.start < new.start]
            after = [old._replace(start=new.end) for old in covered[-1:] if old.end > new.end]
            marks[place] = [*before, new, *after]
        return marks

    @cached_property
    def spans(self) -> list[Span]:
        """The reviewer's spans, rejected ones too, and the detector's where nobody has checked."""
        found = [span for span in self.row.found if span.person == self.person]
        cores = [Mark(*span.core, "") for span in found]
        spans = [part for span in found for part in self._unchecked_parts(span)]
        for start, end, verdict in (mark for mark in self.marks if mark.verdict != PAUSE):
            nearest = max(
                found[_overlapping(cores, start, end)],
                key=lambda span: min(end, span.core[1]) - max(start, span.core[0]),
                default=Span(self.person, 0, 0, None, self.box if self.person else None),
            )
            spans.append(self._resized(nearest, (start, end))._replace(decision=verdict))
        return sorted(spans, key=lambda span: span.core)

    def _unchecked_parts(self, span: Span) -> list[Span]:
        """A span that only pokes out of a decision is the same one, found by another detector."""
        checked = self.marks[_overlapping(self.marks, *span.core)]
        if not checked:
            return [span]
        parts = subtract([span.core], (mark[:2] for mark in checked))
        shortest = min(_SHORTEST_REST, total([span.core]) / 2)
        return [self._resized(span, part) for part in parts if total([part]) > shortest]

    def _resized(self, span: Span, core: Stretch) -> Span:
        if core == span.core:
            return span
        start = round(max(core[0] - self.row.padding, 0.0), 3)
        end = round(min(core[1] + self.row.padding, self.last_time), 3)
        return span._replace(start=start, end=end, core=core)

    @property
    def last_time(self) -> float:
        return int(self.row.seconds * 1000 + 1e-6) / 1000  # rounding up would pass the input's end

    def unchecked(self) -> list[Stretch]:
        return subtract([(0.0, inf)], (mark[:2] for mark in self.marks))


def lanes_of(row: Row, origin: Origin, decisions: Sequence[Decision]) -> list[Lane]:
    return [Lane(row, origin, person, decisions) for person in row.boxes]


def _overlapping(marks: Sequence[Mark], start: float, end: float) -> slice:
    """Among sorted and disjoint marks."""
    first = bisect_right(marks, start, key=lambda mark: mark.end)
    return slice(first, bisect_left(marks, end, first, key=lambda mark: mark.start))
