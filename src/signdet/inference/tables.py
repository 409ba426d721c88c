"""The tables in a folder of predictions: its summary, its spans, and the corpus of what is checked.

Users open them in spreadsheets, so the columns that they add are carried over.
"""

import logging
import os
import shutil
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from heapq import nlargest
from itertools import count
from math import inf
from operator import itemgetter
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.formats.tables import Table, clean, column_key, write_table
from signdet.inference.decisions import REJECTED, Lane
from signdet.inference.prediction import Row, with_person
from signdet.system.files import printable
from signdet.system.outputs import Origin, Outputs, entry_of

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
Cells = Mapping[str, object]  # a row of a table, by column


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


def write_spans(folder: Path, lanes: Iterable[Lane]) -> None:
    rows = []
    for lane in lanes:
        names = _names(lane.row)
        clips = {span[:3]: printable(span.clip) for span in lane.row.spans if span.clip}
        for span in lane.spans:
            clip = "" if span.decision == REJECTED else clips.get(span[:3], "")
            rows.append({**names, **span._asdict(), "clip": clip})
    _write(folder, SPANS, rows)


def _names(row: Row) -> dict[str, object]:
    return {"recording": printable(row.recording), "input": printable(row.input)}


def write_corpus(folder: Path, lanes: Iterable[Lane], left_out: Collection[Origin]) -> None:
    place, recordings, labels = (folder / RECORDINGS).parent.resolve(), [], []
    for lane in _lanes_to_learn_from(lanes, left_out):
        name, path = with_person(lane.row.recording, lane.person), str(lane.origin.path)
        with suppress(ValueError):  # Windows has no relative path to another drive
            path = os.path.relpath(path, place).replace(os.sep, "/")
        cells = {"recording": name, lane.row.kind: path, **lane.row.options}
        if len(lane.row.boxes) > 1:
            cells["crop"] = " ".join(map(str, ["person", *(lane.box or ())]))
        recordings.append(cells)
        labels += [dict(zip(_HEADERS[LABELS], (name, *one), strict=True)) for one in _labels(lane)]
    if recordings or entry_of(folder / LABELS):
        _write(folder, RECORDINGS, recordings)
        _write(folder, LABELS, labels)


def _lanes_to_learn_from(lanes: Iterable[Lane], left_out: Collection[Origin]) -> Iterable[Lane]:
    """An empty room teaches nothing. Of a video's copies, one that is still there counts."""
    by_decision: dict[int, Lane] = {}
    for lane in lanes:
        shows_somebody = lane.row.nobody_seconds < lane.row.seconds
        if lane.decisions and shows_somebody and lane.origin not in left_out:
            number = lane.decisions[0].number
            if number not in by_decision or os.path.exists(lane.origin.path):
                by_decision[number] = lane
    return by_decision.values()


def _labels(lane: Lane) -> Iterator[tuple[float, float, str]]:
    """They cover all time. The last has no end, since features differ in where theirs is."""
    checked = [(*mark[:2], "signing" if mark.is_signing else "other") for mark in lane.marks]
    unchecked = [(*stretch, "unlabelled") for stretch in lane.unchecked()]
    for start, end, label in sorted(checked + unchecked):
        if start < lane.last_time:
            yield start, end if end < lane.last_time else inf, label


def refuse_users_tables(folder: Path, names: Iterable[str] = (SUMMARY, SPANS)) -> None:
    """Refuse now if a file that is not ours has the name of a table."""
    for name in names:
        _outputs_for(name).check(folder / name)


def _outputs_for(name: str) -> Outputs:
    return Outputs("predict" if name in (SUMMARY, SPANS) else "review", force=True)


def _write(folder: Path, name: str, rows: Sequence[Cells]) -> None:
    """If the table holds anything of the user's that the new one may lack, a copy is kept."""
    path, header, outputs = folder / name, _HEADERS[name], _outputs_for(name)
    outputs.check(path)
    if path.exists():
        added: list[str] = []
        is_complete = False
        with suppress(SigndetError):  # then the copy has it all
            added, rows, is_complete = _with_added_columns(Table(path, ["recording"]), header, rows)
        header = (*header, *added)
        if not (is_complete and outputs.owns(path)):
            copies = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
            copy = shutil.copyfile(path, next(one for one in copies if not one.exists()))
            outcome = "keeps any columns" if is_complete else "may lack cells"
            message = "%s is written anew, and %s that you added. Your version is now %s."
            log.warning(message, path, outcome, copy)
    cells = ([row.get(column) for column in header] for row in rows)
    outputs.write({path: partial(write_table, header=header, rows=cells)})


def _with_added_columns(
    old: Table, header: Collection[str], rows: Sequence[Cells]
) -> tuple[list[str], Sequence[Cells], bool]:
    """The user's columns, the rows with their cells, and whether each such cell has found a row.

    A span's cells go to the span that overlaps it most.
    """
    added = [column for column in old.header if column and column_key(column) not in header]
    if not added:
        return [], rows, True
    new, of_person, is_complete = [dict(row) for row in rows], defaultdict(list), True
    for cells in new:
        # A spreadsheet turns the recording 007 into 7, but leaves its input alone.
        for name in {cells["recording"], cells.get("input", "")} - {""}:
            of_person[clean(str(name)), cells.get("person", "")].append(cells)
    for row in old:
        if own := {column: text for column in added if (text := row[column_key(column)])}:
            person = row["person"] if "person" in header else ""
            candidates = of_person[row["input"], person] or of_person[row["recording"], person]
            if "start" in header:
                end = inf if row["end"] == "inf" else row.number("end")
                candidates = _most_overlapping(candidates, row.number("start"), end)
            free = next((one for one in candidates if one.keys().isdisjoint(own)), None)
            if free is None:
                is_complete = False
            else:
                free.update(own)
    return added, new, is_complete


def _most_overlapping(rows: list[dict], start: float, end: float) -> list[dict]:
    """Of rows in order of time: that one, if any overlaps."""
    first = bisect_right(rows, start, key=itemgetter("end"))
    near = rows[first : bisect_left(rows, end, first, key=itemgetter("start"))]
    return nlargest(1, near, key=lambda row: min(row["end"], end) - max(row["start"], start))
