"""The steps of `signdet score`: read the table, the labels and the predictions, and match them."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from math import nan
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_PREDICTION_ROWS, MAX_SCORED_HOURS
from signdet.core.recordings import ROUNDING, LeftOut, Recording, Span, fit_spans
from signdet.core.timeline import Stretch, intersect, total
from signdet.corpora.elan_labels import ChosenTiers, TierOptions, is_untouched
from signdet.evaluation.predictions import (
    BetweenWindows,
    Predictions,
    Window,
    one_rate,
    read_predictions,
    refuse_milliseconds,
    scores_of,
)
from signdet.evaluation.scores import OnDemand, Scores
from signdet.formats.elan import Tier, Transcript, in_media_time, read_eaf
from signdet.formats.labels import (
    WEAK_LABELS,
    Labels,
    lacking_labels,
    read_labels,
    unannotated_question,
)
from signdet.formats.recordings_jsonl import read_recordings
from signdet.formats.tables import MissingColumns, Table
from signdet.runs.data import RunData
from signdet.runs.result import Identity
from signdet.runs.run import Run
from signdet.runs.writing import writing_run
from signdet.splits.base import Excerpt, Split, gather
from signdet.splits.file import SAME_TIME
from signdet.splits.leak_check import check_split
from signdet.system.files import content_digest, digest_of
from signdet.tables.published import open_table
from signdet.tables.recording_table import Reading, RecordingTable

log = logging.getLogger(__name__)

_IN_EVERY_FILE = ("recording", "start", "end")  # the columns whose names hold for all three files
_PROBABILITY = {"signing": 1.0, "unlabelled": nan}  # on a tier of predictions; other labels are 0


def is_elan(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".eaf"


def is_jsonl(path: Path) -> bool:
    return path.suffix.lower() == ".jsonl"


class ScoreTable:
    """Who is in each recording, how long it lasts, and which of its time is in which partition."""

    def __init__(self, path: Path, reading: Reading, other_files: Sequence[Path]) -> None:
        self.path = path
        self.aliases = {r: name for r, name in reading.columns.items() if r in _IN_EVERY_FILE}
        columns = dict(reading.columns)
        # A name that the table lacks may be meant for the labels or the predictions alone.
        for role, name in self.aliases.items():
            in_table = name in open_table(path, [], name, reading.no_header)
            if not in_table and any(_has_column(other, name) for other in other_files):
                del columns[role]
        self.source = source = RecordingTable(path, None, replace(reading, columns=columns), True)
        if not source.timed:
            raise SigndetError(
                f"{path}: does not say how long all its recordings are. Add a column 'seconds', "
                f"or name one of {some(map(repr, source.tables[0].header), 30)} with "
                "--seconds-column."
            )
        self.signer_of = source.signer_of
        self.durations = dict.fromkeys(source.signer_of, 0.0)
        assigned = []
        for row, name, stretch, partition in zip(
            source.rows, source.recordings, source.stretches, source.partitions, strict=True
        ):
            start, end = stretch or (0, 0)
            self.durations[name] = max(self.durations[name], end, source.seconds(row) or 0)
            if partition:
                assigned.append((Excerpt(name, start, end), partition))
        self.partitions = gather(assigned)

    def rates(self, fps: float | None) -> dict[str, float | None]:
        """Each recording's frame rate, by the column `fps` or else as given."""
        rates: dict[str, float | None] = dict.fromkeys(self.durations, fps)
        for name, row in zip(self.source.recordings, self.source.rows, strict=True):
            rates[name] = one_rate(row, rates[name])
        return rates


def _has_column(path: Path, column: str) -> bool:
    if not (is_elan(path) or is_jsonl(path)):
        with suppress(MissingColumns):
            return column in Table(path, [column], MAX_PREDICTION_ROWS)
    return False


@contextmanager
def _naming_options(*roles: str) -> Iterator[None]:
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
    weak: bool


