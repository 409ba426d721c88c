"""Make a run of other software's predictions."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_PREDICTION_ROWS, MAX_SCORED_HOURS
from signdet.core.recordings import LeftOut, Recording, Span, fit_spans
from signdet.corpora.base import Provenance
from signdet.evaluation.elan_sources import ElanSource, Owners, is_elan
from signdet.evaluation.predictions import (
    one_rate,
    read_predictions,
    refuse_milliseconds,
    segment_scores,
)
from signdet.evaluation.scores import OnDemand, Scores
from signdet.formats.labels import WEAK_LABELS, Labels, WithoutLabels, lacking_labels, read_labels
from signdet.formats.recordings_jsonl import read_recordings
from signdet.formats.tables import MissingColumns, Table, column_key
from signdet.runs.data import RunData
from signdet.runs.result import Identity
from signdet.runs.run import RESULT, Run
from signdet.runs.writing import writing_run
from signdet.splits.base import Excerpt, Split, gather
from signdet.splits.file import SAME_TIME
from signdet.splits.leak_check import check_split
from signdet.system.files import content_digest, digest_of
from signdet.tables.published import open_table
from signdet.tables.recording_table import Reading, RecordingTable

log = logging.getLogger(__name__)


def score(config: "ScoreConfig", command: str = "") -> Run:
    out = config.out.absolute()
    if (out / RESULT).exists():
        raise SigndetError(f"{config.out}: holds a run already. Name a new folder.")
    data, scores, missing = config.read()
    identity = Identity(
        kind="score",
        dataset=config.dataset,
        model=config.model or config.predictions.stem,
        split=config.split,
        seed=config.seed,
        corpus=str(config.labels.resolve()),
        # Without a name for the model, only the file tells whose predictions these are.
        settings={} if config.model else {"predictions": _digest(config, scores)},
        split_settings={"path": str(config.table.resolve())},
        command=command,
    )
    # Among other files, such as the runs of a sweep, the new run gets a folder of its own.
    shared = out.is_dir() and any(out.iterdir())
    parent, name = (out, None) if shared else (out.parent, out.name)
    with writing_run(parent, identity, data, resume=not shared, name=name) as writer:
        writer.finish(data, scores, missing_predictions=tuple(missing))
    return writer.run


def _has(path: Path, column: str) -> bool:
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


def _digest(config: "ScoreConfig", scores: Mapping[str, Scores]) -> str:
    if not is_elan(config.predictions):
        return content_digest(config.predictions)[:6]
    # One ELAN file may hold the tiers of several detectors.
    return digest_of(scores[name].probabilities.tobytes() for name in sorted(scores))[:6]


@dataclass(frozen=True)
class ScoreConfig:
    predictions: Path
    labels: Path
    table: Path
    out: Path
    signers: Path | None = None
    fps: float | None = None
    without_labels: WithoutLabels = None
    model: str | None = None
    dataset: str = "custom"
    split: str = "file"
    seed: int = 0
    synthetic: bool = False
    signer_pattern: str | None = None
    no_header: bool = False
    recording_column: str | None = None
    signer_column: str | None = None
    split_column: str | None = None
    seconds_column: str | None = None
    start_column: str | None = None
    end_column: str | None = None
    label_column: str | None = None
    prediction_column: str | None = None
    label_tier: str | None = None
    prediction_tier: str | None = None
    complete: bool = False
    values: Literal["labels", "glosses"] | None = None
    close_gaps: Annotated[float, Ge(0)] = 0.0

    def _named(self, *roles: str) -> dict[str, str]:
        names = {role: getattr(self, f"{role}_column") for role in roles}
        return {role: column_key(name) for role, name in names.items() if name}

    def _source(self) -> RecordingTable:
        named = self._named("recording", "signer", "split", "seconds", "start", "end")
        # A name that the table lacks may be meant for the labels or the predictions alone.
        others = [path for path in (self.predictions, self.labels) if path.suffix != ".jsonl"]
        for role, name in self._aliases.items():
            in_table = name in open_table(self.table, [], name, self.no_header)
            if not in_table and any(_has(path, name) for path in others):
                del named[role]
        reading = Reading(named, self.signers, self.signer_pattern, self.no_header, scored=True)
        return RecordingTable(self.table, None, reading, needs_split=True)

    @property
    def _aliases(self) -> dict[str, str]:
        """The labels and the predictions may use the user's column names or ours."""
        return self._named("recording", "start", "end")

    def read(self) -> tuple[RunData, Mapping[str, Scores], list[str]]:
        """The data, the scores, and the test recordings that have no predictions."""
        source = self._source()
        partitions, durations = self._partitions(source)
        owners: Owners = {}
        labels = self._labels(source, owners)
        recordings, unlabelled = self._recordings(source, durations, labels)
        scored = {excerpt.recording for name in ("dev", "test") for excerpt in partitions[name]}
        if (hours := sum(recordings[name].duration for name in scored) / 3600) > MAX_SCORED_HOURS:
            raise SigndetError(
                f"{self.table}: dev and test last {hours:,.0f} hours, past the limit of "
                f"{MAX_SCORED_HOURS:,}. Give times in seconds, or score it in parts."
            )
        # Before anything is left out, since the model was tuned on dev whether or not it is scored.
        check_split(Split(partitions), self.split, list(recordings.values()))
        reaches = [r.spans[-1].end / r.duration for r in recordings.values() if r.spans]
        refuse_milliseconds(self.labels, reaches)

        predicted, only_signing = self._predictions(source, recordings, owners)
        scores: dict[str, Callable[[], Scores]] = {
            name: partial(predicted.__getitem__, name)
            for name in predicted
            if only_signing or not np.isnan(predicted[name].probabilities).all()
        }
        notes = [WEAK_LABELS] if any(own.weak for own in labels.values()) else []
        left_out, missing = [], {}
        for partition in ("test", "dev"):
            names = sorted({excerpt.recording for excerpt in partitions[partition]})
            if partition == "dev" and scores.keys().isdisjoint(names):
                continue
            dropped = self._to_leave_out([name for name in names if name in unlabelled])
            left_out += [LeftOut(name, "no labels", recordings[name].duration) for name in dropped]
            kept = (e for e in partitions[partition] if e.recording not in dropped)
            partitions[partition] = tuple(kept)
            missing[partition] = lacking = [
                n for n in names if n not in dropped and n not in scores
            ]
            if lacking:
                outcome = "count as not signing" if only_signing else "are left out"
                notes.append(
                    f"{len(lacking)} {partition} recording(s) have no predictions and {outcome}: "
                    f"{some(lacking, 50)}."
                )
                log.warning(notes[-1])
            if only_signing:  # a list of segments cannot tell no signing from no answer
                scores |= {name: partial(segment_scores, recordings[name], ()) for name in lacking}
        if not any(excerpt.recording in scores for excerpt in partitions["test"]):
            raise SigndetError(
                f"{self.table}: none of its test recordings has both labels and predictions in "
                f"{self.predictions}. Check the ids and the column 'split'."
            )
        if self.without_labels != "not_signing":
            for name in unlabelled:
                unknown = fit_spans([Span(0, inf, "unlabelled")], recordings[name].duration, "")
                recordings[name] = replace(recordings[name], spans=unknown)
        split = Split(partitions, tuple(left_out), by_overlap=bool(partitions["train"]))
        about = Provenance((self.signers or self.table).name, "signer", self.synthetic, (*notes,))
        return (
            RunData(list(recordings.values()), split, self.split, about),
            OnDemand(scores),
            missing["test"],
        )

    def _partitions(
        self, source: RecordingTable
    ) -> tuple[dict[str, tuple[Excerpt, ...]], dict[str, float]]:
        """With how long each recording lasts by the table."""
        if not source.timed:
            raise SigndetError(
                f"{self.table}: does not say how long all its recordings are. Add a column "
                f"'seconds', or name one of {some(map(repr, source.tables[0].header), 30)} with "
                "--seconds-column."
            )
        assigned, durations = [], dict.fromkeys(source.signer_of, 0.0)
        for row, name, stretch, partition in zip(
            source.rows, source.recordings, source.stretches, source.partitions, strict=True
        ):
            start, end = stretch or (0, 0)
            durations[name] = max(durations[name], end, source.seconds(row) or 0)
            if partition:
                assigned.append((Excerpt(name, start, end), partition))
        return gather(assigned), durations

    def _labels(self, source: RecordingTable, owners: Owners) -> dict[str, Labels]:
        """Empty for a recordings.jsonl, which holds whole recordings."""
        if is_elan(self.labels):
            reading = self.complete, self.values or "", self.close_gaps
            tiers = ElanSource(self.labels, self.label_tier, "label", *reading)
            return tiers.labels(source.signer_of, owners)
        if self.label_tier or self.complete or self.values or self.close_gaps:
            raise SigndetError(
                f"{self.labels}: is no ELAN file. Leave out --label-tier, --complete, --values and "
                "--close-gaps."
            )
        if self.labels.suffix.lower() == ".jsonl":
            return {}
        aliases = self._aliases | self._named("label")
        with _naming_options("recording", "start", "end", "label"):
            known = source.signer_of
            return read_labels(self.labels, known, self.table, wider=True, aliases=aliases)

    def _predictions(
        self, source: RecordingTable, recordings: Mapping[str, Recording], owners: Owners
    ) -> tuple[Mapping[str, Scores], bool]:
        """With whether a recording that they do not mention counts as not signing."""
        if is_elan(self.predictions):
            tiers = ElanSource(self.predictions, self.prediction_tier, "prediction", complete=True)
            return tiers.scores(recordings, owners), False
        if self.prediction_tier:
            raise SigndetError(f"{self.predictions}: is no ELAN file. Leave out --prediction-tier.")
        rows = zip(source.recordings, source.rows, strict=True)
        rates = {name: one_rate(row, self.fps) for name, row in rows}
        with _naming_options("recording"):
            return read_predictions(
                self.predictions, recordings, rates, self._aliases, self.prediction_column
            )

    def _recordings(
        self, source: RecordingTable, durations: Mapping[str, float], labels: Mapping[str, Labels]
    ) -> tuple[dict[str, Recording], set[str]]:
        """With the ids of those that the labels do not mention."""
        if self.labels.suffix.lower() == ".jsonl":
            found = {r.id: r for r in read_recordings(self.labels) if r.id in durations}
        else:
            found = {}
            for name, own in labels.items():
                spans = fit_spans(own.spans, durations[name], own.origin)
                found[name] = Recording(name, None, durations[name], spans)
        recordings = {}
        for name, seconds in sorted(durations.items()):
            recording = found.get(name) or Recording(name, None, seconds, ())
            if seconds > recording.duration + SAME_TIME:
                raise SigndetError(
                    f"{self.table}: has {name} last {seconds:g} s, but by {self.labels} it lasts "
                    f"{recording.duration:g} s. Give times in seconds."
                )
            footage = (*recording.footage, *source.footage.get(name, ()))
            recordings[name] = replace(
                recording, signer=source.signer_of[name], partition=None, footage=footage
            )
        return recordings, durations.keys() - found.keys()

    def _to_leave_out(self, unlabelled: list[str]) -> set[str]:
        if unlabelled and self.without_labels is None:
            raise lacking_labels(self.labels, unlabelled, "--without-labels ")
        return set(unlabelled) if self.without_labels == "leave_out" else set()
