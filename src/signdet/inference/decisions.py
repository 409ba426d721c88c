"""What a reviewer has decided, and what that makes of the spans that a detector found.

A decision is about a stretch of time and a place in the picture of a video, which is known by its
content. So it holds for any detector, any thresholds and any name of the file.
"""

import json
import logging
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from math import inf
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from signdet.core.timeline import Stretch, subtract, total
from signdet.formats.crop import SAME_PERSON, iou
from signdet.inference.inputs import has_changed
from signdet.inference.prediction import Row, Span, last_millisecond
from signdet.system.files import fingerprint
from signdet.system.outputs import Origin, open_database

log = logging.getLogger(__name__)

DECISIONS = "decisions.sqlite"
# AUTOINCREMENT never gives a number twice, so that one tab cannot undo the decision of another.
_TABLE = """
CREATE TABLE IF NOT EXISTS decisions (number INTEGER PRIMARY KEY AUTOINCREMENT, video, decision);
CREATE INDEX IF NOT EXISTS by_video ON decisions (video);
"""
KEPT, MOVED, ADDED, REJECTED = "kept", "moved", "added", "rejected"
# Neither signing nor a span: what a move has cut off, and the rest of a checked video.
PAUSE = "pause"
_SHORTEST_REST = 1.0  # seconds; see `Lane._unchecked_parts`


class Mark(NamedTuple):
    """A stretch of time that was checked."""

    start: float
    end: float
    verdict: str


class Decision(NamedTuple):
    number: int  # a later decision has a higher one, and overrules earlier ones where they overlap
    action: str
    box: Sequence[int] | None  # around the person
    alone_in: str | None  # see `Lane.alone_in`
    marks: Sequence[tuple[float, float, str]]  # the fields of each `Mark`


@dataclass(frozen=True)
class Decisions:
    """The decisions in a folder of predictions. Each is on disk when `add` returns."""

    folder: Path

    def lanes(self, inputs: Iterable[tuple[Origin, Row]]) -> list["Lane"]:
        query, lanes = "SELECT number, decision FROM decisions WHERE video = ? ORDER BY number", []
        with self._open() as database:
            for origin, row in inputs:
                # At another --fps, the same time would be other frames.
                video = fingerprint([origin.digest, row.options.get("fps")], 32)
                stored = database.execute(query, [video])
                decisions = [Decision(number, *json.loads(text)) for number, text in stored]
                lanes += [Lane(row, origin, video, person, decisions) for person in row.boxes]
        return lanes

    def add(self, lane: "Lane", action: str, marks: Sequence[Mark]) -> int:
        row = lane.video, json.dumps([action, lane.box, lane.alone_in, marks])
        with self._open(create=True) as database:
            return database.execute("INSERT INTO decisions VALUES (NULL, ?, ?)", row).lastrowid or 0

    def remove(self, lane: "Lane", number: int) -> None:
        with self._open() as database:
            query = "DELETE FROM decisions WHERE number = ? AND video = ?"
            database.execute(query, [number, lane.video])

    def version(self) -> tuple[int, int]:
        """Their count and the last number. Every change gives another pair."""
        with self._open() as database:
            count, last = database.execute("SELECT count(), max(number) FROM decisions").fetchone()
        return count, last

    def _open(self, create: bool = False) -> AbstractContextManager[Connection]:
        remedy = "Restore it from a backup. To go on without its decisions, move it away."
        return open_database(self.folder / DECISIONS, _TABLE, create, remedy)


@dataclass(frozen=True)
class Lane:
    """One person in one input, with the decisions about them."""

    row: Row
    origin: Origin
    video: str  # a hash of the input's content, which its copies share
    person: str
    video_decisions: Sequence[Decision]  # about anybody in the input

    @property
    def box(self) -> Sequence[int] | None:
        return self.row.boxes[self.person]

    @property
    def alone_in(self) -> str | None:
        """The crop that shows only this person ('' is the whole picture), or else None."""
        return str(self.row.options.get("crop", "")) if len(self.row.boxes) == 1 else None

    @cached_property
    def decisions(self) -> list[Decision]:
        return [decision for decision in self.video_decisions if self._is_meant_by(decision)]

    def _is_meant_by(self, decision: Decision) -> bool:
        """Whether this person is where the decision's box is, whatever their number is now.

        Detectors give slightly different boxes. Where people's boxes overlap, that could swap
        them, so only the very same box counts there.
        """
        if self.alone_in is not None and decision.alone_in == self.alone_in:
            return True
        overlaps = {person: iou(decision.box, box) for person, box in self.row.boxes.items()}
        near = [person for person, overlap in overlaps.items() if overlap >= SAME_PERSON]
        return near == [self.person] or overlaps[self.person] == 1

    @cached_property
    def marks(self) -> list[Mark]:
        """The time that was checked: sorted, disjoint, and each part with its latest verdict."""
        marks: list[Mark] = []
        for new in (Mark(*mark) for decision in self.decisions for mark in decision.marks):
            place = _overlapping(marks, new.start, new.end)
            covered = marks[place]
            before = [old._replace(end=new.start) for old in covered[:1] if old.start < new.start]
            after = [old._replace(start=new.end) for old in covered[-1:] if old.end > new.end]
            marks[place] = [*before, new, *after]
        return marks

    @cached_property
    def spans(self) -> list[Span]:
        """The reviewer's spans, rejected ones too, and the detector's where nobody has checked."""
        found = [span for span in self.row.spans if span.person == self.person]
        cores = [Mark(*span.core, "") for span in found]
        spans = [part for span in found for part in self._unchecked_parts(span)]
        for start, end, verdict in (mark for mark in self.marks if mark.verdict != PAUSE):
            nearest = max(  # it gives its confidence to the reviewer's span
                found[_overlapping(cores, start, end)],
                key=lambda span: min(end, span.core[1]) - max(start, span.core[0]),
                default=Span(self.person, 0, 0, None, self.box if self.person else None, (0, 0)),
            )
            spans.append(self._resized(nearest, (start, end))._replace(decision=verdict))
        return sorted(spans, key=lambda span: span.core)

    def _unchecked_parts(self, span: Span) -> list[Span]:
        """Short ones are dropped, since detectors differ a little in where a span ends."""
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
        return last_millisecond(self.row.seconds)

    def unchecked(self) -> list[Stretch]:
        return subtract([(0.0, inf)], (mark[:2] for mark in self.marks))

    @cached_property
    def can_teach(self) -> bool:
        """An empty room teaches nothing, and the labels would be wrong for other footage."""
        if not self.decisions or self.row.nobody_seconds >= self.row.seconds:
            return False
        if changed := has_changed(self.origin):
            log.warning("%s: has changed, and is left out of the corpus.", self.origin.path)
        return not changed


def _overlapping(marks: Sequence[Mark], start: float, end: float) -> slice:
    """The marks that overlap this time. They must be sorted and disjoint."""
    first = bisect_right(marks, start, key=lambda mark: mark.end)
    return slice(first, bisect_left(marks, end, first, key=lambda mark: mark.start))
