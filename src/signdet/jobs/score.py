"""The steps of `signdet score`: read the table, the labels and the predictions, and match them."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_PREDICTION_ROWS, MAX_SCORED_HOURS
from signdet.core.recordings import ROUNDING, LeftOut, Recording, Span
from signdet.core.timeline import Stretch, intersect, total
from signdet.corpora.elan_labels import TierOptions
from signdet.corpora.labelled_videos import labelled_recordings
from signdet.corpora.recording_files import RecordingFiles, has_tiers
from signdet.evaluation.metrics import decisions_in
from signdet.evaluation.mistakes import MISTAKES, write_mistakes
from signdet.evaluation.predictions import (
    Predictions,
    one_rate,
    refuse_milliseconds,
    scores_of,
)
from signdet.evaluation.scores import OnDemand, Scores
from signdet.formats.labels import (
    WEAK_LABELS,
    lacking_labels,
    read_labels,
    unannotated_question,
)
from signdet.formats.recordings_jsonl import read_recordings
from signdet.formats.tables import MissingColumns, Table
from signdet.runs.result import Identity
from signdet.runs.run import RESULT, Run
from signdet.runs.upgrade import corpus_name
from signdet.runs.writing import RunData, writing_run
from signdet.splits.base import Excerpt, Split, gather
from signdet.splits.file import SAME_TIME
from signdet.system.files import content_digest, digest_of
from signdet.tables.published import open_table
from signdet.tables.recording_table import RecordingTable, TableOptions

log = logging.getLogger(__name__)

IN_EVERY_FILE = ("recording", "start", "end")  # the columns whose names hold for all three files
_TRAINING_UNKNOWN = (
    "Independence is not checked: no training recordings are listed, so the detector may have "
    "learnt from these signers or these videos."
)


def is_elan(path: Path) -> bool:
    """Whether it is, or may hold, files with tiers."""
    return path.is_dir() or has_tiers(path)


def is_jsonl(path: Path) -> bool:
    return path.suffix.lower() == ".jsonl"


@dataclass(frozen=True)
class ScoreTable:
    """Who is in each recording, how long it lasts, and which of its time is in which partition."""

    path: Path  # of the table, or else of the labels
    files: RecordingFiles
    durations: Mapping[str, float]
    partitions: Mapping[str, tuple[Excerpt, ...]]
    aliases: Mapping[str, str]  # the user's names for the columns that all files have
    source: RecordingTable | None = None

    @classmethod
    def read(cls, path: Path, reading: TableOptions, other_files: Sequence[Path]) -> Self:
        columns = dict(reading["columns"] or {})
        aliases = {role: name for role, name in columns.items() if role in IN_EVERY_FILE}
        # A name that the table lacks may be meant for the labels or the predictions alone.
        for role, name in aliases.items():
            in_table = name in open_table(path, [], name, reading["no_header"])
            if not in_table and any(_has_column(other, name) for other in other_files):
                del columns[role]
        reading = reading | {"columns": columns}
        source = RecordingTable(path, reading, needs_split=True, needs_ids=True)
        if not source.timed:
            raise SigndetError(
                f"{path}: does not say how long all its recordings are. Add a column 'seconds', "
                f"or name one of {some(map(repr, source.tables[0].header), 30)} with "
                "--seconds-column."
            )
        durations, assigned = dict.fromkeys(source.signer_of, 0.0), []
        for row, name, stretch, partition in zip(
            source.rows, source.recordings, source.stretches, source.partitions, strict=True
        ):
            start, end = stretch or (0, 0)
            durations[name] = max(durations[name], end, source.seconds(row) or 0)
            if partition:
                assigned.append((Excerpt(name, start, end), partition))
        return cls(
            path, RecordingFiles(source.signer_of), durations, gather(assigned), aliases, source
        )

    @classmethod
    def of_labels(
        cls, path: Path, options: TierOptions, aliases: Mapping[str, str], folders: Sequence[Path]
    ) -> Self:
        """All that has labels is test. Videos that no ELAN file links are sought in `folders`."""
        if is_jsonl(path):
            recordings = read_recordings(path)
            files = RecordingFiles({one.id: one.signer for one in recordings})
            durations = {one.id: one.duration for one in recordings}
        else:
            with naming_options("recording"):
                files, durations = labelled_recordings(path, options, aliases, folders)
        partitions = gather((Excerpt(name, 0, end), "test") for name, end in durations.items())
        return cls(path, files, durations, partitions, aliases)

    def rates(self, fps: float | None) -> dict[str, float | None]:
        """Each recording's frame rate, by the column `fps` or else as given."""
        rates: dict[str, float | None] = dict.fromkeys(self.durations, fps)
        if self.source:
            for name, row in zip(self.source.recordings, self.source.rows, strict=True):
                rates[name] = one_rate(row, rates[name])
        return rates


