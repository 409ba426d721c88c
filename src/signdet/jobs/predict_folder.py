"""Predicting for many inputs: an output each, a summary, and nothing done twice."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from signdet.core.errors import SetupError, SigndetError, some
from signdet.formats.arrays import file_and_key
from signdet.formats.elan_writing import annotators
from signdet.formats.video import is_video
from signdet.inference.findings import FoundSpan
from signdet.inference.inputs import SPANS, SUMMARY, find_inputs, run_files
from signdet.inference.segmenting import Segmenting
from signdet.inference.summary import Outcome, Summary
from signdet.jobs.clips import Clips
from signdet.jobs.predict import Destination, Predictor
from signdet.jobs.saved_poses import SavedPoses
from signdet.runs.run import BEST, RECIPE
from signdet.system.cache import FileCache
from signdet.system.files import (
    content_digest,
    fingerprint,
    locked,
    read_json,
    remove_partials,
    write_json,
)
from signdet.system.outputs import Outputs, last_written
from signdet.system.workers import with_progress

log = logging.getLogger(__name__)

_RECORDS = ".done"  # for each output, what it was made from and what it found


@dataclass(frozen=True)
class FolderPrediction:
    predictor: Predictor
    folder: Path
    kind: str
    plot: bool
    force: bool
    clips: Clips | None = None
    poses: SavedPoses | None = None

    def run(self, given: Sequence[Path]) -> Summary:
        table, spans = self.folder / SUMMARY, self.folder / SPANS
        outputs = Outputs("predict", self.force)
        outputs.check(table, spans)
        if self.clips:
            self.clips.check()
        extractor = self.predictor.detector.extractor
        made = [own.folder for own in (self.clips, self.poses) if own]
        sources = find_inputs(given, extractor, made)
        if self.poses:
            self.poses.check(sources.values(), extractor)
        alone = list(sources.values()) == list(given) and len(given) == 1
        self.predictor.check(sources.values(), alone)
        with locked(self.folder / ".lock", wait=False) as free:
            if not free:
                raise SigndetError(f"{self.folder}: another prediction is writing here. Wait.")
            progress = with_progress(sources.items(), "Predicting", len(sources))
            summary = Summary([self._outcome(name, source, alone) for name, source in progress])
            outputs.write({table: summary.write, spans: summary.write_spans})
        return summary

    def _outcome(self, name: str, source: Path, alone: bool) -> Outcome:
        try:
            return self._predict(name, source, alone)
        except SetupError:
            raise
        except SigndetError as error:
            log.warning("%s", error)
            return Outcome(name, source, "failed", error=str(error))

    @cached_property
    def _settings_digest(self) -> str:
        own = self.predictor
        model = [content_digest(own.run.folder / name) for name in (BEST, RECIPE)]
        settings: list[object] = [model, own.fps, own.crop]
        if own.everybody or own.segmenting != Segmenting():  # else as release 0.2.0 had it
            settings += [own.everybody, vars(own.segmenting)]
        return fingerprint(settings)

    def _predict(self, name: str, source: Path, alone: bool) -> Outcome:
        out, picture = (self.folder / f"{name}.{suffix}" for suffix in (self.kind, "png"))
        record_path = self.folder / _RECORDS / f"{fingerprint([name, self.kind])}.json"
        record = read_json(record_path) if record_path.exists() else {}
        file = file_and_key(source)[0]
        try:
            origin: dict[str, Any] = {
                "made": [self._settings_digest, FileCache(record_path.parent).digest(file)],
                "detector": self.predictor.detector.fingerprint,
            }
        except OSError as error:
            raise SigndetError(f"{source}: {error.strerror}. Check the path.") from error

        current = {**origin, "output": self._version(out)}
        flag = record_path.with_suffix(".writing")
        stopped = flag.exists()
        skip = self._holds_prediction(out, record) and not (self.force or stopped)
        if skip and not (record and current.items() <= record.items()):
            raise SigndetError(
                f"{out}: holds a prediction, but not of this run for this input. Choose another "
                "--out, or pass --force."
            )
        drawn = picture.exists() and record.get("picture") == last_written(picture)
        complete = skip and (drawn or not self.plot)
        unsaved = self.poses is not None and self.poses.lacks(name, source)
        if complete and "spans" in record and not unsaved:
            return self._with_clips(_recorded(name, source, "skipped", record), renew=False)

        inputs = run_files(self.predictor.run.folder)
        outputs = Outputs("predict", self.force, [out] if record else [], inputs)
        wanted = None if skip else out, picture if self.plot and not complete else None
        destination = Destination(source, *wanted, outputs, redo=stopped)
        destination.check()
        findings = self.predictor(source, alone)
        with self._flagged(flag, out):
            tiers = destination.write(findings, name)
        if tiers and tiers != list(findings.tiers):
            log.info("%s: the new tier is %s.", out, some(map(repr, tiers)))
        record = {
            **origin,
            "output": self._version(out),
            "picture": last_written(picture) if self.plot else "not drawn",
            "seconds": findings.whole.seconds,
            "signing": findings.signing_seconds,
            "nobody": findings.whole.nobody_seconds,
            "spans": findings.spans,
        }
        outcome = _recorded(name, source, "skipped" if complete else "done", record)
        outcome = self._with_clips(outcome, renew=not skip)
        write_json(record_path, record)
        flag.unlink()
        if self.poses:
            self.poses.write(name, self.predictor.video(source), findings)
        return outcome

    @contextmanager
    def _flagged(self, flag: Path, out: Path) -> Iterator[None]:
        """If we are stopped between an output and its record, the next run makes both again."""
        untouched = None if flag.exists() else self._version(out)
        flag.touch()
        remove_partials(out)
        try:
            yield
        except (SigndetError, OSError):
            if self._version(out) == untouched:
                flag.unlink()
            raise

    def _with_clips(self, outcome: Outcome, renew: bool) -> Outcome:
        if self.clips is None or not is_video(outcome.source):
            return outcome
        name, spans = outcome.name, outcome.spans
        self.clips.cut(name, self.predictor.video(outcome.source), spans, renew)
        return replace(outcome, clips=[str(self.clips.path_of(name, span)) for span in spans])

    def _version(self, out: Path) -> object:
        """Changes whenever we write to `out`, but not when somebody corrects it."""
        return annotators(out) if self.kind == "eaf" else last_written(out)

    def _holds_prediction(self, out: Path, record: dict[str, Any]) -> bool:
        if self.kind == "eaf":
            return bool(annotators(out))
        return out.exists() and bool(record or last_written(out))


def _recorded(name: str, source: Path, status: str, record: dict[str, Any]) -> Outcome:
    numbers = record["seconds"], record["signing"], record["nobody"]
    return Outcome(name, source, status, *numbers, spans=[FoundSpan(*s) for s in record["spans"]])
