"""Predicting for many inputs: an output for each, a summary of all, and nothing done twice."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from signdet.core.errors import SetupError, SigndetError, explain
from signdet.formats.elan_writing import has_tiers
from signdet.formats.tables import write_table
from signdet.inference.inputs import (
    SPANS,
    SUMMARY,
    find_inputs,
    inputs_for_fps,
    origin_of,
    unique_ending,
)
from signdet.inference.job import Job, Request, Row
from signdet.inference.prediction import describe_shares
from signdet.system.files import locked, printable, remove_abandoned_partials
from signdet.system.output_record import (
    Origin,
    entries_in,
    entry_of,
    has_record,
    open_record,
    real_place,
)
from signdet.system.outputs import Outputs
from signdet.system.workers import with_progress

log = logging.getLogger(__name__)

_SUMMARY_LOCK = ".signdet-summary.lock"


@dataclass(frozen=True)
class Summary:
    """How each input of one command fared. The tables also have the inputs of earlier commands."""

    rows: Sequence[Row]
    table: Path

    def count(self, status: str) -> int:
        return sum(row.status == status for row in self.rows)

    @property
    def ok(self) -> bool:
        """Whether every input has the prediction that was asked for."""
        return not any(row.error for row in self.rows)

    def describe(self) -> str:
        statuses = ["done", "skipped", "failed", *(["kept"] if self.count("kept") else [])]
        tally = ", ".join(f"{self.count(status)} {status}" for status in statuses)
        seconds = sum(row.seconds for row in self.rows)
        signing = sum(row.signing_seconds for row in self.rows)
        nobody = sum(row.nobody_seconds for row in self.rows)
        return f"{tally}; {describe_shares(seconds, signing, nobody)}" if seconds else tally


class _Finished(NamedTuple):
    """An input that has an output in the folder."""

    origin: Origin
    row: Row


def predict_folder(
    request: Request, given: Sequence[Path], folder: Path, kind: str, plot: bool, fps: float | None
) -> Summary:
    """`kind` is the suffix of the outputs, without its dot."""
    tables = Outputs("predict", request.force)
    tables.check(folder / SUMMARY, folder / SPANS)
    wanted = find_inputs(given, request.detector.extractor, request.folders)
    request.check(wanted)
    with_fps = inputs_for_fps(wanted, fps, alone=len(given) == 1 and given[0] in wanted)

    finished = _finished_in(folder, kind)
    names, subfolders, rows = _Names(finished, wanted), set(), []
    for path in with_progress(wanted, "Predicting", len(wanted)):
        name = names.choose(path)
        try:
            if printable(path) != str(path):
                raise SigndetError(f"{path}: has a name that is not UTF-8. Rename it.")
            if (subfolder := Path(name).parent) not in subfolders:
                _start_subfolder(folder, subfolder, request.folders)
                subfolders.add(subfolder)
            out, picture = folder / f"{name}.{kind}", folder / f"{name}.png" if plot else None
            job = Job(request, path, name, out, picture, fps if path in with_fps else None)
            rows.append(_skip(job) or job.run()[1])
        except SetupError:
            raise
        except (SigndetError, OSError) as error:
            rows.append(_failure(name, path, printable(explain(error)), finished))

    if other := sum(row.status == "skipped" and row.everybody != request.everybody for row in rows):
        log.info(
            "%d input(s) were done %s --people all, and stay so. --force does them again.",
            other,
            "without" if request.everybody else "with",
        )
    # Another command may have added rows meanwhile, and may be writing the tables too.
    with locked(folder / _SUMMARY_LOCK):
        everything = _merged(rows, _finished_in(folder, kind))
        writers = {SUMMARY: _write_summary, SPANS: _write_spans}
        tables.write({folder / name: partial(write, everything) for name, write in writers.items()})
    return Summary(rows, folder / SUMMARY)


def _start_subfolder(folder: Path, subfolder: Path, other_folders: Iterable[Path]) -> None:
    """Note it in the folder's record, and clear what a killed command has left there."""
    if subfolder != Path():
        with open_record(folder) as record:
            record.add_subfolder(subfolder)
    for top in (folder, *other_folders):
        remove_abandoned_partials(top / subfolder)


def _finished_in(folder: Path, kind: str) -> dict[str, _Finished]:
    """By recording. Of its outputs in several formats, this kind counts, or else the newest."""
    subfolders = []
    if has_record(folder):
        with open_record(folder) as record:
            subfolders = record.subfolders()
    outputs = [output for one in (folder, *subfolders) for output in entries_in(one).items()]
    finished = {}
    for out, entry in sorted(outputs, key=lambda output: output[0].suffix == f".{kind}"):
        # A single prediction belongs to the folder if its output is named after its input.
        if (row := Row.of(entry)) and entry.origin and out.stem == Path(row.recording).name:
            name = out.relative_to(folder).with_suffix("").as_posix()
            finished[name] = _Finished(entry.origin, replace(row, recording=name))
    return finished