@dataclass
class Sources:
    """Reads the labels and the predictions for the recordings of one table."""

    table: ScoreTable
    # What each ELAN tier was used as, by its file and name, so that none serves twice.
    _uses: dict[tuple[Path, str], str] = field(default_factory=dict)

    def truth(self, path: Path, options: TierOptions, column: str | None) -> Truth:
        table, labels = self.table, {}
        if is_elan(path):
            labels = self._labels_in_elan(path, options)
        elif not is_jsonl(path):
            aliases = table.aliases | ({"label": column} if column else {})
            with _naming_options(*_IN_EVERY_FILE, "label"):
                labels = read_labels(path, table.durations, table.path, options.rest, True, aliases)
        stored = {r.id: r for r in read_recordings(path)} if is_jsonl(path) else {}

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
            footage = (*recording.footage, *table.source.footage.get(name, ()))
            signer = table.signer_of[name]
            recordings[name] = replace(recording, signer=signer, partition=None, footage=footage)
        refuse_milliseconds(path, reaches)
        unlabelled = recordings.keys() - labels.keys() - stored.keys()
        return Truth(path, recordings, unlabelled, in_doubt, any(x.weak for x in labels.values()))

    def predictions_in_table(
        self,
        path: Path,
        truth: Truth,
        fps: float | None,
        column: str | None,
        between_windows: BetweenWindows,
    ) -> Predictions:
        rates, aliases = self.table.rates(fps), self.table.aliases
        with _naming_options("recording"):
            return read_predictions(path, truth.recordings, rates, aliases, column, between_windows)

    def predictions_in_elan(self, path: Path, truth: Truth, pattern: str | None) -> Predictions:
        patterns = [pattern] if pattern else []
        options = TierOptions(patterns, patterns_option="--prediction-tier", values_option=None)
        windows: dict[str, list[Window]] = {}
        corrected = []
        for name, transcript in self._transcripts(path):
            chosen = _chosen(transcript, options) if pattern else _predicted(transcript, options)
            own = chosen.of_signer(self.table.signer_of[name])
            self._use(transcript, own, f"the predictions of {name}")
            if any(tier.is_predicted and not is_untouched(tier) for tier in own):
                corrected.append(name)
            offset = transcript.offset_of(name, transcript.path.stem)
            spans = in_media_time(chosen.spans(own), offset)
            spans = fit_spans(spans, truth.recordings[name].duration, str(transcript.path))
            windows[name] = [(s.start, s.end, _PROBABILITY.get(s.label, 0.0)) for s in spans]
        notes = []
        if corrected:
            notes.append(f"Somebody has corrected the predictions for {some(corrected, 50)}.")
            log.warning("%s The scores are not the detector's alone.", notes[0])
        return Predictions(scores_of(truth.recordings, windows, between=0), notes=notes)

    def _labels_in_elan(self, path: Path, options: TierOptions) -> dict[str, Labels]:
        labels, unchecked = {}, {}
        for name, transcript in self._transcripts(path):
            chosen = _chosen(transcript, options)
            unchecked[transcript.path] = chosen.unchecked
            if chosen.unchecked and options.without_labels != "leave_out":
                continue  # refused below, together with the other files
            if chosen.has_labels(own := chosen.of_signer(self.table.signer_of[name])):
                self._use(transcript, own, f"the labels of {name}")
                labels[name] = chosen.labels(own, transcript.offset_of(name, transcript.path.stem))
        options.refuse_unchecked(unchecked)
        return labels

    def _transcripts(self, path: Path) -> Iterator[tuple[str, Transcript]]:
        """Each recording that has an ELAN file. talk.eaf serves `talk` and `talk_NAME`."""
        paths = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
        by_stem: dict[str, Path] = {}
        for file in (file for file in paths if file.suffix.lower() == ".eaf"):
            if (other := by_stem.setdefault(file.stem, file)) != file:
                raise SigndetError(f"{other} and {file} have one name. Rename one.")
        files = {}
        for name in self.table.durations:
            stem = name
            while stem and stem not in by_stem:
                stem = stem.rpartition("_")[0]
            if stem:
                files[name] = by_stem[stem]
        if not files:
            raise SigndetError(
                f"{path}: no ELAN file is named after a recording of the table "
                f"({some(self.table.durations, 3)}). For talk.eaf, call the recording talk or "
                "talk_NAME."
            )
        return ((name, read_eaf(file)) for name, file in files.items())

    def _use(self, transcript: Transcript, tiers: Sequence[Tier], use: str) -> None:
        for tier in tiers:
            if (other := self._uses.setdefault((transcript.path.resolve(), tier.name), use)) != use:
                raise SigndetError(
                    f"{transcript.path}: the tier {tier.name!r} would be {other} and {use}. Choose "
                    "fewer tiers, or set its PARTICIPANT in ELAN."
                )


