"""Writing a run folder. `result.json` says `finished` only once everything else is there."""

import glob
import uuid
from collections.abc import Collection, Iterator, Mapping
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
from signdet.runs.result import FORMAT, Identity, Result
from signdet.runs.run import CONFIG, RECORDINGS, RESULT, SCORES, SPLIT, Run
from signdet.splits.file import write_split
from signdet.system.files import locked, write_json, write_text


@dataclass
class RunWriter:
    run: Run

    def update(self, **fields: Any) -> None:
        result = replace(self.run.result, **fields)
        write_json(self.run.folder / RESULT, result.to_json())
        self.run = Run(self.run.folder, result)

    def finish(
        self,
        data: RunData,
        scores: Mapping[str, Scores],
        scored: Collection[str] = ("dev", "test"),
        **fields: Any,
    ) -> None:
        partitions = data.metrics(scores, scored)
        write_scores(self.run.folder / SCORES, scores)
        self.update(status="finished", partitions=partitions, ended=_now(), **fields)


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
    start: dict[str, Any] = {"id": uuid.uuid4().hex[:12], "started": _now(), "first_format": FORMAT}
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


def earlier_runs(parent: Path, identity: Identity) -> list[Run]:
    """Those with this identity. Their folders' names may come from another release."""
    found = []
    for folder in sorted(parent.glob(f"{glob.escape(identity.title)}-*")):
        with suppress(SigndetError):  # a damaged run is the report's to list
            found.append(Run.open(folder))
    return [run for run in found if identity.matches(run.result)]


@contextmanager
def _claim(
    parent: Path, name: str | None, identity: Identity, result: Result, resume: bool
) -> Iterator[Run]:
    def takeable(folder: Path, is_new: bool) -> Run | None:
        """The folder's run so far, if this job may take it: never one of other data."""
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
