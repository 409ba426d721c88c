"""Predicting for many inputs: an output each, a summary, and nothing done twice."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from signdet.core.errors import SetupError, SigndetError
from signdet.formats.arrays import file_and_key
from signdet.formats.elan_writing import TIER, annotators
from signdet.formats.tables import write_table
from signdet.inference.inputs import SUMMARY, find_inputs, run_files
from signdet.inference.outputs import describe_shares
from signdet.jobs.predict import Destination, Predictor
from signdet.runs.run import BEST, RECIPE
from signdet.system.file_cache import FileCache
from signdet.system.files import content_digest, fingerprint, read_json, write_json
from signdet.system.older_outputs import older_files, record_matches
from signdet.system.outputs import Outputs, last_written
from signdet.system.progress import with_progress

log = logging.getLogger(__name__)

_RECORDS = ".done"  # for each output, what it was made from and what it found


@dataclass(frozen=True)
class Outcome:
    name: str
    source: Path
    status: str  # done, skipped or failed
    seconds: float = 0.0
    signing: float = 0.0
    nobody: float | None = None  # unknown for an output of release 0.2.0
    error: str = ""

    def row(self) -> list[object]:
        numbers: list[object] = [None] * 4
        if self.status != "failed":
            nobody = None if self.nobody is None else round(self.nobody / self.seconds, 4)
            signing = round(self.signing / self.seconds, 4)
            numbers = [round(self.seconds, 3), round(self.signing, 3), signing, nobody]
        return [self.name, str(self.source), self.status, *numbers, self.error]


@dataclass(frozen=True)
class Summary:
    outcomes: Sequence[Outcome]

    def count(self, status: str) -> int:
        return sum(outcome.status == status for outcome in self.outcomes)

    def describe(self) -> str:
        tally = ", ".join(f"{self.count(s)} {s}" for s in ("done", "skipped", "failed"))
        seconds = sum(outcome.seconds for outcome in self.outcomes)
        signing = sum(outcome.signing for outcome in self.outcomes)
        nobody = sum(outcome.nobody or 0 for outcome in self.outcomes)
        return f"{tally}; {describe_shares(seconds, signing, nobody)}" if seconds else tally

    def write(self, path: Path) -> None:
        rows = [outcome.row() for outcome in self.outcomes]
        numbers = "seconds", "signing_seconds", "signing_share", "nobody_share"
        write_table(path, ("recording", "input", "status", *numbers, "error"), rows)


@dataclass(frozen=True)
class FolderPrediction:
    predictor: Predictor
    folder: Path
    kind: str
    plot: bool
    force: bool

    def run(self, given: Sequence[Path]) -> Summary:
        table = self.folder / SUMMARY
        outputs = Outputs("predict", self.force, older=older_files("summary", table))
        outputs.check(table)
        sources = find_inputs(given, self.predictor.detector.extractor)
        alone = list(sources.values()) == list(given) and len(given) == 1
        self.predictor.check(sources.values(), alone)
        outcomes = []
        for name, source in with_progress(sources.items(), "Predicting", len(sources)):
            try:
                outcomes.append(self._predict(name, source, alone))
            except SetupError:
                raise
            except SigndetError as error:
                log.warning("%s", error)
                outcomes.append(Outcome(name, source, "failed", error=str(error)))
        summary = Summary(outcomes)
        outputs.write({table: summary.write})
        return summary

    @cached_property
    def _settings_digest(self) -> str:
        model = [content_digest(self.predictor.run.folder / name) for name in (BEST, RECIPE)]
        return fingerprint([model, self.predictor.fps, self.predictor.crop])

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
        skip = self._holds_prediction(out, record) and not self.force
        if skip and not (record and record_matches(record, current)):
            raise SigndetError(
                f"{out}: holds a prediction, but not of this run for this input. Choose another "
                "--out, or pass --force."
            )
        drawn = picture.exists() and record_matches(record, {"picture": last_written(picture)})
        if skip and (drawn or not self.plot):
            return _outcome(name, source, "skipped", record)

        older = older_files("timeline", picture) if record else []
        inputs = run_files(self.predictor.run.folder)
        outputs = Outputs("predict", self.force, [out] if record else [], inputs, older)
        wanted = None if skip else out, picture if self.plot else None
        destination = Destination(source, *wanted, outputs)
        destination.check()
        prediction = self.predictor(source, alone)
        if (tier := destination.write(prediction, name)) not in ("", TIER):
            log.info("%s: the new tier is %r.", out, tier)
        record = {
            **origin,
            "output": self._version(out),
            "picture": last_written(picture) if self.plot else "not drawn",
            "seconds": prediction.seconds,
            "signing": prediction.signing_seconds,
            "nobody": prediction.nobody_seconds,
        }
        write_json(record_path, record)
        return _outcome(name, source, "done", record)

    def _version(self, out: Path) -> object:
        """Changes whenever we write to `out`, but not when somebody corrects it."""
        return annotators(out) if self.kind == "eaf" else last_written(out)

    def _holds_prediction(self, out: Path, record: dict[str, Any]) -> bool:
        if self.kind == "eaf":
            return bool(annotators(out))
        return out.exists() and bool(record or last_written(out))


def _outcome(name: str, source: Path, status: str, record: dict[str, Any]) -> Outcome:
    return Outcome(name, source, status, record["seconds"], record["signing"], record.get("nobody"))
