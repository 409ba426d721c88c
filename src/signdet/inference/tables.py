"""The tables in a folder of predictions: its summary, its spans, and the corpus of what is checked.

Users open them in spreadsheets, so the columns that they add are carried over.
"""

import logging
import os
import shutil
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from math import inf
from operator import itemgetter
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError
from signdet.formats.tables import Table, clean, column_key, write_table
from signdet.inference.decisions import DECISIONS, PAUSE, REJECTED, Lane
from signdet.inference.prediction import Row, with_person
from signdet.system.files import printable
from signdet.system.outputs import Outputs

log = logging.getLogger(__name__)

NAMES = "summary.csv", "spans.csv", "corpus/recordings.csv", "corpus/labels.csv"
SUMMARY, SPANS, RECORDINGS, LABELS = NAMES
LOCK = ".signdet-summary.lock"  # whoever writes a table holds it
_HEADERS: dict[str, tuple[str, ...]] = {
    SUMMARY: (
        *("recording", "input", "status", "seconds", "signing_seconds", "signing_share"),
        *("nobody_share", "error"),
    ),
    SPANS: ("recording", "input", "person", "start", "end", "confidence", "clip", "decision"),
    RECORDINGS: (
        *("recording", "video", "pose", "features"),
        *("crop", "fps", "skeleton", "picture_size"),
    ),
    LABELS: ("recording", "start", "end", "label"),
}
_LABEL_OF = {"": "unlabelled", PAUSE: "other", REJECTED: "other"}  # by verdict; else signing
Cells = dict[str, Any]  # a row of a table, by column


def write_summary(folder: Path, rows: Iterable[Row]) -> None:
    def cells(row: Row) -> Cells:
        outcome = {**_names(row), "status": row.status, "error": row.error}
        if not row.seconds:
            return outcome
        return outcome | {
            "seconds": round(row.seconds, 3),
            "signing_seconds": round(row.signing_seconds, 3),
            "signing_share": round(row.signing_seconds / row.seconds, 4),
            "nobody_share": round(row.nobody_seconds / row.seconds, 4),
        }

    _write(folder, SUMMARY, list(map(cells, rows)))


def write_spans_and_corpus(folder: Path, lanes: Collection[Lane]) -> None:
    if (folder / DECISIONS).exists():  # or else a folder named corpus is the user's
        _write_corpus(folder, lanes)
    rows = []
    for lane in lanes:
        names, clips = _names(lane.row), lane.row.clips
        for span in lane.spans:
            clip = clips.get(span.clip_ending, "") if clips and span.decision != REJECTED else ""
            cells = {column: getattr(span, column, None) for column in _HEADERS[SPANS]}
            rows.append(cells | names | {"clip": clip and printable(clip)})
    _write(folder, SPANS, rows)


def _names(row: Row) -> Cells:
    return {"recording": printable(row.recording), "input": printable(row.input)}


def _write_corpus(folder: Path, lanes: Iterable[Lane]) -> None:
    place, recordings, labels = (folder / RECORDINGS).parent.resolve(), [], []
    for lane in _without_copies(lane for lane in lanes if lane.can_teach):
        name, path = with_person(lane.row.recording, lane.person), str(lane.origin.path)
        with suppress(ValueError):  # Windows has no relative path to another drive
            path = os.path.relpath(path, place).replace(os.sep, "/")
        cells = {"recording": name, lane.row.kind: path, **lane.row.options}
        if len(lane.row.boxes) > 1:
            cells["crop"] = " ".join(map(str, ["person", *(lane.box or ())]))
        recordings.append(cells)
        labels += [{"recording": name, **label} for label in _labels(lane)]
    _write(folder, RECORDINGS, recordings)
    _write(folder, LABELS, labels)


def _without_copies(lanes: Iterable[Lane]) -> Iterable[Lane]:
    """Copies of a video have the same decisions. One whose file still exists is taken."""
    there_last = sorted(lanes, key=lambda lane: os.path.exists(lane.origin.path))
    return {lane.decisions[0].number: lane for lane in there_last}.values()


def _labels(lane: Lane) -> Iterator[Cells]:
    """They cover all time. The last ends at inf, since the length depends on the features."""
    unchecked = [(*stretch, "") for stretch in lane.unchecked()]
    for start, end, verdict in sorted([*lane.marks, *unchecked]):
        if start < lane.last_time:
            label = _LABEL_OF.get(verdict, "signing")
            yield {"start": start, "end": end if end < lane.last_time else inf, "label": label}


def refuse_users_tables(folder: Path, names: Iterable[str] = (SUMMARY, SPANS)) -> None:
    """Refuse now if a file that is not ours has the name of a table."""
    Outputs("predict", force=True).check(*(folder / name for name in names))


def _write(folder: Path, name: str, rows: Sequence[Cells]) -> None:
    """If the table holds anything of the user's that the new one may lack, a copy is kept."""
    path, header, outputs = folder / name, _HEADERS[name], Outputs("predict", force=True)
    outputs.check(path)
    if path.exists():
        is_carried_over = False
        with suppress(SigndetError):  # then only the copy has the user's cells
            old = Table(path, ["recording"])
            added = [column for column in old.header if column and column_key(column) not in header]
            header = (*header, *added)
            is_carried_over = not added or _carry_over(added, old, rows)
        if not (is_carried_over and outputs.owns(path)):
            copies = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
            copy = shutil.copyfile(path, next(one for one in copies if not one.exists()))
            outcome = "keeps any columns" if is_carried_over else "may lack cells"
            message = "%s is written anew, and %s that you added. Your version is now %s."
            log.warning(message, path, outcome, copy)
    cells = ([row.get(column) for column in header] for row in rows)
    outputs.write({path: partial(write_table, header=header, rows=cells)})


def _carry_over(columns: Sequence[str], old: Table, rows: Sequence[Cells]) -> bool:
    """Copy the user's cells into the new rows. Returns whether all of them have found a row."""
    rows_of, is_complete = defaultdict(list), True
    for cells in rows:
        # A spreadsheet turns the recording 007 into 7, but leaves its input alone.
        for name in {cells["recording"], cells.get("input", "")} - {""}:
            rows_of[clean(name), cells.get("person", "")].append(cells)
    for row in old:
        if own := {column: text for column in columns if (text := row[column_key(column)])}:
            person = "" if "person" in map(column_key, columns) else row["person"]
            candidates = rows_of[row["input"], person] or rows_of[row["recording"], person]
            if candidates and "start" in candidates[0]:
                end = inf if row["end"] == "inf" else row.number("end")
                candidates = _by_overlap(candidates, row.number("start"), end)[:1]
            free = next((one for one in candidates if one.keys().isdisjoint(own)), None)
            if free is None:
                is_complete = False
            else:
                free.update(own)
    return is_complete


def _by_overlap(rows: list[Cells], start: float, end: float) -> list[Cells]:
    """The rows that overlap this time, most first. They must be given in order of time."""
    first = bisect_right(rows, start, key=itemgetter("end"))
    near = rows[first : bisect_left(rows, end, first, key=itemgetter("start"))]
    return sorted(near, key=lambda row: max(row["start"], start) - min(row["end"], end))