def _chosen(transcript: Transcript, options: TierOptions) -> ChosenTiers:
    if not options.patterns:
        raise SigndetError(
            f"{transcript.path}: say which tiers to read. Give {options.patterns_option} one of "
            f"{some(transcript.tiers, 40)}, or a pattern."
        )
    chosen = options.choose(transcript)
    if not chosen.tiers:
        raise options.no_match(transcript.path, transcript.tiers)
    return chosen


def _predicted(transcript: Transcript, options: TierOptions) -> ChosenTiers:
    """The tiers that signdet predicted. A corrected one would credit it with a person's work."""
    tiers = list(filter(is_untouched, transcript.tiers.values()))
    if not tiers:
        raise SigndetError(
            f"{transcript.path}: has no tier that signdet predicted and nobody has changed. Give "
            f"--prediction-tier one of {some(transcript.tiers, 40)}, or a pattern."
        )
    return ChosenTiers(transcript, tiers, options)


@dataclass(frozen=True)
class Matched:
    """The split without the recordings that have no labels, and the scores that go with it."""

    split: Split
    scores: Mapping[str, Scores]
    missing: Sequence[str]  # the test recordings without predictions
    notes: Sequence[str]


def check_table(table: ScoreTable, truth: Truth, split_name: str) -> None:
    """Call it before anything is left out: the model was tuned on dev, scored or not."""
    scored = {e.recording for name in ("dev", "test") for e in table.partitions[name]}
    if (hours := sum(truth.recordings[name].duration for name in scored) / 3600) > MAX_SCORED_HOURS:
        raise SigndetError(
            f"{table.path}: dev and test last {hours:,.0f} hours, past the limit of "
            f"{MAX_SCORED_HOURS:,}. Give times in seconds, or score it in parts."
        )
    check_split(Split(table.partitions), split_name, list(truth.recordings.values()))


def match(
    table: ScoreTable, truth: Truth, found: Predictions, path: Path, without_labels: str | None
) -> Matched:
    """Account for each dev and test recording that lacks labels, or predictions in `path`."""
    scores: dict[str, Callable[[], Scores]] = {
        name: partial(found.scores.__getitem__, name)
        for name in found.scores
        if found.lists_only_signing or not np.isnan(found.scores[name].probabilities).all()
    }
    has_dev = any(excerpt.recording in scores for excerpt in table.partitions["dev"])
    partitions, left_out, missing = dict(table.partitions), [], {}
    notes = [*([WEAK_LABELS] if truth.weak else []), *found.notes]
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
            nothing = scores_of(truth.recordings, dict.fromkeys(lacking, ()), between=0)
            scores |= {name: partial(nothing.__getitem__, name) for name in lacking}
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


def digest(path: Path, scores: Mapping[str, Scores]) -> str:
    """What tells one detector's predictions from another's."""
    if not is_elan(path):
        return content_digest(path)[:6]
    # One ELAN file may hold the tiers of several detectors.
    return digest_of(scores[name].probabilities.tobytes() for name in sorted(scores))[:6]


def write_run(out: Path, identity: Identity, data: RunData, matched: Matched) -> Run:
    # Among other files, such as the runs of a sweep, the new run gets a folder of its own.
    shared = out.is_dir() and any(out.iterdir())
    parent, name = (out, None) if shared else (out.parent, out.name)
    with writing_run(parent, identity, data, resume=not shared, name=name) as writer:
        writer.finish(data, matched.scores, missing_predictions=tuple(matched.missing))
    return writer.run
