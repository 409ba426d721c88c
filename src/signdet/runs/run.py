"""Reading a run folder."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from signdet.errors import SigndetError, require_format
from signdet.evaluation.scores import Scores, read_scores
from signdet.files import read_json
from signdet.recordings import Recording, read_recordings
from signdet.runs.upgrade import upgrade_result
from signdet.splits.base import Split
from signdet.splits.file import FromFile
from signdet.splits.leak_check import SignersLearnt, check_split, claims_independence

FORMAT = 2
RESULT = "result.json"
CONFIG = "config.yaml"
SPLIT = "split.csv"
RECORDINGS = "recordings.jsonl"
SCORES = "scores.h5"
RECIPE = "detector.json"
BEST, LAST = "checkpoints/best.ckpt", "checkpoints/last.ckpt"

DATA_KEYS = ("corpus_fingerprint", "weights_digest")


def data_of(result: Mapping[str, Any]) -> list[str | None]:
    """What a run's files held, which no setting tells: the recordings and a backbone."""
    return [result.get(key) for key in DATA_KEYS]


@dataclass(frozen=True)
class Run:
    folder: Path
    result: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "Run":
        if not (folder / RESULT).is_file():
            inside = next(folder.glob(f"*/{RESULT}"), None)
            hint = f", such as {inside.parent}" if inside else ""
            raise SigndetError(f"{folder}: has no {RESULT}. Name the folder of one run{hint}.")
        result = read_json(folder / RESULT)
        require_format(folder / RESULT, result.get("format"), FORMAT)
        lacking = {"status", "dataset", "model", "split", "seed", "partitions"} - result.keys()
        if result.get("status") == "finished":
            lacking |= {"settings", "split_settings", "statistics", "fingerprint"} - result.keys()
        if lacking:
            raise SigndetError(f"{folder / RESULT}: lacks '{min(lacking)}'. Restore the file.")
        return cls(folder, upgrade_result(result, folder / RECIPE))

    @classmethod
    def open_finished(cls, folder: Path) -> "Run":
        run = cls.open(folder)
        if not run.finished:
            raise SigndetError(
                f"{folder}: this run never finished (its status is {run.result['status']}). "
                "Repeat its command with resume=true, or use another run."
            )
        return run

    @property
    def finished(self) -> bool:
        return bool(self.result["status"] == "finished")

    @cached_property
    def recordings(self) -> dict[str, Recording]:
        return {recording.id: recording for recording in read_recordings(self.folder / RECORDINGS)}

    @cached_property
    def split(self) -> Split:
        return FromFile(path=str(self.folder / SPLIT)).split(list(self.recordings.values()))

    def refuse_false_independence(self) -> None:
        """Format 1 let `score` and `evaluate` call a split independent without the leak check."""
        if self.result["format"] == 1 and claims_independence(self.result["split"]):
            recordings = list(self.recordings.values())
            learnt: SignersLearnt | None = {} if self.result["kind"] == "evaluate" else None
            check_split(self.split, self.result["split"], recordings, self.result["unit"], learnt)

    def scores(self, only: Collection[str] | None = None) -> dict[str, Scores]:
        return read_scores(self.folder / SCORES, only)