def _has_column(path: Path, column: str) -> bool:
    if not (is_elan(path) or is_jsonl(path)):
        with suppress(MissingColumns):
            return column in Table(path, [column], MAX_PREDICTION_ROWS)
    return path.is_dir()  # its tables are read later


@contextmanager
def naming_options(*roles: str) -> Iterator[None]:
    try:
        yield
    except MissingColumns as error:
        options = " or ".join(f"--{role}-column" for role in roles)
        raise SigndetError(f"{error} Or name yours with {options}.") from error


@dataclass(frozen=True)
class Truth:
    """All recordings of the table, with their labels."""

    path: Path
    recordings: Mapping[str, Recording]
    unlabelled: set[str]  # those that the labels do not mention
    in_doubt: Mapping[str, Sequence[Stretch]]  # long stretches that nobody annotated
    notes: Sequence[str]


def read_truth(table: ScoreTable, path: Path, options: TierOptions, column: str | None) -> Truth:
    labels, stored = {}, {}
    if is_elan(path):
        labels = table.files.labels(path, options)
    elif is_jsonl(path):
        stored = {recording.id: recording for recording in read_recordings(path)}
    else:
        aliases = dict(table.aliases) | ({"label": column} if column else {})
        with naming_options(*IN_EVERY_FILE, "label"):
            labels = read_labels(path, table.durations, table.path, options.rest, True, aliases)

    recordings, in_doubt, reaches = {}, {}, []
    for name, seconds in sorted(table.durations.items()):
        recording = stored.get(name) or Recording(name, None, seconds, ())
        if own := labels.get(name):
            recording = replace(recording, spans=own.fitted(seconds))
            in_doubt[name] = own.in_doubt(seconds)
            reaches.append(max(span.end for span in own.spans) / max(seconds, 1e-9))
        elif name not in stored and options.without_labels != "not_signing":
            recording = replace(recording, spans=(Span(0.0, seconds, "unlabelled"),))
        if seconds > recording.duration + SAME_TIME:
            raise SigndetError(
                f"{table.path}: says that {name} lasts {seconds:g} s, but by {path} it lasts "
                f"{recording.duration:g} s. Give times in seconds."
            )
        footage = (
            *recording.footage,
            *(table.source.footage.get(name, ()) if table.source else ()),
        )
        signer = table.files.signer_of[name]
        recordings[name] = replace(recording, signer=signer, partition=None, footage=footage)
    scored = {e.recording for name in ("dev", "test") for e in table.partitions[name]}
    if (hours := sum(recordings[name].duration for name in scored) / 3600) > MAX_SCORED_HOURS:
        raise SigndetError(
            f"{table.path}: dev and test last {hours:,.0f} hours, past the limit of "
            f"{MAX_SCORED_HOURS:,}. Give times in seconds, or score it in parts."
        )
    refuse_milliseconds(path, reaches)
    unlabelled = recordings.keys() - labels.keys() - stored.keys()
    notes = [WEAK_LABELS] if any(own.weak for own in labels.values()) else []
    return Truth(path, recordings, unlabelled, in_doubt, notes)


@dataclass(frozen=True)
class Matched:
    """The split without the recordings that have no labels, and the scores that go with it."""

    split: Split
    scores: Mapping[str, Scores]
    missing: Sequence[str]  # the test recordings without predictions
    notes: Sequence[str]


