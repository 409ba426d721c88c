"""Writing a run folder. `result.json` says `finished` only once everything else is there."""

import json
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import count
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
from signdet.files import fingerprint, locked, slug, write_json, write_text
from signdet.recordings import (
    LeftOut,
    Recording,
    announce_left_out,
    recordings_fingerprint,
    write_recordings,
)
from signdet.runs.run import CONFIG, DATA_KEYS, FORMAT, RECORDINGS, RESULT, SCORES, SPLIT, Run
from signdet.splits.audit import audit_split
from signdet.splits.base import Split, seen_and_unseen
from signdet.splits.file import write_split


@dataclass(frozen=True)
class Identity:
    """What a run is, before it has read any data."""

    kind: str  # train, evaluate or score
    dataset: str
    model: str
    split: str
    seed: int
    corpus: str  # where the data lie, for people; reports compare `corpus_fingerprint`
    settings: Mapping[str, Any]  # all that can change a number, but for the split and the seed
    split_settings: Mapping[str, Any]
    command: str = ""
    job: str | None = None  # the same for a job and its requeued self

    @property
    def name(self) -> str:
        extras = [f"{k}{v}" for k in ("overlap", "fold") if (v := self.split_settings.get(k))]
        parts = [self.dataset, self.model, self.split, *extras, f"seed{self.seed}"]
        what = {**asdict(self), "command": None, "job": None}
        return "-".join([*map(slug, parts), fingerprint(what, 8)])


@dataclass(frozen=True)
class Material:
    """The data of a run: what it trains and is scored on."""

    recordings: Sequence[Recording]
    split: Split
    provenance: Provenance
    left_out: Sequence[LeftOut] = ()
    seen: Collection[str | None] | None = None  # the training signers, if not those of `split`
    weights_digest: str | None = None  # of a backbone's weights, if the user named a file
    model_digest: str | None = None  # of the code, if the model is the user's

    @classmethod
    def of(cls, corpus: PreparedCorpus, split: Split) -> "Material":
        weights = corpus.settings["features"].get("weights_digest")
        return cls(corpus.recordings, split, corpus.provenance, corpus.left_out, None, weights)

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
        statistics = audit_split(self.split, self.signer_of).to_json()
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
            "overlap": self.split.overlap,
            "fingerprint": self.fingerprint,
            "corpus_fingerprint": recordings_fingerprint(self.recordings),
            "weights_digest": self.weights_digest,
            "model_digest": self.model_digest,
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
            seen = trained if material.seen is None else material.seen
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
    with _claim(parent / (name or identity.name), identity, described, resume) as writer:
        if writer.finished:
            yield writer
            return
        try:
            start = {"id": uuid.uuid4().hex[:12], "started": _now()}
            kept = {key: writer.result.get(key, value) for key, value in start.items()}
            # JSON has no inf or nan, which a setting may be.
            asked = json.loads(json.dumps(asdict(identity)), parse_constant=str)
            writer.result = {"format": FORMAT, "status": "running", **asked}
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


@contextmanager
def _claim(
    first_choice: Path, identity: Identity, described: Mapping[str, Any], resume: bool
) -> Iterator[RunWriter]:
    with ExitStack() as stack:
        for number in count(1):
            suffix = f"-{number}" if number > 1 else ""
            folder = first_choice.with_name(first_choice.name + suffix)
            try:
                folder.mkdir(parents=True)
            except FileExistsError:
                earlier = _resumable(folder, identity, described, resume)
                if earlier is None:
                    continue
                if earlier.get("status") != "finished":
                    if not stack.enter_context(locked(folder / ".lock", wait=False)):
                        raise SigndetError(
                            f"{folder}: another process is still training this run. "
                            "Wait for it, or stop it first."
                        ) from None
                    for partial in folder.rglob(".*.partial"):
                        partial.unlink()
                yield RunWriter(folder, earlier)
            else:
                stack.enter_context(locked(folder / ".lock"))
                yield RunWriter(folder)
            return


def _resumable(
    folder: Path, identity: Identity, described: Mapping[str, Any], resume: bool
) -> dict[str, Any] | None:
    """The earlier result, if this job may take the folder over: never one made from other data."""
    if not (folder / RESULT).is_file():
        return {} if resume else None
    earlier = Run.open(folder).result
    requeued = identity.job is not None and earlier.get("job") == identity.job
    # A run that failed early names no data. What release 0.1.0 did not record cannot differ.
    same_data = all(
        earlier[key] == described.get(key) for key in ("fingerprint", *DATA_KEYS) if key in earlier
    )
    return earlier if (resume or requeued) and same_data else None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
