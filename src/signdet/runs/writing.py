"""Writing a run folder. `result.json` says `finished` only once everything else is there."""

import glob
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from signdet import __version__
from signdet.corpora.base import Provenance
from signdet.corpora.prepared import PreparedCorpus
from signdet.errors import SigndetError
from signdet.evaluation.counts import ratio
from signdet.evaluation.metrics import summarise
from signdet.evaluation.scores import Scores, write_scores
from signdet.files import fingerprint, locked, write_json, write_text
from signdet.recordings import (
    LeftOut,
    Recording,
    announce_left_out,
    recordings_fingerprint,
    write_recordings,
)
from signdet.runs.identity import Identity
from signdet.runs.run import CONFIG, DATA_KEYS, FORMAT, RECORDINGS, RESULT, SCORES, SPLIT, Run
from signdet.splits.audit import Audit
from signdet.splits.base import Split, seen_and_unseen
from signdet.splits.file import write_split
from signdet.splits.leak_check import SignersLearnt, check_split


@dataclass(frozen=True)
class Material:
    """What a run trains and is scored on. It cannot be made of a split that leaks."""

    recordings: Sequence[Recording]
    split: Split
    split_name: str
    provenance: Provenance
    left_out: Sequence[LeftOut] = ()
    learnt: SignersLearnt | None = None  # where the model comes from an earlier run
    weights_digest: str | None = None  # of a backbone's weights, if the user named a file
    audit: Audit = field(init=False)

    def __post_init__(self) -> None:
        unit = self.provenance.unit
        audit = check_split(self.split, self.split_name, self.recordings, unit, self.learnt)
        object.__setattr__(self, "audit", audit)

    @classmethod
    def of(
        cls, corpus: PreparedCorpus, split: Split, name: str, learnt: SignersLearnt | None = None
    ) -> "Material":
        weights = corpus.settings["features"].get("weights_digest")
        about = corpus.provenance
        return cls(corpus.recordings, split, name, about, corpus.left_out, learnt, weights)

    @property
    def signer_of(self) -> dict[str, str | None]:
        return {recording.id: recording.signer for recording in self.recordings}

    @property
    def fingerprint(self) -> str:
        """Of the split and its labels."""
        labels = {r.id: [r.signer, *map(vars, r.spans)] for r in self.recordings}
        rows = {
            partition: [(e.recording, round(e.start, 3), round(e.end, 3)) for e in excerpts]
            for partition, excerpts in self.split.partitions.items()
        }
        used = sorted({name for own in rows.values() for name, _, _ in own})
        return fingerprint([rows, [fingerprint(labels[name]) for name in used]])

    def description(self) -> dict[str, Any]:
        by_id = {recording.id: recording for recording in self.recordings}
        statistics = self.audit.to_json()
        for name, part in statistics["partitions"].items():
            if excerpts := self.split.partitions.get(name):
                seconds = np.sum(
                    [by_id[e.recording].class_seconds(e.start, e.end) for e in excerpts], axis=0
                )
                part["hours_labelled"] = float(seconds.sum()) / 3600
                part["signing_share"] = ratio(float(seconds[0]), float(seconds.sum()))
        left_out = [*self.left_out, *self.split.left_out]
        return {
            **asdict(self.provenance),
            "split_notes": self.split.notes,
            "overlap": self.split.overlap,
            "fingerprint": self.fingerprint,
            "corpus_fingerprint": recordings_fingerprint(self.recordings),
            "weights_digest": self.weights_digest,
            "hours_left_out": sum(item.seconds or 0 for item in left_out) / 3600,
            "left_out": [asdict(item) for item in left_out],
            "statistics": statistics,
        }


@dataclass
class RunWriter:
    folder: Path
    result: dict[str, Any] = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return self.result.get("status") == "finished"

    def update(self, **fields: Any) -> None:
        write_json(self.folder / RESULT, {**self.result, **fields})
        self.result.update(fields)

    def finish(self, material: Material, scores: Mapping[str, Scores], **fields: Any) -> None:
        split, signer_of = material.split, material.signer_of
        parts = {
            name: split.partitions[name]
            for name in ("dev", "test")
            if any(excerpt.recording in scores for excerpt in split.partitions[name])
        }
        if split.by_overlap:
            trained = {signer_of[excerpt.recording] for excerpt in split.partitions["train"]}
            seen = trained.union((material.learnt or {}).get("train", ()))
            parts |= seen_and_unseen(parts["test"], signer_of, seen)
        by_id = {recording.id: recording for recording in material.recordings}
        unit = material.provenance.unit
        partitions = {name: summarise(own, by_id, scores, unit) for name, own in parts.items()}
        write_scores(self.folder / SCORES, scores)
        self.update(status="finished", partitions=partitions, ended=_now(), **fields)


@contextmanager
def writing_run(
    parent: Path,
    identity: Identity,
    material: Material | None,
    config: str | None = None,
    resume: bool = False,
    name: str | None = None,
) -> Iterator[RunWriter]:
    """A new folder under `parent`, or this run's earlier one if it is to be resumed.

    An exception is recorded as the run's failure. `material` is None for a job that failed early.
    """
    described = material.description() if material else {}
    with _claim(parent, name, identity, described, resume) as writer:
        if writer.finished:
            yield writer
            return
        try:
            start: dict[str, Any] = {"id": uuid.uuid4().hex[:12], "started": _now()}
            start["first_format"] = writer.result.get("format", FORMAT)
            kept = {key: writer.result.get(key, value) for key, value in start.items()}
            writer.result = {"format": FORMAT, "status": "running", **identity.to_json()}
            writer.update(version=__version__, **kept, partitions={}, **described)
            if config is not None:
                write_text(writer.folder / CONFIG, config)
            if material is not None:
                write_split(writer.folder / SPLIT, material.split, material.signer_of)
                write_recordings(writer.folder / RECORDINGS, material.recordings)
                announce_left_out(material.split.left_out)
            yield writer
        except BaseException as error:
            if not writer.finished:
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
    parent: Path, name: str | None, identity: Identity, described: Mapping[str, Any], resume: bool
) -> Iterator[RunWriter]:
    def takeable(folder: Path, is_new: bool) -> dict[str, Any] | None:
        """What the folder holds so far, if this job may take it: never a run of other data."""
        if not (folder / RESULT).is_file():
            return {} if is_new or resume else None
        earlier = Run.open(folder).result
        requeued = identity.job is not None and earlier.get("job") == identity.job
        data = (key for key in ("fingerprint", *DATA_KEYS) if key in earlier)
        same = identity.matches(earlier) and all(earlier[key] == described.get(key) for key in data)
        return earlier if (resume or requeued) and same else None

    first = name or identity.name
    numbered = (parent / (f"{first}-{number}" if number > 1 else first) for number in count(1))
    known = earlier_runs(parent, identity) if name is None and (resume or identity.job) else []
    for folder in chain((run.folder for run in known), numbered):
        try:
            folder.mkdir(parents=True)
            is_new = True
        except FileExistsError:
            is_new = False
        if (earlier := takeable(folder, is_new)) is None:
            continue
        if earlier.get("status") == "finished":
            yield RunWriter(folder, earlier)
            return
        with locked(folder / ".lock", wait=False) as free:
            if not free and (resume or not is_new):
                raise SigndetError(
                    f"{folder}: another process is still training this run. "
                    "Wait for it, or stop it first."
                )
            # Read again: another job may have written here before this one had the lock.
            if free and (earlier := takeable(folder, is_new)) is not None:
                for partial in folder.rglob(".*.partial"):
                    partial.unlink()
                yield RunWriter(folder, earlier)
                return


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
