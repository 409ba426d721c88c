"""Predicting for many inputs: an output for each, a summary of all, and nothing done twice."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from signdet.core.errors import SetupError, SigndetError, explain
from signdet.inference import tables
from signdet.inference.decisions import DECISIONS, Decisions, Lane
from signdet.inference.inputs import find_inputs, inputs_for_fps, origin_of
from signdet.inference.job import Job, Request
from signdet.inference.prediction import Row, describe_shares
from signdet.poses.estimation import estimated_ahead
from signdet.system.files import fingerprint, locked, printable, remove_abandoned_partials
from signdet.system.outputs import Origin, entries_in, open_record, real_place
from signdet.system.workers import with_progress

log = logging.getLogger(__name__)

Finished = Mapping[str, tuple[Origin, Row]]  # the inputs that have an output, by recording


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


def predict_folder(
    request: Request, given: Sequence[Path], folder: Path, kind: str, plot: bool, fps: float | None
) -> Summary:
    """`kind` is the suffix of the outputs, without its dot."""
    tables.refuse_users_tables(folder)
    request.decisions.version()  # if they are damaged, stop now and not at each input
    made = [one for one in (request.clips, request.poses) if one]
    wanted = find_inputs(given, request.detector.extractor, made)
    request.check(wanted)
    with_fps = inputs_for_fps(wanted, fps, alone=len(given) == 1 and given[0] in wanted)
    for subfolder in {Path(name).parent for name in wanted.values()}:
        if subfolder != Path():
            with open_record(folder, create=True) as record:
                record.add_subfolder(subfolder)
        for top in (folder, *made):
            remove_abandoned_partials(top / subfolder)

    finished, rows = finished_in(folder, kind), []
    names = dict(_with_names(wanted, finished))
    ready = _as_they_get_ready(request, names, finished)
    for path in with_progress(ready, "Predicting", len(names)):
        name = names[path]
        try:
            if printable(path) != str(path):
                raise SigndetError(f"{path}: has a name that is not UTF-8. Rename it.")
            out, picture = folder / f"{name}.{kind}", folder / f"{name}.png" if plot else None
            job = Job(request, path, name, out, picture, fps if path in with_fps else None)
            rows.append(job.skip() or job.run()[1])
        except SetupError:
            raise
        except (SigndetError, OSError) as error:
            log.warning("%s", message := printable(explain(error)))
            rows.append(Row(name, str(path), "kept" if name in finished else "failed", message))

    place = {name: number for number, name in enumerate(names.values())}
    rows.sort(key=lambda row: place[row.recording])
    if other := sum(row.status == "skipped" and row.everybody != request.everybody for row in rows):
        log.info(
            "%d input(s) were done %s --people all, and stay so. --force does them again.",
            other,
            "without" if request.everybody else "with",
        )
    # Another command may have added rows meanwhile, and may be writing the tables too.
    with locked(folder / tables.LOCK):
        finished = finished_in(folder, kind)
        rows = [_with_numbers(row, finished) for row in rows]
        ours = {row.recording for row in rows if row.status != "failed"}
        others = [row for name, (_, row) in finished.items() if name not in ours]
        everything = sorted([*others, *rows], key=lambda row: Path(row.input)) if others else rows
        tables.write_summary(folder, everything)
        tables.write_spans_and_corpus(folder, lanes_in(folder, finished))
    return Summary(rows, folder / tables.SUMMARY)


def _as_they_get_ready(
    request: Request, names: Mapping[Path, str], finished: Finished
) -> Iterator[Path]:
    """Every input once. Short videos come first, as their poses are estimated on all cores."""
    left = dict(names)
    new = (path for path, name in names.items() if request.force or name not in finished)
    for path in estimated_ahead(request.to_estimate(new), request.everybody):
        del left[path]
        yield path
    yield from left


def lanes_in(folder: Path, finished: Finished) -> list[Lane]:
    """Each person in each input, with their decisions."""
    decisions = Decisions(folder)
    lanes = decisions.lanes(sorted(finished.values(), key=lambda one: Path(one[1].input)))
    used = {decision.number for lane in lanes for decision in lane.decisions}
    if unused := decisions.version()[0] - len(used):
        log.warning(
            "%d decision(s) are about videos or people that have no prediction here now. They stay "
            "in %s, and count again once those have one.",
            unused,
            folder / DECISIONS,
        )
    return lanes


def finished_in(folder: Path, kind: str = "") -> Finished:
    """Of an input's outputs in several formats, this kind counts, or else the newest."""
    with open_record(folder) as record:
        folders = [folder, *record.subfolders()]
    outputs = [output for one in folders for output in entries_in(one).items()]
    finished = {}
    for out, entry in sorted(outputs, key=lambda output: output[0].suffix == f".{kind}"):
        # A single prediction belongs to the folder if its output is named after its input.
        if (row := Row.of(entry)) and entry.origin and out.stem == Path(row.recording).name:
            name = out.relative_to(folder).with_suffix("").as_posix()
            finished[name] = entry.origin, replace(row, recording=name, status="skipped")
    return finished


def _with_names(wanted: Mapping[Path, str], finished: Finished) -> Iterator[tuple[Path, str]]:
    """An input keeps the name that it has in the folder, and never gets another input's."""
    taken, places = {name.casefold() for name in finished}, set(map(real_place, wanted))
    known = {origin.path: name for name, (origin, _) in finished.items()}
    # These inputs are not among this command's, unless they were copied or moved.
    unclaimed = {name: one for name, (one, _) in finished.items() if one.path not in places}
    gone = {
        (origin.path.name, origin.digest): name
        for name, origin in unclaimed.items()
        if not os.path.exists(origin.path)
    }

    def name_before_moving(path: Path, name: str) -> str | None:
        if not unclaimed:  # hashing all inputs now would hold up the first result
            return None
        with suppress(SigndetError, OSError):  # its job will report that
            digest = origin_of(path).digest
            for earlier in (name, gone.get((path.name, digest))):
                if earlier in unclaimed and unclaimed[earlier].digest == digest:
                    del unclaimed[earlier]
                    return earlier
        return None

    for path, name in _without_clashes(wanted).items():
        new_name = name + _hash_of(path) if name.casefold() in taken else name
        yield path, known.get(real_place(path)) or name_before_moving(path, name) or new_name


def _without_clashes(wanted: Mapping[Path, str]) -> dict[Path, str]:
    """Names that clash gain their file's suffix, and if they still clash, a hash of its path."""
    names, ours = dict(wanted), [table.removesuffix(".csv") for table in tables.NAMES]
    for ending in (lambda path: path.suffix, _hash_of):
        uses = Counter(name.casefold() for name in [*names.values(), *ours])
        names |= {p: name + ending(p) for p, name in names.items() if uses[name.casefold()] > 1}
    return names


def _hash_of(path: Path) -> str:
    return f"-{fingerprint(real_place(path), 6)}"


def _with_numbers(row: Row, finished: Finished) -> Row:
    """They come from the record, which has those of a kept result too."""
    if row.status == "failed" or row.recording not in finished:
        return row
    return replace(finished[row.recording][1], input=row.input, status=row.status, error=row.error)