class _Names:
    """An input keeps the name that it has in the folder, and never gets another input's."""

    def __init__(self, finished: Mapping[str, _Finished], wanted: Mapping[Path, str]) -> None:
        self._wanted, self._taken = wanted, {name.casefold() for name in finished}
        self._by_place: dict[Path, list[str]] = defaultdict(list)
        # Names whose input is not among this command's. It may be one of them that has moved.
        self._unclaimed: dict[str, Origin] = {}
        self._by_content: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        places = set(map(real_place, wanted))
        for name, (origin, _) in finished.items():
            if origin.path in places:
                self._by_place[origin.path].append(name)
            else:
                self._unclaimed[name] = origin
                if not os.path.exists(origin.path):
                    self._by_content[origin.path.name, origin.digest].append(name)

    def choose(self, path: Path) -> str:
        wanted = self._wanted[path]
        if known := self._by_place.get(real_place(path)):
            return wanted if wanted in known else known[0]
        if self._unclaimed and (name := self._name_before_moving(path, wanted)):
            del self._unclaimed[name]
            return name
        return wanted + unique_ending(path) if wanted.casefold() in self._taken else wanted

    def _name_before_moving(self, path: Path, wanted: str) -> str | None:
        try:
            digest = origin_of(path).digest
        except (SigndetError, OSError):  # its job will report that
            return None
        if wanted in self._unclaimed and self._unclaimed[wanted].digest == digest:
            return wanted
        names = self._by_content.get((path.name, digest), [])
        return next((name for name in names if name in self._unclaimed), None)


def _skip(job: Job) -> Row | None:
    """The row of an input that is done; None if it is still to do."""
    entry = None if job.request.force else entry_of(job.out)
    row = Row.of(entry) if entry else None
    if not (entry and entry.origin and row) or (job.is_eaf and not has_tiers(job.out, row.tiers)):
        return None
    if entry.origin.digest != job.origin.digest:
        if entry.origin.path != job.origin.path:
            return None  # the job refuses it, as the output of another input
        raise SigndetError(f"{job.path}: has changed since {job.out} was made. Pass --force.")
    if row.settings != job.settings:
        raise SigndetError(
            f"{job.out}: was made with another run or other options. Pass --force to replace it, "
            "or choose another --out."
        )
    completed = job.add_missing(row)
    if completed != row or entry.origin != job.origin:
        with open_record(job.out.parent) as record:
            record.update(
                job.out.name, replace(entry, origin=job.origin, details=completed.details())
            )
    return replace(completed, recording=job.name, status="skipped")


def _failure(name: str, path: Path, error: str, finished: Mapping[str, _Finished]) -> Row:
    """An input that was finished before keeps its numbers and its spans."""
    log.warning("%s", error)
    if name in finished:
        return replace(finished[name].row, input=str(path), status="kept", error=error)
    return Row(name, str(path), "failed", error)


def _merged(rows: Sequence[Row], finished: Mapping[str, _Finished]) -> list[Row]:
    """This command's rows, and those of all other inputs that the folder has outputs for."""
    ours = {row.recording: row for row in rows if row.status != "failed"}
    others = [
        replace(row, status="skipped") for name, (_, row) in finished.items() if name not in ours
    ]
    # The numbers come from the record, in case another command has replaced an output since.
    rows = [
        replace(finished[row.recording].row, input=row.input, status=row.status, error=row.error)
        if row.status != "failed" and row.recording in finished
        else row
        for row in rows
    ]
    return sorted([*others, *rows], key=lambda row: Path(row.input)) if others else rows


def _write_summary(rows: Collection[Row], path: Path) -> None:
    def numbers(row: Row) -> list[float | None]:
        if row.status == "failed":
            return [None] * 4
        shares = (round(one / row.seconds, 4) for one in (row.signing_seconds, row.nobody_seconds))
        return [round(row.seconds, 3), round(row.signing_seconds, 3), *shares]

    header = "recording", "input", "status", "seconds", "signing_seconds", "signing_share"
    cells = ([*_names(row), row.status, *numbers(row), row.error] for row in rows)
    write_table(path, (*header, "nobody_share", "error"), cells)


def _write_spans(rows: Collection[Row], path: Path) -> None:
    cells = (
        [*_names(row), span.person, span.start, span.end, span.confidence, printable(span.clip)]
        for row in rows
        for span in row.spans
    )
    write_table(path, ("recording", "input", "person", "start", "end", "confidence", "clip"), cells)


def _names(row: Row) -> tuple[str, str]:
    return printable(row.recording), printable(row.input)