def match(
    table: ScoreTable, truth: Truth, found: Predictions, path: Path, without_labels: str | None
) -> Matched:
    """Account for each dev and test recording that lacks labels, or predictions in `path`."""
    scores = {
        name: make
        for name, make in found.scores.items()
        if found.lists_only_signing or not np.isnan(make().probabilities).all()
    }
    has_dev = any(excerpt.recording in scores for excerpt in table.partitions["dev"])
    partitions, left_out, missing = dict(table.partitions), [], {}
    notes = list(dict.fromkeys([*truth.notes, *table.files.notes, *found.notes]))
    for partition in ("test", "dev") if has_dev else ("test",):
        names = sorted({excerpt.recording for excerpt in partitions[partition]})
        unlabelled = [name for name in names if name in truth.unlabelled]
        if unlabelled and without_labels is None:
            raise lacking_labels(truth.path, unlabelled, "--without-labels ")
        dropped = unlabelled if without_labels == "leave_out" else []
        left_out += [LeftOut(n, "no labels", truth.recordings[n].duration) for n in dropped]
        partitions[partition] = tuple(
            e for e in partitions[partition] if e.recording not in dropped
        )
        _refuse_doubts(partitions[partition], truth, found, path)

        missing[partition] = lacking = [n for n in names if n not in dropped and n not in scores]
        if lacking:
            outcome = "count as not signing" if found.lists_only_signing else "are left out"
            notes.append(
                f"{len(lacking)} {partition} recording(s) have no predictions and {outcome}: "
                f"{some(lacking, 50)}."
            )
            log.warning(notes[-1])
        if found.lists_only_signing:
            scores |= scores_of(truth.recordings, dict.fromkeys(lacking, ()), between=0)
    if not any(excerpt.recording in scores for excerpt in partitions["test"]):
        raise SigndetError(
            f"{table.path}: none of its test recordings has both labels and predictions in "
            f"{path}. Check the ids and the column 'split'."
        )
    split = Split(partitions, tuple(left_out), by_overlap=bool(partitions["train"]))
    return Matched(split, OnDemand(scores), missing["test"], notes)


def _refuse_doubts(scored: Sequence[Excerpt], truth: Truth, found: Predictions, path: Path) -> None:
    """Time that would be scored must have a label and a prediction, or the user's word on it."""
    times: dict[str, list[Stretch]] = defaultdict(list)
    for excerpt in scored:
        times[excerpt.recording].append((excerpt.start, excerpt.end))
    unannotated = {name: intersect(truth.in_doubt.get(name, ()), times[name]) for name in times}
    if question := unannotated_question(unannotated):
        raise SigndetError(f"{truth.path}: {question}")

    uncovered = {}
    for name, own in times.items():
        labelled = intersect(own, truth.recordings[name].labelled())
        if (seconds := total(intersect(found.in_doubt.get(name, ()), labelled))) > ROUNDING:
            uncovered[name] = seconds
    if uncovered:
        raise SigndetError(
            f"{path}: no window covers {sum(uncovered.values()):.1f} s of {some(uncovered)}. If "
            "the detector found no signing there, add --between-windows not_signing. If it did "
            "not look there, add --between-windows unscored."
        )


def corpus_of(labels: Path) -> str:
    """The name that `train` gives the labels' corpus, so that a report compares the two."""
    folder = labels.resolve().parent
    if is_jsonl(labels) and (folder / RESULT).is_file():
        return Run.open(folder).result.dataset
    return corpus_name(folder) if (folder / "recordings.csv").is_file() else "custom"


def digest(path: Path, scores: Mapping[str, Scores]) -> str:
    """What tells one detector's predictions from another's."""
    if not is_elan(path):
        return content_digest(path)[:6]
    # One ELAN file may hold the tiers of several detectors.
    return digest_of(scores[name].probabilities.tobytes() for name in sorted(scores))[:6]


def write_run(out: Path, identity: Identity, data: RunData, matched: Matched) -> Run:
    if not data.split.partitions["train"]:
        data.unchecked.append(_TRAINING_UNKNOWN)
    # Among other files, such as the runs of a sweep, the new run gets a folder of its own.
    shared = out.is_dir() and any(out.iterdir())
    parent, name = (out, None) if shared else (out.parent, out.name)
    with writing_run(parent, identity, data, resume=not shared, name=name) as writer:
        test = data.split.partitions["test"]
        decisions = decisions_in(test, {one.id: one for one in data.recordings}, matched.scores)
        write_mistakes(writer.run.folder / MISTAKES, decisions)
        writer.finish(data, matched.scores, missing_predictions=tuple(matched.missing))
    return writer.run
