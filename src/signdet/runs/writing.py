"""Making a run folder: its data pass the leak check, and its scores are measured and written.

`result.json` says `finished` only once everything else is there.
"""

import glob
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

import yaml

from signdet import __version__
from signdet.core.errors import SigndetError
from signdet.core.recordings import announce_left_out
from signdet.evaluation.scores import Scores, write_scores
from signdet.formats.recordings_jsonl import write_recordings
from signdet.runs.data import RunData
from signdet.runs.history import EarlierTraining
from signdet.runs.result import Identity, Result
from signdet.runs.run import (
    BEST,
    CONFIG,
    INHERITED,
    LAST,
    RECORDINGS,
    RESULT,
    SCORES,
    SPLIT,
    Run,
    runs_in,
)
from signdet.splits.file import write_split
from signdet.system.files import atomic, locked, write_json, write_text

_DECIDE_WEIGHTS = ("kind", "dataset", "model", "seed", "settings", "fingerprint", "data", "version")


@dataclass
class RunWriter:
    run: Run

    def update(self, **fields: Any) -> None:
        result = replace(self.run.result, **fields)
        write_json(self.run.folder / RESULT, result.to_json())
        self.run = Run(self.run.folder, result)

    def inherit(self, trainings: Sequence[EarlierTraining]) -> None:
        """Copy the earlier runs' data, so that the leak check still works once they are gone."""
        for number, training in enumerate(trainings):
            training.write(self.run.folder / INHERITED / str(number))
        self.update(inherited=len(trainings))

    def copy_twin(self) -> Run | None:
        """Take the checkpoints of a finished run that differs only in its split's name.

        `original` and `overlap_subset` have the same partitions, so one training serves both.
        """
        own, folder = self.run.result, self.run.folder
        if (folder / LAST).exists():
            return None
        for twin in runs_in(folder.parent, f"*-seed{own.seed}-*"):
            whole = twin.finished and all((twin.folder / name).is_file() for name in (BEST, LAST))
            alike = all(getattr(twin.result, key) == getattr(own, key) for key in _DECIDE_WEIGHTS)
            # The same command again asks for a new training, so the split's name must differ.
            if whole and alike and twin.result.split != own.split:
                for name in (BEST, LAST):
                    with atomic(folder / name) as partial:
                        shutil.copyfile(twin.folder / name, partial)
                return twin
        return None

    def finish(
        self,
        data: RunData,
        scores: Mapping[str, Scores],
        scored: Collection[str] = ("dev", "test"),
        **fields: Any,
    ) -> None:
        partitions, caveats = data.measure(scores, scored)
        write_scores(self.run.folder / SCORES, scores)
        self.update(
            status="finished", partitions=partitions, caveats=caveats, ended=_now(), **fields
        )


@contextmanager
def writing_run(
    parent: Path,
    identity: Identity,
    data: RunData | None,
    config: Mapping[str, Any] | None = None,
    resume: bool = False,
    name: str | None = None,
) -> Iterator[RunWriter]:
    """A new folder under `parent`, or this run's earlier one if it is to be resumed.

    An exception is recorded as the run's failure. `data` is None for a job that failed early.
    """
    start: dict[str, Any] = {"id": uuid.uuid4().hex[:12], "started": _now()}
    result = Result(**vars(identity), **start, status="running", version=__version__)
    result = data.described(result) if data else result
    with _claim(parent, name, identity, result, resume) as run:
        writer = RunWriter(run)
        if run.finished:
            yield writer
            return
        try:
            writer.update(**vars(result) | {key: getattr(run.result, key) for key in start})
            if config is not None:
                text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
                write_text(run.folder / CONFIG, text)
            if data is not None:
                write_split(run.folder / SPLIT, data.split, data.signer_of)
                write_recordings(run.folder / RECORDINGS, data.recordings)
                announce_left_out(data.split.left_out)
            yield writer
        except BaseException as error:
            if not writer.run.finished:
                cause = str(error) if isinstance(error, SigndetError | OSError) else repr(error)
                with suppress(OSError):  # on a full disk it stays `running`, which is unfinished
                    writer.update(status="failed", error=cause)
            raise


def namesakes(parent: Path, identity: Identity) -> list[Run]:
    """The runs with the same title. The hash that follows it may differ between releases."""
    return runs_in(parent, f"{glob.escape(identity.title)}-*")


def earlier_runs(parent: Path, identity: Identity) -> list[Run]:
    return [run for run in namesakes(parent, identity) if identity.matches(run.result)]


@contextmanager
def _claim(
    parent: Path, name: str | None, identity: Identity, result: Result, resume: bool
) -> Iterator[Run]:
    """Lock the first folder that is new, or that holds this run and may be resumed."""

    def takeable(folder: Path, is_new: bool) -> Run | None:
        """The folder's run so far, if this job may take it. It never takes a run on other data."""
        if not (folder / RESULT).is_file():
            return Run(folder, result) if is_new or resume else None
        run = Run.open(folder)
        old, requeued = run.result, identity.job is not None and run.result.job == identity.job
        same_data = (old.fingerprint, old.data) == (result.fingerprint, result.data)
        same = identity.matches(old) and (same_data or not old.fingerprint)
        return run if (resume or requeued) and same else None

    first = name or identity.folder_name
    numbered = (parent / (f"{first}-{number}" if number > 1 else first) for number in count(1))
    known = earlier_runs(parent, identity) if name is None and (resume or identity.job) else []
    for folder in chain((run.folder for run in known), numbered):
        try:
            folder.mkdir(parents=True)
            is_new = True
        except FileExistsError:
            is_new = False
        if (run := takeable(folder, is_new)) is None:
            continue
        if run.finished:
            yield run
            return
        with locked(folder / ".lock", wait=False) as free:
            if not free and (resume or not is_new):
                raise SigndetError(
                    f"{folder}: another process is still training this run. "
                    "Wait for it, or stop it first."
                )
            # Read again: another job may have written here before this one had the lock.
            if free and (run := takeable(folder, is_new)) is not None:
                for partial in folder.rglob(".*.partial"):
                    partial.unlink()
                yield run
                return


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
