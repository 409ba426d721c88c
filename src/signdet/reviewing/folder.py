"""A folder under review: what the page shows, and what each of its keys does."""

import os
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from signdet.core.errors import SigndetError, explain
from signdet.core.timeline import Stretch, subtract
from signdet.formats.tables import Table
from signdet.formats.video import Video
from signdet.inference import tables
from signdet.inference.decisions import ADDED, KEPT, MOVED, PAUSE, REJECTED, Decisions, Lane, Mark
from signdet.inference.folder import finished_in, lanes_in
from signdet.inference.inputs import has_changed
from signdet.system.files import fingerprint, locked, printable, stamp_of

_UNDO_STEPS = 1000  # that a page gets when it opens


@dataclass(frozen=True)
class Action:
    """What a page asks for. Times are without padding."""

    lane: str
    name: Literal["keep", "reject", "move", "add", "check", "undo"]
    span: Stretch | None = None  # to keep, reject or move
    to: Stretch | None = None  # where to move it, or what to add
    number: int = 0  # of the decision to undo
    stamp: str = ""  # of the lane that is checked, as the page has it


class ReviewedFolder:
    """Other pages, servers and `predict` may change the folder at any time."""

    def __init__(self, folder: Path) -> None:
        if not (folder.is_dir() and finished_in(folder)):
            raise SigndetError(
                f"{folder}: holds no predictions. Name the folder that `signdet predict` wrote, as "
                "in: signdet predict builtin VIDEOS --out DIR"
            )
        tables.refuse_users_tables(folder, tables.NAMES)
        self._folder, self._decisions = folder, Decisions(folder)
        self._lock, self._version = Lock(), ""
        with locked(folder / tables.LOCK):
            self._refresh()
            # The last server may have been killed before it wrote these.
            tables.write_spans_and_corpus(folder, self._lanes.values())

    def state(self, known_version: str) -> dict[str, Any]:
        """All that a page shows, unless it has that already."""
        with self._lock:
            self._refresh()
            if known_version == self._version:
                return {"version": self._version}
            steps = {one.number: key for key, lane in self._lanes.items() for one in lane.decisions}
            return {
                "version": self._version,
                "folder": printable(self._folder.resolve().name),
                "lanes": list(map(_describe, self._lanes.values())),
                "failed": self._failed(),
                "history": sorted(steps.items())[-_UNDO_STEPS:],
            }

    def act(self, action: Action) -> dict[str, Any]:
        """The decision and the tables are on disk before the page hears of it."""
        with self._lock, locked(self._folder / tables.LOCK):
            self._refresh()
            lane, before, number, warning = self._lane(action.lane), self._version, None, ""
            if action.name == "undo":
                self._decisions.remove(lane, action.number)
            else:
                number = self._decisions.add(lane, action.name, _marks_for(action, lane))
            copies = (one for one in self._lanes.values() if one.video == lane.video)
            inputs = {one.row.recording: (one.origin, one.row) for one in copies}
            changed = self._decisions.lanes(inputs.values())
            self._lanes |= {_key_of(one): one for one in changed}
            self._version = self._version_on_disk()
            try:
                tables.write_spans_and_corpus(self._folder, self._lanes.values())
            except (SigndetError, OSError) as error:  # Windows locks a table that Excel has open
                warning = printable(f"The decision is saved, but a table is not. {explain(error)}")
            return {
                "before": before,
                "version": self._version,
                "number": number,
                "lanes": list(map(_describe, changed)),
                "warning": warning,
            }

    def video(self, key: str) -> Video:
        """Only the very footage that was predicted is ever served."""
        origin = self._lane(key).origin
        if trouble := _missing(origin.path):
            raise SigndetError(trouble)
        if has_changed(origin):
            raise SigndetError(
                f"{origin.path}: is damaged, or has changed since it was predicted. Put the "
                "original back, or predict again with --force."
            )
        return Video(origin.path)

    def _lane(self, key: str) -> Lane:
        if (lane := self._lanes.get(key)) is None:
            raise SigndetError("This video was predicted again meanwhile. Look at it once more.")
        return lane

    def _version_on_disk(self) -> str:
        summary = self._folder / tables.SUMMARY  # `predict` writes it at its end
        predicted = summary.exists() and stamp_of(summary.stat())
        return fingerprint([predicted, self._decisions.version()])

    def _refresh(self) -> None:
        if (version := self._version_on_disk()) != self._version:
            lanes = lanes_in(self._folder, finished_in(self._folder))
            self._lanes, self._version = {_key_of(lane): lane for lane in lanes}, version

    def _failed(self) -> list[str]:
        summary = self._folder / tables.SUMMARY
        try:
            rows = Table(summary, ["status", "error"])
            return [row["error"] for row in rows if row["status"] == "failed"]
        except SigndetError as error:
            return [printable(error)] if summary.exists() else []


def _marks_for(action: Action, lane: Lane) -> list[Mark]:
    if action.name == "check":
        if action.stamp != fingerprint(lane.spans):  # or it would keep spans that nobody has seen
            raise SigndetError("This video's spans were changed meanwhile. Look at it once more.")
        still_open = [span.core for span in lane.spans if not span.decision]
        rest = [Mark(*stretch, PAUSE) for stretch in subtract(lane.unchecked(), still_open)]
        return rest + [Mark(*core, KEPT) for core in still_open]
    if action.name == "add":
        return [Mark(*_target_of(action, lane.last_time), ADDED)]
    span = next((span for span in lane.spans if span.core == action.span), None)
    if span is None:
        raise SigndetError("This span was changed elsewhere meanwhile. Look at it once more.")
    if action.name == "move":
        verdict = ADDED if span.decision == ADDED else MOVED
        last_time = max(lane.last_time, span.core[1])  # detectors differ in a video's length
        return [Mark(*span.core, PAUSE), Mark(*_target_of(action, last_time), verdict)]
    if action.name == "reject":
        return [Mark(*span.core, REJECTED)]
    return [Mark(*span.core, span.decision if span.decision in (MOVED, ADDED) else KEPT)]


def _target_of(action: Action, last_time: float) -> Stretch:
    start, end = (round(time, 3) for time in action.to or (0, 0))
    if not 0 <= start < end <= last_time:
        raise SigndetError("A span must start before it ends, and lie within its video.")
    return start, end


def _key_of(lane: Lane) -> str:
    return fingerprint([lane.row.recording, lane.video, lane.person, lane.box])


def _describe(lane: Lane) -> dict[str, Any]:
    checks = [decision.number for decision in lane.decisions if decision.action == "check"]
    return {
        "key": _key_of(lane),
        "stamp": fingerprint(lane.spans),
        "name": printable(lane.row.recording),
        "person": lane.person.replace("-", " "),
        "kind": lane.row.kind,
        "seconds": lane.last_time,
        "box": lane.box,
        "spans": [(*span.core, span.confidence, span.decision) for span in lane.spans],
        "pauses": [(a, min(b, lane.last_time)) for a, b, verdict in lane.marks if verdict == PAUSE],
        "checkedBy": max(checks, default=None),
        "trouble": printable(_missing(lane.origin.path)) if lane.row.kind == "video" else "",
    }


def _missing(video: Path) -> str:
    remedy = "Put it back, or run `signdet predict` again on its new place. Its decisions stay."
    return "" if os.path.exists(video) else f"{video}: has moved, or was deleted. {remedy}"
