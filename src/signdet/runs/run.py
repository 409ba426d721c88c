"""A run folder: the names of its files, and reading them."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from signdet.core.errors import SigndetError, require_format, some
from signdet.core.recordings import CLASSES, Recording
from signdet.core.validation import read_record
from signdet.evaluation.metrics import Decisions, decisions_in
from signdet.evaluation.scores import Scores, read_scores
from signdet.evaluation.segments import Segmenter
from signdet.formats.recordings_jsonl import read_recordings
from signdet.poses.skeleton import SHOULDERS
from signdet.runs.result import FORMAT, Result
from signdet.runs.upgrade import upgrade_result, upgrade_target
from signdet.splits.base import Split
from signdet.splits.file import FromFile
from signdet.splits.leak_check import SignersLearnt, check_split, claims_independence
from signdet.system.files import File, read_json
from signdet.system.parts import Part

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

RESULT = "result.json"
CONFIG = "config.yaml"
SPLIT = "split.csv"
RECORDINGS = "recordings.jsonl"
SCORES = "scores.h5"
DETECTOR = "detector.json"
LOGS = "logs"
INHERITED = "inherited"  # holds a numbered folder with the data of each earlier training
BEST, LAST = "checkpoints/best.ckpt", "checkpoints/last.ckpt"
BUILTIN = Path(__file__).resolve().parents[1] / "builtin"  # the run that comes in the package
EXPORT = "model.onnx"  # only BUILTIN has it, so that it runs without torch
STREAM_EXPORT = "stream.onnx"  # the same for live streams


@dataclass(frozen=True)
class Run:
    folder: Path
    result: Result

    def __fspath__(self) -> str:
        """A run serves wherever a folder is asked for."""
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @classmethod
    def open(cls, folder: Path) -> "Run":
        if not (folder / RESULT).is_file():
            inside = next(folder.glob(f"*/{RESULT}"), None)
            hint = f", such as {inside.parent}" if inside else ""
            raise SigndetError(f"{folder}: has no {RESULT}. Name the folder of one run{hint}.")
        stored = read_json(folder / RESULT)
        require_format(folder / RESULT, stored.get("format"), FORMAT)
        result = read_record(Result, stored, folder / RESULT)
        return cls(folder, upgrade_result(result, stored, folder))

    @classmethod
    def open_finished(cls, name: File) -> "Run":
        """The run that a user names: a folder, or `builtin`."""
        run = cls.open(folder := folder_of(name))
        if not run.finished:
            raise SigndetError(
                f"{folder}: this run never finished (its status is {run.result.status}). "
                "Repeat its command with resume=true, or use another run."
            )
        return run

    @property
    def name(self) -> str:
        """What a command takes for it."""
        return BUILTIN.name if self.folder == BUILTIN else str(self.folder)

    @property
    def finished(self) -> bool:
        return self.result.status == "finished"

    @property
    def is_trial(self) -> bool:
        """Whether it was trained only to be ranked by dev, as in a search."""
        return self.finished and self.result.settings.get("test") is False

    @cached_property
    def recordings(self) -> dict[str, Recording]:
        return {recording.id: recording for recording in read_recordings(self.folder / RECORDINGS)}

    @cached_property
    def split(self) -> Split:
        return FromFile(path=str(self.folder / SPLIT)).split(list(self.recordings.values()))

    def refuse_false_independence(self) -> None:
        """Format 1 let `score` and `evaluate` call a split independent without the leak check."""
        if self.result.format == 1 and claims_independence(self.result.split):
            recordings = list(self.recordings.values())
            learnt: SignersLearnt | None = {} if self.result.kind == "evaluate" else None
            check_split(self.split, self.result.split, recordings, self.result.unit, learnt)

    def scores(self, only: Collection[str] | None = None) -> Mapping[str, Scores]:
        if self.folder == BUILTIN:
            raise SigndetError("builtin has no scores. Evaluate it, and name the new run.")
        return read_scores(self.folder / SCORES, only)

    def decisions(self, partition: str) -> Iterator[Decisions]:
        """For each recording, the decisions that the partition's metrics count."""
        if partition not in self.result.partitions:
            raise SigndetError(
                f"{self.folder}: has no scores for {partition!r}. Name one of "
                f"{some(self.result.partitions)}."
            )
        signers = self.result.partitions[partition].counts
        excerpts = self.split.partitions[partition.partition("_")[0]]
        own = [e for e in excerpts if self.recordings[e.recording].signer in signers]
        return decisions_in(own, self.recordings, self.scores({e.recording for e in own}))

    def frames(self, partition: str = "test") -> "pd.DataFrame":
        """A row for each scored frame or segment: recording, signer, time, label, probability."""
        import pandas as pd

        columns = ["recording", "signer", "time", "label", "probability"]
        classes, tables = np.array(CLASSES, dtype=object), []
        for one in self.decisions(partition):
            recording, times = one.recording, one.index / one.scores.fps
            values = recording.id, recording.signer, times, classes[one.labels], one.probabilities
            tables.append(pd.DataFrame(dict(zip(columns, values, strict=True))))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def folder_of(run: File) -> Path:
    """`builtin` is the package's detector, and `./builtin` a folder of that name."""
    folder = Path(run)
    if os.fspath(run) != BUILTIN.name:
        return folder
    if folder.is_dir() and not folder.samefile(BUILTIN):
        if any(folder.rglob(RESULT)):
            raise SigndetError(
                "builtin is the detector that comes with signdet, but also a folder of runs here. "
                f"Write {folder.absolute()} for yours, or {BUILTIN} for signdet's."
            )
        log.info("Using the detector that comes with signdet; the folder builtin holds no run.")
    return BUILTIN


def runs_in(parent: Path, pattern: str) -> list[Run]:
    """The runs whose folder matches a glob pattern. Damaged ones are left to the report."""
    found = []
    for folder in sorted(parent.glob(pattern)):
        with suppress(SigndetError):
            found.append(Run.open(folder))
    return found


@dataclass(frozen=True)
class DetectorSpec:
    """`detector.json`: everything except the weights that is needed to use a trained model."""

    model: Part
    input_size: int
    features: Mapping[str, Any]  # an extractor's description
    points: tuple[str, ...]  # the skeleton points behind the columns, in order
    segment_frames: int | None  # None for a model that decides about each frame
    training_fps: float | None  # the frame rate that a frame model was trained at; stored as `pace`
    segmenter: Segmenter
    synthetic: bool
    temperature: float = 1.0  # the logits are divided by it, which calibrates them

    @property
    def stream_points(self) -> tuple[str, ...]:
        """The points that a stream needs: the features' own, and the shoulders for the scale."""
        return tuple(dict.fromkeys([*self.points, *SHOULDERS])) if self.points else ()

    def to_json(self) -> dict[str, Any]:
        stored = {"format": FORMAT, **asdict(self)}
        stored["model"] = {key: getattr(self.model, key) for key in ("target", "arguments", "code")}
        return {"pace" if key == "training_fps" else key: value for key, value in stored.items()}

    @classmethod
    def read(cls, path: Path) -> "DetectorSpec":
        if not path.is_file():
            raise SigndetError(f"{path}: is missing. Name a whole run that `signdet train` made.")
        stored = read_json(path)
        require_format(path, stored.get("format"), FORMAT)
        spec = read_record(cls, {**stored, "training_fps": stored.get("pace")}, path)
        model = replace(spec.model, target=upgrade_target(spec.model.target))
        return replace(spec, model=model)
